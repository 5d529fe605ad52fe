-- The globals that a script sees: a list of what is safe, and guarded forms of the rest.
-- A local here has the name of the function that it holds, because errors quote it.

local host, import = ...
local checks, control, frozen = import("checks"), import("control"), import("frozen")
local contents, refuse = frozen.contents, frozen.refuse
local type, select, next, rawget, rawset = type, select, next, rawget, rawset
local pcall, unpack, setmetatable = pcall, unpack, setmetatable
local insert, rep, floor = table.insert, string.rep, math.floor
local create, resume = coroutine.create, coroutine.resume

local MAX_UNPACKED = 8000
local MAX_INDEX = 2 ^ 31 - 2
-- table.insert moves every item from there on, without a chance to stop it.
local LOWEST_INSERT = -1000000
local LOADED_ON_USE = { cjson = true, cmsgpack = true, struct = true, bit = true }

local function copy(from, names)
  local to = {}
  for name in string.gmatch(names, "%S+") do
    to[name] = from[name]
  end
  return to
end

local globals = copy(_G, [[
  _VERSION assert error gcinfo getmetatable ipairs rawequal select tonumber tostring type]])
local safe_string = copy(string, "byte char dump format len lower reverse sub upper")
local safe_table = copy(table, "concat foreach foreachi getn maxn remove sort")
local safe_coroutine = copy(coroutine, "running status yield")
local safe_math = copy(math, [[
  abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 max min
  mod modf pi pow rad sin sinh sqrt tan tanh]])

local function library(name)
  if LOADED_ON_USE[name] then
    globals[name] = frozen.proxy(import(name))
    return globals[name]
  end
end

local environment = frozen.proxy(frozen.strict(globals, library))
local sandbox = { globals = globals, environment = environment }

-- Returns a message without the place in these modules where it was raised, or nil.
function sandbox.unplaced(message)
  return type(message) == "string" and string.match(message, "^%[[%l_]+%]:%d+: (.*)") or nil
end

-- Returns a function in the sandbox, or nil and the reason.
function sandbox.compile(text, name)
  if string.byte(text) == 27 then
    return nil, "loading bytecode is not allowed"
  end
  -- The parser does not keep the name from the collector. Cut at a NUL, it is our own string.
  local chunk, problem = loadstring(text, (string.match(name, "^%Z*")))
  return chunk and setfenv(chunk, environment), problem
end

function globals.loadstring(text, name)
  text = checks.string(text, 1, "loadstring")
  name = name and checks.string(name, 2, "loadstring") or text
  text = host.with_safe_varargs(text)
  -- This also puts the memory limit back.
  control.check()
  return sandbox.compile(text, name)
end

-- Catching errors.

local function unless_stopped(ok, ...)
  if ok then
    return true, ...
  elseif control.stopped then
    control.stop()
  elseif type((...)) == "userdata" and (...) ~= import("json_null") then
    -- A Python exception, should a callback ever let one out.
    return false, "internal error"
  end
  return false, sandbox.unplaced((...)) or (...)
end

local function with_text_of_error(ok, ...)
  if ok then
    return true, ...
  end
  local _, problem = unless_stopped(false, ...)
  local text = type(problem) == "table" and rawget(problem, "err")
  return false, type(text) == "string" and text or problem
end

function globals.pcall(...)
  return with_text_of_error(pcall(...))
end

-- The handler runs after the stack is unwound, because hooks may be off before that.
local function handled(handler, ok, ...)
  if ok then
    return true, ...
  end
  local _, result = unless_stopped(pcall(handler, (...)))
  return false, result
end

function globals.xpcall(body, handler)
  return handled(handler, unless_stopped(pcall(body)))
end

function safe_coroutine.create(body)
  -- Short coroutines that make more of them would never reach their hooks.
  control.check()
  local thread = create(body)
  control.watch(thread)
  return thread
end

function safe_coroutine.resume(...)
  return unless_stopped(resume(...))
end

local function or_raise(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

function safe_coroutine.wrap(body)
  local thread = safe_coroutine.create(body)
  return function(...)
    return or_raise(unless_stopped(resume(thread, ...)))
  end
end

-- Functions that ignore metatables.

function globals.next(target, key)
  return next(contents[target] or target, key)
end

function globals.pairs(target)
  if type(target) ~= "table" then
    checks.wrong_type(target, 1, "pairs", "table")
  end
  return contents[target] and globals.next or next, target, nil
end

function globals.rawget(target, key)
  local found = rawget(contents[target] or target, key)
  if found == nil and target == environment then
    return (library(key))
  end
  return found
end

function globals.rawset(target, ...)
  return contents[target] and refuse() or rawset(target, ...)
end

function globals.setmetatable(target, ...)
  return contents[target] and refuse() or setmetatable(target, ...)
end

function safe_table.insert(target, ...)
  if contents[target] then
    refuse()
  elseif select("#", ...) == 2 then
    local position = checks.number((...), 2, "insert")
    if not (position >= LOWEST_INSERT and position <= MAX_INDEX) then
      checks.bad_argument(2, "insert", "position out of bounds")
    end
  end
  insert(target, ...)
end

-- Functions that overflow or spin on large numbers.

function globals.unpack(list, first, last)
  if first == nil and last == nil then
    return unpack(list)
  elseif type(list) ~= "table" then
    checks.wrong_type(list, 1, "unpack", "table")
  end
  first = first == nil and 1 or checks.integer(first, 2, "unpack")
  last = last == nil and #list or checks.integer(last, 3, "unpack")
  if first > last then
    return
  elseif last - first >= MAX_UNPACKED or first < -MAX_INDEX or last > MAX_INDEX then
    error("too many results to unpack")
  end
  return unpack(list, first, last)
end

function safe_string.rep(text, count)
  count = checks.integer(count, 2, "rep")
  if text == "" or count <= 0 then
    return rep(text, 0)
  elseif count > MAX_INDEX then
    error("not enough memory", 0)
  elseif count > 10000 then
    control.check()
  end
  return rep(text, count)
end

-- State that scripts would otherwise share.

local function restore_collector()
  collectgarbage("setpause", 200)
  collectgarbage("setstepmul", 200)
  collectgarbage("restart")
end

function globals.collectgarbage(...)
  control.undo_later(restore_collector)
  return collectgarbage(...)
end

function safe_math.random(...)
  local count, fraction = select("#", ...), host.random()
  if count == 0 then
    return fraction
  elseif count > 2 then
    error("wrong number of arguments")
  end
  local low = count == 2 and checks.integer((...), 1, "random") or 1
  local high = checks.integer(select(count, ...), count, "random")
  if low > high then
    checks.bad_argument(count, "random", "interval is empty")
  end
  return floor(fraction * (high - low + 1)) + low
end

function safe_math.randomseed(seed)
  host.seed(checks.integer(seed, 1, "randomseed") % 2 ^ 32)
end

for name, guarded in pairs(import("patterns")) do
  safe_string[name] = guarded
end

-- Rewritten functions call this, whatever the script has named `select`.
globals.__select = select
globals._G = environment
globals.string = frozen.proxy(safe_string)
globals.table = frozen.proxy(safe_table)
globals.math = frozen.proxy(safe_math)
globals.os = frozen.proxy(copy(os, "clock"))
globals.coroutine = frozen.proxy(safe_coroutine)

local string_metatable = getmetatable("")
string_metatable.__index = safe_string
string_metatable.__metatable = frozen.proxy({ __index = globals.string })

return sandbox
