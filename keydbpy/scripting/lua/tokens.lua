-- Lua values to and from flat lists of scalars. tokens.py describes the format.

local host, import = ...
local control = import("control")
local pull, clamp = host.pull, host.clamp
local type, rawget, next, getmetatable = type, rawget, next, getmetatable

local STATUS, ERROR, ARRAY, MAP, SET, DOUBLE = 1, 2, 3, 4, 5, 6
local BIG_NUMBER, VERBATIM, BOOLEAN, NULL = 7, 8, 9, 10
local MAX_DEPTH = 200

local tokens = {
  STATUS = STATUS, ERROR = ERROR, ARRAY = ARRAY, BOOLEAN = BOOLEAN,
  STREAM = 11, STOP = 12, FAILURE = 13, CHUNK = 4000,
}

local function clamped(more, ...)
  clamp()
  return more, { ... }
end

-- Returns the value that starts at `at`, and where the next one starts.
local function read(list, at)
  if list[at] ~= true then
    return list[at], at + 1
  end
  local kind, payload = list[at + 1], list[at + 2]
  at = at + 3
  if kind == ARRAY then
    local array = {}
    for i = 1, payload do
      local item = list[at]
      if item == true then
        array[i], at = read(list, at)
      else
        array[i], at = item, at + 1
      end
    end
    return array, at
  elseif kind == MAP or kind == SET then
    local members = {}
    for _ = 1, kind == MAP and payload / 2 or payload do
      local key, value = nil, true
      key, at = read(list, at)
      if kind == MAP then
        value, at = read(list, at)
      end
      members[key] = value
    end
    return { [kind == MAP and "map" or "set"] = members }, at
  elseif kind == STATUS then
    return { ok = payload }, at
  elseif kind == ERROR then
    return { err = payload, ignore_error_stats_update = true }, at
  elseif kind == DOUBLE then
    return { double = payload }, at
  elseif kind == BIG_NUMBER then
    return { big_number = payload }, at
  elseif kind == VERBATIM then
    return { verbatim_string = { format = payload, string = list[at] } }, at + 1
  elseif kind == BOOLEAN then
    return payload, at
  end
  return nil, at
end

-- The value that Python is holding.
function tokens.pull()
  local more, list = clamped(pull())
  local count = #list
  while more do
    control.check()
    local chunk
    more, chunk = clamped(pull())
    for i = 1, #chunk do
      list[count + i] = chunk[i]
    end
    count = count + #chunk
  end
  return (read(list, 1))
end

local out, count, bytes

local function put(kind, payload)
  out[count + 1], out[count + 2], out[count + 3] = true, kind, payload
  count = count + 3
  if type(payload) == "string" then
    bytes = bytes + #payload
  end
end

local function field(value, name, wanted)
  local found = rawget(value, name)
  return type(found) == wanted and found
end

local write

local function write_members(kind, members, depth)
  put(kind, 0)
  local header, size = count, 0
  for key, value in next, members do
    write(key, depth)
    if kind == MAP then
      write(value, depth)
    end
    size = size + (kind == MAP and 2 or 1)
  end
  out[header] = size
end

-- Writes a table that stands for something other than an array, or returns false.
local function write_special(value, depth)
  local verbatim = field(value, "verbatim_string", "table") or {}
  if field(value, "err", "string") then
    put(ERROR, value.err)
  elseif field(value, "ok", "string") then
    put(STATUS, value.ok)
  elseif field(value, "double", "number") then
    put(DOUBLE, value.double)
  elseif field(value, "big_number", "string") then
    put(BIG_NUMBER, value.big_number)
  elseif field(verbatim, "format", "string") and field(verbatim, "string", "string") then
    put(VERBATIM, verbatim.format)
    write(verbatim.string, depth)
  elseif field(value, "map", "table") then
    write_members(MAP, value.map, depth)
  elseif field(value, "set", "table") then
    write_members(SET, value.set, depth)
  else
    return false
  end
  return true
end

local function has_names(value)
  return getmetatable(value) ~= nil or value.err or value.ok or value.double or value.map
    or value.set or value.big_number or value.verbatim_string
end

local function write_table(value, depth)
  if has_names(value) and write_special(value, depth) then
    return
  end
  put(ARRAY, 0)
  local header, size = count, 0
  local item = rawget(value, 1)
  while item ~= nil do
    write(item, depth)
    size = size + 1
    item = rawget(value, size + 1)
  end
  out[header] = size
end

function write(value, depth)
  local kind = type(value)
  if kind == "string" then
    count, bytes = count + 1, bytes + #value
    out[count] = value
  elseif kind == "number" then
    count = count + 1
    out[count] = value
  elseif kind == "boolean" then
    put(BOOLEAN, value)
  elseif kind ~= "table" then
    put(NULL, 0)
  elseif depth == MAX_DEPTH then
    put(ERROR, "ERR reached lua stack limit")
  else
    write_table(value, depth + 1)
  end
end

-- Lua holds a string once however often it is used, but Python gets a copy for each use.
function tokens.check_size(size)
  if size > 2 ^ 20 and size > clamp() then
    error("not enough memory", 0)
  end
end

-- Returns the tokens of a script's result, and their count. It calls no metamethod.
function tokens.flatten(value)
  out, count, bytes = {}, 0, 0
  write(value, 0)
  local list = out
  out = nil
  tokens.check_size(bytes)
  return list, count
end

function tokens.drop_leftovers()
  out = nil
end

return tokens
