-- The `cjson` library. Settings last until the script ends.

local _, import = ...
local checks, control = import("checks"), import("control")

local MAX_INT = 2 ^ 31 - 1

local function whole(low, high)
  return function(value, position, name)
    local number = checks.integer(value, position, name)
    if number < low or number > high then
      checks.bad_argument(1, name, "expected integer between " .. low .. " and " .. high)
    end
    return number
  end
end

local function switch(third_option)
  return function(value, position, name)
    if type(value) == "boolean" or value == third_option then
      return value
    elseif checks.string(value, position, name) ~= "on" and value ~= "off" then
      checks.bad_argument(position, name, "invalid option '" .. value .. "'")
    end
    return value == "on"
  end
end

-- By function: for each of its arguments the setting, its default and its parser.
local OPTIONS = {
  encode_sparse_array = {
    { "sparse_convert", false, switch() },
    { "sparse_ratio", 2, whole(0, MAX_INT) },
    { "sparse_safe", 10, whole(0, MAX_INT) },
  },
  encode_max_depth = { { "encode_max_depth", 1000, whole(1, MAX_INT) } },
  decode_max_depth = { { "decode_max_depth", 1000, whole(1, MAX_INT) } },
  encode_number_precision = { { "encode_number_precision", 14, whole(1, 14) } },
  encode_invalid_numbers = { { "encode_invalid_numbers", false, switch("null") } },
  decode_invalid_numbers = { { "decode_invalid_numbers", true, switch() } },
  -- It is only remembered: no output depends on it.
  encode_keep_buffer = { { "encode_keep_buffer", true, switch() } },
}

local function restore(settings)
  for _, options in pairs(OPTIONS) do
    for _, option in ipairs(options) do
      settings[option[1]] = option[2]
    end
  end
end

local function configure(settings, name, ...)
  local options, given, current = OPTIONS[name], { ... }, {}
  if select("#", ...) > #options then
    checks.bad_argument(#options + 1, name, "found too many arguments")
  end
  for position, option in ipairs(options) do
    if given[position] ~= nil then
      settings[option[1]] = option[3](given[position], position, name)
    end
    current[position] = settings[option[1]]
  end
  return unpack(current)
end

local function new(is_shared)
  local cjson = { _NAME = "cjson", _VERSION = "2.1.0", null = import("json_null") }
  local settings = {}
  local function undo()
    restore(settings)
  end
  undo()

  for name in pairs(OPTIONS) do
    cjson[name] = function(...)
      if is_shared then
        control.undo_later(undo)
      end
      return configure(settings, name, ...)
    end
  end

  function cjson.encode(...)
    if select("#", ...) ~= 1 then
      checks.bad_argument(1, "encode", "expected 1 argument")
    end
    return (import("json_encoder")((...), settings))
  end

  function cjson.decode(...)
    if select("#", ...) ~= 1 then
      checks.bad_argument(1, "decode", "expected 1 argument")
    end
    return (import("json_decoder")(checks.string((...), 1, "decode"), settings))
  end

  function cjson.new()
    return new(false)
  end

  return cjson
end

return new(true)
