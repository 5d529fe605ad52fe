-- Returns a function of a value and cjson's settings, which gives its JSON.

local _, import = ...
local contents, null = import("frozen").contents, import("json_null")
local type, next, find, gsub, format = type, next, string.find, string.gsub, string.format

local ESCAPED = '[%z\1-\31\127"\\/]'
local ESCAPES = {
  ['"'] = '\\"', ["\\"] = "\\\\", ["/"] = "\\/", ["\127"] = "\\u007f",
  ["\b"] = "\\b", ["\f"] = "\\f", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t",
}
for code = 0, 31 do
  ESCAPES[string.char(code)] = ESCAPES[string.char(code)] or format("\\u%04x", code)
end

local function refuse(value, reason)
  error("Cannot serialise " .. type(value) .. ": " .. reason)
end

local function escaped(text)
  return find(text, ESCAPED) and gsub(text, ESCAPED, ESCAPES) or text
end

local function numeral(number, settings)
  if number - number == 0 then
    return format("%." .. settings.encode_number_precision .. "g", number)
  elseif settings.encode_invalid_numbers == "null" then
    return "null"
  elseif not settings.encode_invalid_numbers then
    refuse(number, "must not be NaN or Inf")
  end
  return number ~= number and "nan" or number .. ""
end

-- 0 for a table that is to be an object.
local function array_length(value, settings)
  local count, highest = 0, 0
  for key in next, value do
    if type(key) ~= "number" or key < 1 or key % 1 ~= 0 then
      return 0
    end
    count, highest = count + 1, key > highest and key or highest
  end
  local ratio = settings.sparse_ratio
  if ratio > 0 and highest > count * ratio and highest > settings.sparse_safe then
    return settings.sparse_convert and 0 or refuse(value, "excessively sparse array")
  end
  return highest
end

-- Each appends to `out`, which has `size` pieces, and returns its new size.
local write

local function write_table(out, size, value, settings, depth)
  if depth > settings.encode_max_depth then
    error("Cannot serialise, excessive nesting (" .. depth .. ")")
  end
  local length = array_length(value, settings)
  if length > 0 then
    for i = 1, length do
      out[size + 1] = i == 1 and "[" or ","
      size = write(out, size + 1, rawget(value, i), settings, depth)
    end
    out[size + 1] = "]"
    return size + 1
  end
  local opening = '{"'
  for key, item in next, value do
    local name = type(key) == "string" and escaped(key)
      or type(key) == "number" and numeral(key, settings)
      or refuse(key, "table key must be a number or string")
    out[size + 1], out[size + 2], out[size + 3] = opening, name, '":'
    size, opening = write(out, size + 3, item, settings, depth), ',"'
  end
  out[size + 1] = opening == '{"' and "{}" or "}"
  return size + 1
end

function write(out, size, value, settings, depth)
  local kind = type(value)
  if kind == "string" then
    out[size + 1], out[size + 2], out[size + 3] = '"', escaped(value), '"'
    return size + 3
  elseif kind == "table" then
    return write_table(out, size, contents[value] or value, settings, depth + 1)
  end
  out[size + 1] = kind == "number" and numeral(value, settings)
    or kind == "boolean" and tostring(value)
    or (value == nil or value == null) and "null"
    or refuse(value, "type not supported")
  return size + 1
end

return function(value, settings)
  local out = {}
  write(out, 0, value, settings, 0)
  return table.concat(out)
end
