-- The functions that Python calls. interpreter.py reads what they return.

local host, import = ...
local control, frozen, tokens = import("control"), import("frozen"), import("tokens")
local sandbox, api = import("sandbox"), import("api")
local globals, redis = sandbox.globals, api.redis
local type, select, unpack, rawget, xpcall = type, select, unpack, rawget, xpcall

local USER_SOURCE = "@" .. host.chunk_name
local FOR_FUNCTIONS = host.chunk_name == "user_function"
local MAX_FRAMES_SEARCHED = 4000

globals.redis = frozen.proxy(redis)
globals.server, globals.keydb = globals.redis, globals.redis

local entries = {}
local slots, last_slot = {}, 0
-- Few scripts ask for the local date or time, so those are worked out when one does.
local job = setmetatable({}, {
  __index = function(_, field)
    if field == "date" or field == "time" then
      return (api.received(true, host.job_time(field == "date")))
    end
  end,
})
local shown_job = frozen.proxy(job)
-- The function that is being called, with its arguments; the tokens that Python has yet to take.
local callback, callback_keys, callback_args, untaken

local function keep(value)
  last_slot = last_slot + 1
  slots[last_slot] = value
  return last_slot
end

local function line_in_script()
  for level = 3, MAX_FRAMES_SEARCHED do
    local frame = debug.getinfo(level, "Sl")
    if not frame or frame.source == USER_SOURCE then
      return frame and frame.currentline
    end
  end
end

-- Runs where an error is raised. It calls none of the script's code.
local function describe(problem)
  local line = line_in_script()
  if type(problem) == "table" then
    local text = rawget(problem, "err")
    text = (type(text) == "string" or type(text) == "number") and text .. "" or "ERR unknown error"
    return { text = text, line = line, counted = rawget(problem, "ignore_error_stats_update") }
  elseif problem == "not enough memory" then
    return { line = line }
  end
  local unplaced = sandbox.unplaced(problem)
  if unplaced then
    problem = line and host.chunk_name .. ":" .. line .. ": " .. unplaced or unplaced
  end
  return { text = "ERR " .. tostring(problem), line = line }
end

-- Without memory or stack for `describe`, Lua gives a string of its own.
local function failed(failure)
  tokens.drop_leftovers()
  if type(failure) == "table" then
    return failure.text, tokens.FAILURE, failure.line, failure.counted == true
  end
  return failure ~= "not enough memory" and "ERR stack overflow" or nil, tokens.FAILURE, nil, false
end

local function streamed(value)
  local ok, list, count = pcall(tokens.flatten, value)
  if not ok then
    return failed("not enough memory")
  end
  untaken = count > tokens.CHUNK and list or nil
  return count, tokens.STREAM, unpack(list, 1, untaken and tokens.CHUNK or count)
end

local function returned(value, kind)
  if kind == "boolean" then
    return value, tokens.BOOLEAN
  elseif kind ~= "table" then
    return nil
  end
  local text = rawget(value, "err")
  if type(text) == "string" then
    return text, tokens.ERROR, rawget(value, "ignore_error_stats_update") == true
  end
  text = rawget(value, "ok")
  if type(text) == "string" then
    return text, tokens.STATUS
  end
  return streamed(value)
end

local function call_function()
  return (callback(callback_keys, callback_args))
end

function entries.run(slot, job_name, due, attempt, keys, args)
  control.stopped = false
  if control.undo then
    control.undo_now()
  end
  if job_name then
    job.name, job.due, job.attempt, redis.job = job_name, due, attempt, shown_job
  elseif redis.job then
    job.name, job.due, job.attempt, redis.job = nil, nil, nil, nil
  end

  local body = slots[slot]
  if FOR_FUNCTIONS then
    callback, callback_keys, callback_args, body = body, keys, args, call_function
  else
    globals.KEYS, globals.ARGV = keys, args
  end
  local ok, result = xpcall(body, describe)
  if not ok then
    return failed(result)
  end
  local kind = type(result)
  if kind == "string" or kind == "number" then
    return result
  end
  return returned(result, kind)
end

-- Without `key_count`, the keys and arguments are to be pulled.
function entries.run_flat(slot, job_name, due, attempt, key_count, ...)
  local keys, args
  if key_count == 1 then
    keys, args = { (...) }, { select(2, ...) }
  elseif key_count == 0 then
    keys, args = {}, { ... }
  elseif key_count then
    keys, args = { unpack({ ... }, 1, key_count) }, { select(key_count + 1, ...) }
  else
    keys, args = unpack(tokens.pull())
  end
  return entries.run(slot, job_name, due, attempt, keys, args)
end

-- direct.py says what this is for.
function entries.go_direct(library, address)
  local open = package.loadlib(library, "keydbpy_open")
  if open then
    redis.call, redis.pcall = open(address, entries.run, redis.call, redis.pcall, api.received)
  end
end

function entries.take(first, last)
  return true, unpack(untaken, first, last)
end

function entries.compile(text)
  host.clamp()
  local chunk, problem = sandbox.compile(text, USER_SOURCE)
  if not chunk then
    return problem, tokens.FAILURE
  end
  return keep(chunk)
end

-- Returns a list of { name, slot, description, flags }.
function entries.load_library(slot, flag_names)
  host.clamp()
  control.stopped = false
  if control.undo then
    control.undo_now()
  end
  local chunk = slots[slot]
  slots[slot] = nil
  local registration = import("registration")
  local lookup = debug.getmetatable(sandbox.environment)
  local registered = registration.open(flag_names)
  control.undo_later(function()
    lookup.__index = globals
    registration.close()
  end)
  lookup.__index = registration.globals
  local ok, failure = xpcall(chunk, describe)
  control.undo_now()
  if not ok then
    return failed(failure)
  end
  for _, entry in ipairs(registered) do
    entry[2] = keep(entry[2])
  end
  return streamed(registered)
end

-- Without a slot, all of them.
function entries.forget(slot)
  if slot then
    slots[slot] = nil
  else
    slots = {}
  end
end

function entries.collect()
  callback, callback_keys, callback_args, untaken = nil, nil, nil, nil
  globals.KEYS, globals.ARGV = nil, nil
  collectgarbage()
end

return entries
