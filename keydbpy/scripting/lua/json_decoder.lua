-- Returns a function of some JSON and cjson's settings, which gives its value.

local _, import = ...
local null = import("json_null")
local find, match, sub, byte, char = string.find, string.match, string.sub, string.byte, string.char
local floor, tonumber = math.floor, tonumber

-- The kinds of token have the names that Redis's errors give them.
local PUNCTUATION = {
  [123] = "T_OBJ_BEGIN", [125] = "T_OBJ_END", [91] = "T_ARR_BEGIN", [93] = "T_ARR_END",
  [58] = "T_COLON", [44] = "T_COMMA", [0] = "T_END",
}
local WORDS = {
  [116] = { "true", "T_BOOLEAN", true },
  [102] = { "false", "T_BOOLEAN", false },
  [110] = { "null", "T_NULL", null },
}
local SCALARS = { T_STRING = true, T_NUMBER = true, T_BOOLEAN = true, T_NULL = true }
local UNESCAPED = {
  ['"'] = '"', ["\\"] = "\\", ["/"] = "/", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t",
}
local QUOTE = 34

local function utf8(point)
  if point < 0x80 then
    return char(point)
  end
  local tail, room = "", 0x40
  repeat
    tail, point, room = char(0x80 + point % 64) .. tail, floor(point / 64), room / 2
  until point < room
  return char(256 - 2 * room + point) .. tail
end

local function code_unit(text, at)
  return tonumber(match(text, "^\\u(%x%x%x%x)", at) or "", 16)
end

-- Returns the character and what follows it, or nil.
local function unicode_escape(text, at)
  local unit = code_unit(text, at)
  if not unit or unit < 0xd800 or unit > 0xdfff then
    return unit and utf8(unit), at + 6
  end
  local low = code_unit(text, at + 6)
  if unit < 0xdc00 and low and low >= 0xdc00 and low <= 0xdfff then
    return utf8(0x10000 + (unit - 0xd800) * 0x400 + low - 0xdc00), at + 12
  end
end

-- Scanners return a kind (or a problem), a value, where the token starts and what follows it.

local function scan_string(text, first)
  local at, pieces = first + 1, nil
  while true do
    local stop = find(text, '["\\%z]', at) or #text + 1
    local piece, code = sub(text, at, stop - 1), byte(text, stop) or 0
    if code == QUOTE then
      return "T_STRING", pieces and table.concat(pieces) .. piece or piece, first, stop + 1
    elseif code == 0 then
      return "unexpected end of string", nil, stop
    end
    local sign = sub(text, stop + 1, stop + 1)
    local character = UNESCAPED[sign]
    at = stop + 2
    if sign == "u" then
      character, at = unicode_escape(text, stop)
    end
    if not character then
      return sign == "u" and "invalid unicode escape code" or "invalid escape code", nil, stop
    end
    pieces = pieces or {}
    pieces[#pieces + 1] = piece .. character
  end
end

-- What C's strtod takes but JSON does not. Returns its text, or nil.
local function loose_numeral(text, first)
  local start = string.lower(sub(text, first, first + 8))
  return match(start, "^[+-]?infinity") or match(start, "^[+-]?inf") or match(start, "^[+-]?nan")
    or match(text, "^[+-]?0[xX]%x+", first)
end

local function scan_number(text, first, settings)
  local numeral = match(text, "^[+-]?%d*%.?%d*", first)
  local loose = find(numeral, "^+") or find(numeral, "^%-?0%d")
  if find(text, "^%a", first + #numeral) then
    local other = loose_numeral(text, first)
    loose = loose or other
    numeral = other or numeral .. (match(text, "^[eE][+-]?%d+", first + #numeral) or "")
  end
  local number = not find(numeral, "^%.") and tonumber(numeral)
  if number and (not loose or settings.decode_invalid_numbers) then
    return "T_NUMBER", number, first, first + #numeral
  end
  local is_numeric = find(numeral, "^[%d-]") or settings.decode_invalid_numbers and loose
  return is_numeric and "invalid number" or "invalid token", nil, first
end

local function scan(text, at, settings)
  local code = byte(text, at) or 0
  if code <= 32 then
    at = find(text, "[^ \t\r\n]", at) or #text + 1
    code = byte(text, at) or 0
  end
  if PUNCTUATION[code] then
    return PUNCTUATION[code], nil, at, at + 1
  elseif code == QUOTE then
    return scan_string(text, at)
  end
  local word = WORDS[code]
  if word and sub(text, at, at + #word[1] - 1) == word[1] then
    return word[2], word[3], at, at + #word[1]
  end
  return scan_number(text, at, settings)
end

local function unexpected(wanted, kind, first)
  error("Expected " .. wanted .. " but found " .. kind .. " at character " .. first)
end

local function expect(wanted_kind, wanted, kind, value, first, after)
  if kind ~= wanted_kind then
    unexpected(wanted, kind, first)
  end
  return value, after
end

-- Takes a value's first token. Returns the value and what follows it.
local function parse(text, settings, depth, kind, value, first, at)
  if SCALARS[kind] then
    return value, at
  elseif kind ~= "T_OBJ_BEGIN" and kind ~= "T_ARR_BEGIN" then
    unexpected("value", kind, first)
  elseif depth > settings.decode_max_depth then
    error("Found too many nested data structures (" .. depth .. ") at character " .. first)
  end
  local is_object, container, key = kind == "T_OBJ_BEGIN", {}, 0
  local closing = is_object and "T_OBJ_END" or "T_ARR_END"
  kind, value, first, at = scan(text, at, settings)
  if kind == closing then
    return container, at
  end
  while true do
    if is_object then
      key = expect("T_STRING", "object key string", kind, value, first, at)
      value, at = expect("T_COLON", "colon", scan(text, at, settings))
      kind, value, first, at = scan(text, at, settings)
    else
      key = key + 1
    end
    container[key], at = parse(text, settings, depth + 1, kind, value, first, at)
    kind, value, first, at = scan(text, at, settings)
    if kind == closing then
      return container, at
    elseif kind ~= "T_COMMA" then
      unexpected(is_object and "comma or object end" or "comma or array end", kind, first)
    end
    kind, value, first, at = scan(text, at, settings)
  end
end

return function(text, settings)
  if #text >= 2 and (byte(text, 1) == 0 or byte(text, 2) == 0) then
    error("JSON parser does not support UTF-16 or UTF-32")
  end
  local value, at = parse(text, settings, 1, scan(text, 1, settings))
  expect("T_END", "the end", scan(text, at, settings))
  return value
end
