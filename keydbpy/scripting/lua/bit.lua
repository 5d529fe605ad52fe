-- The `bit` library: operations on signed 32-bit numbers.

local host, import = ...
local number_argument = import("checks").number
local floor, select = math.floor, select

-- Adding this and taking it away rounds to the nearest even number.
local ROUNDER = 2 ^ 52 + 2 ^ 51

local function signed(number)
  return (number + 2 ^ 31) % 2 ^ 32 - 2 ^ 31
end

local function unsigned(value, position, name)
  local number = (number_argument(value, position, name) + ROUNDER - ROUNDER) % 2 ^ 32
  return number == number and number or 0
end

local bit = {}

function bit.tobit(value)
  return signed(unsigned(value, 1, "tobit"))
end

function bit.bnot(value)
  return signed(-1 - unsigned(value, 1, "bnot"))
end

for _, name in ipairs({ "band", "bor", "bxor" }) do
  local combine = host[name]
  bit[name] = function(first, ...)
    local result, others = unsigned(first, 1, name), { ... }
    for i = 1, select("#", ...) do
      result = combine(result, unsigned(others[i], i + 1, name))
    end
    return signed(result)
  end
end

local function left(number, places)
  return number * 2 ^ places % 2 ^ 32
end

local function right(number, places)
  return floor(number / 2 ^ places)
end

local SHIFTS = {
  lshift = left,
  rshift = right,
  arshift = function(number, places)
    return right(signed(number), places)
  end,
  rol = function(number, places)
    return left(number, places) + right(number, 32 - places)
  end,
  ror = function(number, places)
    return right(number, places) + left(number, 32 - places)
  end,
}

for name, shift in pairs(SHIFTS) do
  bit[name] = function(value, places)
    return signed(shift(unsigned(value, 1, name), unsigned(places, 2, name) % 32))
  end
end

function bit.bswap(value)
  local number, swapped = unsigned(value, 1, "bswap"), 0
  for _ = 1, 4 do
    number, swapped = floor(number / 256), swapped * 256 + number % 256
  end
  return signed(swapped)
end

function bit.tohex(value, digits)
  local number = unsigned(value, 1, "tohex")
  digits = digits == nil and 8 or signed(unsigned(digits, 2, "tohex"))
  local text = string.format(digits < 0 and "%08X" or "%08x", number)
  return string.sub(text, 9 - math.min(math.abs(digits), 8))
end

return bit
