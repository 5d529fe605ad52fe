-- The `cmsgpack` library. As in Redis, it knows no binary or extension types.

local _, import = ...
local binary, checks, frozen = import("binary"), import("checks"), import("frozen")
local from_integer, to_integer = binary.from_integer, binary.to_integer
local char, byte, sub, type, next = string.char, string.byte, string.sub, type, next

-- Deeper tables are packed as nil.
local MAX_PACKED_DEPTH = 16
local MAX_UNPACKED_DEPTH = 4000
local NIL, FALSE, TRUE = "\192", "\194", "\195"

local function packed_number(number)
  if number % 1 ~= 0 or number < -2 ^ 63 or number >= 2 ^ 63 then
    local single = binary.from_float(number, 4)
    return binary.to_float(single, 1, 4) == number and "\202" .. single
      or "\203" .. binary.from_float(number, 8)
  elseif number >= -32 and number < 128 then
    return char(number % 256)
  end
  for power = 0, 3 do
    local size = 2 ^ power
    if number > 0 and number < 256 ^ size or number < 0 and -number <= 256 ^ size / 2 then
      return char((number > 0 and 0xcc or 0xd0) + power) .. from_integer(number, size)
    end
  end
end

-- `short` is the tag for a length under `short_limit`, and `long` the one for 16 bits.
local function header(length, short, short_limit, long)
  if length < short_limit then
    return char(short + length)
  end
  return length < 2 ^ 16 and char(long) .. from_integer(length, 2)
    or char(long + 1) .. from_integer(length, 4)
end

-- Returns the number of keys, and whether they are 1 to that number.
local function shape(value)
  local count, highest = 0, 0
  for key in next, value do
    count = count + 1
    if type(key) ~= "number" or key < 1 or key % 1 ~= 0 then
      highest = math.huge
    elseif key > highest then
      highest = key
    end
  end
  return count, count == highest
end

local function write(out, value, depth)
  local kind = type(value)
  if kind == "string" then
    local length = #value
    out[#out + 1] = length >= 32 and length < 256 and char(0xd9, length)
      or header(length, 0xa0, 32, 0xda)
    out[#out + 1] = value
  elseif kind == "number" then
    out[#out + 1] = packed_number(value)
  elseif kind ~= "table" or depth == MAX_PACKED_DEPTH then
    out[#out + 1] = value == true and TRUE or value == false and FALSE or NIL
  else
    value = frozen.contents[value] or value
    local count, is_array = shape(value)
    out[#out + 1] = is_array and header(count, 0x90, 16, 0xdc) or header(count, 0x80, 16, 0xde)
    if is_array then
      for i = 1, count do
        write(out, value[i], depth + 1)
      end
    else
      for key, item in next, value do
        write(out, key, depth + 1)
        write(out, item, depth + 1)
      end
    end
  end
end

local function need(data, at, size)
  if at + size - 1 > #data then
    error("Missing bytes in input.")
  end
  return at + size
end

-- Each reader returns a value and where the next one starts.
local read

local function read_string(data, at, length)
  return sub(data, at, need(data, at, length) - 1), at + length
end

local function read_array(data, at, length, depth)
  local array = {}
  for i = 1, length do
    array[i], at = read(data, at, depth + 1)
  end
  return array, at
end

local function read_map(data, at, length, depth)
  local map, key = {}, nil
  for _ = 1, length do
    key, at = read(data, at, depth + 1)
    map[key], at = read(data, at, depth + 1)
  end
  return map, at
end

-- By tag: the size of the length that follows it, and the reader.
local LONG = {
  [0xd9] = { 1, read_string }, [0xda] = { 2, read_string }, [0xdb] = { 4, read_string },
  [0xdc] = { 2, read_array }, [0xdd] = { 4, read_array },
  [0xde] = { 2, read_map }, [0xdf] = { 4, read_map },
}

function read(data, at, depth)
  local tag = byte(data, at) or error("Missing bytes in input.")
  at = at + 1
  if depth > MAX_UNPACKED_DEPTH then
    error("Too many nested data structures in input.")
  elseif tag < 0x80 or tag >= 0xe0 then
    return tag < 0x80 and tag or tag - 256, at
  elseif tag < 0x90 then
    return read_map(data, at, tag - 0x80, depth)
  elseif tag < 0xa0 then
    return read_array(data, at, tag - 0x90, depth)
  elseif tag < 0xc0 then
    return read_string(data, at, tag - 0xa0)
  elseif tag == 0xc0 then
    return nil, at
  elseif tag == 0xc2 or tag == 0xc3 then
    return tag == 0xc3, at
  elseif tag == 0xca or tag == 0xcb then
    local after = need(data, at, tag == 0xca and 4 or 8)
    return binary.to_float(data, at, after - at), after
  elseif tag >= 0xcc and tag <= 0xd3 then
    local after = need(data, at, 2 ^ (tag % 4))
    return to_integer(data, at, after - at, tag >= 0xd0), after
  end
  local form = LONG[tag] or error("Bad data format in input.")
  return form[2](data, need(data, at, form[1]), to_integer(data, at, form[1]), depth)
end

-- With no limit and no offset it returns every value. Otherwise the next offset comes first.
local function unpacked(name, data, limit, offset)
  data = checks.string(data, 1, name)
  if limit < 0 or offset < 0 then
    error("Invalid request to unpack with offset of " .. offset .. " and limit of " .. #data .. ".")
  elseif offset > #data then
    error("Start offset " .. offset .. " greater than input length " .. #data .. ".")
  end
  local whole = limit == 0 and offset == 0
  local values, count, at = {}, 0, offset + 1
  while at <= #data and (whole or count < limit) do
    count = count + 1
    values[count], at = read(data, at, 0)
  end
  if whole then
    return unpack(values, 1, count)
  end
  return at > #data and -1 or at - 1, unpack(values, 1, count)
end

local cmsgpack = { _NAME = "cmsgpack", _VERSION = "lua-cmsgpack 0.4.0" }

function cmsgpack.pack(...)
  local count, values, out = select("#", ...), { ... }, {}
  if count == 0 then
    checks.bad_argument(0, "pack", "MessagePack pack needs input.")
  end
  for i = 1, count do
    write(out, values[i], 0)
  end
  return table.concat(out)
end

function cmsgpack.unpack(data)
  return unpacked("unpack", data, 0, 0)
end

function cmsgpack.unpack_one(data, offset)
  return unpacked("unpack_one", data, 1, checks.integer(offset or 0, 2, "unpack_one"))
end

function cmsgpack.unpack_limit(data, limit, offset)
  limit = checks.integer(limit, 2, "unpack_limit")
  return unpacked("unpack_limit", data, limit, checks.integer(offset or 0, 3, "unpack_limit"))
end

return cmsgpack
