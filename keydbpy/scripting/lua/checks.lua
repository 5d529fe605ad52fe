-- Arguments of library functions, checked and converted as Lua's own C functions do.

local type, tonumber, format = type, tonumber, string.format

local checks = {}

function checks.bad_argument(position, name, problem)
  error(format("bad argument #%d to '%s' (%s)", position, name, problem))
end

function checks.wrong_type(value, position, name, wanted)
  checks.bad_argument(position, name, wanted .. " expected, got " .. type(value))
end

function checks.number(value, position, name)
  return tonumber(value) or checks.wrong_type(value, position, name, "number")
end

-- Rounded towards zero.
function checks.integer(value, position, name)
  local number = checks.number(value, position, name)
  if not (number > -2 ^ 63 and number < 2 ^ 63) then
    checks.bad_argument(position, name, "number has no integer representation")
  end
  return number >= 0 and number - number % 1 or number + -number % 1
end

function checks.string(value, position, name)
  local kind = type(value)
  if kind == "string" then
    return value
  end
  return kind == "number" and value .. "" or checks.wrong_type(value, position, name, "string")
end

return checks
