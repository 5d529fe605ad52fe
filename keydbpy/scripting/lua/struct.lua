-- The `struct` library: C structures to and from strings, with the sizes of a 64-bit machine.

local host, import = ...
local binary, checks = import("binary"), import("checks")
local sub, rep = string.sub, string.rep

local SIZES = { b = 1, B = 1, h = 2, H = 2, l = 8, L = 8, T = 8, f = 4, d = 8, x = 1, s = 0 }
local COUNTED = { i = 4, I = 4, c = 1, ["!"] = 8 }
local MAX_INTEGER_SIZE = 32
local MAX_COUNT = 2 ^ 31 - 1

local function size_at(format, at, letter)
  if not COUNTED[letter] then
    return SIZES[letter], at
  end
  local digits = string.match(format, "^%d*", at)
  local size = tonumber(digits) or COUNTED[letter]
  if size > MAX_COUNT then
    error("integral size overflow")
  elseif letter == "!" and math.frexp(size) ~= 0.5 then
    error("alignment " .. size .. " is not a power of 2")
  elseif string.lower(letter) == "i" and size > MAX_INTEGER_SIZE then
    error("integral size " .. size .. " is larger than limit of " .. MAX_INTEGER_SIZE)
  end
  return size, at + #digits
end

-- Calls `visit(letter, size, offset, little_endian)` for each field, at its aligned offset. It
-- returns the field's length, if that is not `size`. Returns the offset of the end.
local function walk(name, format, offset, visit)
  format = string.match(checks.string(format, 1, name), "^%Z*")
  local at, little_endian, alignment = 1, true, 1
  while at <= #format do
    local letter, size = sub(format, at, at), nil
    size, at = size_at(format, at + 1, letter)
    if letter == "!" then
      alignment = size
    elseif letter == "<" or letter == ">" then
      little_endian = letter == "<"
    elseif size then
      if alignment > 1 and letter ~= "c" and size > 0 then
        -- A mask rather than a remainder: the two differ for sizes such as 3.
        local mask = math.min(size, alignment) - 1
        offset = offset + host.band(mask + 1 - host.band(offset, mask), mask)
      end
      offset = offset + (visit(letter, size, offset, little_endian) or size)
    elseif letter ~= " " then
      checks.bad_argument(1, name, "invalid format option '" .. letter .. "'")
    end
  end
  return offset
end

local function packed_number(letter, size, value, position)
  local number = checks.number(value, position, "pack")
  if letter == "f" or letter == "d" then
    return binary.from_float(number, size)
  elseif not (number >= -2 ^ 63 and number < 2 ^ 64) then
    checks.bad_argument(position, "pack", "number has no integer representation")
  end
  local whole = number < 0 and math.ceil(number) or math.floor(number)
  return rep("\0", size - 8) .. binary.from_integer(whole, math.min(size, 8))
end

local function packed_string(letter, size, value, position)
  local text = checks.string(value, position, "pack")
  if #text < size then
    checks.bad_argument(position + 1, "pack", "string too short")
  end
  return letter == "s" and text .. "\0" or size == 0 and text or sub(text, 1, size)
end

local struct = {}

function struct.pack(format, ...)
  local values, used, pieces, length = { ... }, 0, {}, 0
  walk("pack", format, 0, function(letter, size, offset, little_endian)
    local piece = "\0"
    if letter ~= "x" then
      used = used + 1
      if letter == "c" or letter == "s" then
        piece = packed_string(letter, size, values[used], used + 1)
      else
        piece = packed_number(letter, size, values[used], used + 1)
        piece = little_endian and string.reverse(piece) or piece
      end
    end
    pieces[#pieces + 1] = rep("\0", offset - length) .. piece
    length = offset + #piece
    return #piece
  end)
  return table.concat(pieces)
end

local function unpacked_number(letter, bytes)
  if letter == "f" or letter == "d" then
    return binary.to_float(bytes, 1, #bytes)
  end
  local size = math.min(#bytes, 8)
  return binary.to_integer(bytes, #bytes - size + 1, size, string.lower(letter) == letter)
end

function struct.unpack(format, data, start)
  data = checks.string(data, 2, "unpack")
  start = start == nil and 1 or checks.integer(start, 3, "unpack")
  if start < 1 then
    checks.bad_argument(3, "unpack", "offset must be 1 or greater")
  elseif start > #data + 1 then
    checks.bad_argument(2, "unpack", "data string too short")
  end
  local values = {}
  local length = walk("unpack", format, start - 1, function(letter, size, offset, little_endian)
    if letter == "c" and size == 0 then
      size = tonumber(table.remove(values) or "") or error("format 'c0' needs a previous size")
    end
    if not (size >= 0 and offset + size <= #data) then
      checks.bad_argument(2, "unpack", "data string too short")
    elseif letter == "s" then
      local stop = string.find(data, "\0", offset + 1, true) or error("unfinished string in data")
      values[#values + 1] = sub(data, offset + 1, stop - 1)
      return stop - offset
    end
    local bytes = sub(data, offset + 1, offset + size)
    if letter == "c" then
      values[#values + 1] = bytes
    elseif letter ~= "x" then
      bytes = little_endian and string.reverse(bytes) or bytes
      values[#values + 1] = unpacked_number(letter, bytes)
    end
    return #bytes
  end)
  values[#values + 1] = length + 1
  return unpack(values)
end

function struct.size(format)
  return walk("size", format, 0, function(letter, size)
    if letter == "s" or letter == "c" and size == 0 then
      local option = letter == "s" and "s" or "c0"
      checks.bad_argument(1, "size", "option '" .. option .. "' has no fixed size")
    end
  end)
end

return struct
