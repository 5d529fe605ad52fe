-- Numbers to and from big-endian bytes.

local floor, frexp, ldexp, char, byte = math.floor, math.frexp, math.ldexp, string.char, string.byte

local binary = {}

-- By size in bytes: the bits of the fraction, and the highest value of the exponent's field.
local FRACTION_BITS = { [4] = 23, [8] = 52 }
local TOP_EXPONENT = { [4] = 255, [8] = 2047 }

-- The low bytes of a whole number, in two's complement.
function binary.from_integer(number, size)
  local codes = {}
  for i = size, 1, -1 do
    codes[i] = number % 256
    number = floor(number / 256)
  end
  return char(unpack(codes, 1, size))
end

local function unsigned(text, first, last, flipped)
  local number = 0
  for i = first, last do
    number = number * 256 + (flipped and 255 - byte(text, i) or byte(text, i))
  end
  return number
end

function binary.to_integer(text, at, size, signed)
  local last = at + size - 1
  local negative = signed and size > 0 and byte(text, at) >= 128
  -- In two halves, so that a number of over 53 bits is rounded only once.
  local high = unsigned(text, at, last - 4, negative) * 2 ^ 32
  local low = unsigned(text, math.max(at, last - 3), last, negative)
  return negative and -(high + (low + 1)) or high + low
end

local function nearest_even(number)
  local whole = floor(number)
  local rest = number - whole
  return (rest > 0.5 or rest == 0.5 and whole % 2 == 1) and whole + 1 or whole
end

-- Returns the fields of a magnitude's exponent and fraction.
local function fields(magnitude, bits, top)
  if magnitude ~= magnitude then
    return top, 2 ^ (bits - 1)
  elseif magnitude == 0 or magnitude == math.huge then
    return magnitude == 0 and 0 or top, 0
  end
  local bias = (top - 1) / 2
  local exponent = math.max(select(2, frexp(magnitude)) - 1 + bias, 1)
  local scaled = nearest_even(ldexp(magnitude, bits + bias - exponent))
  exponent = exponent - 1 + floor(scaled / 2 ^ bits)
  return math.min(exponent, top), exponent < top and scaled % 2 ^ bits or 0
end

-- IEEE 754, in 4 or 8 bytes.
function binary.from_float(number, size)
  local bits, top = FRACTION_BITS[size], TOP_EXPONENT[size]
  local negative = number < 0 or 1 / number < 0 or number ~= number and byte(number .. "") == 45
  local exponent, fraction = fields(math.abs(number), bits, top)
  local tail_bits = 8 * (size - 2)
  local head = (negative and 2 ^ 15 or 0) + exponent * 2 ^ (bits - tail_bits)
    + floor(fraction / 2 ^ tail_bits)
  return binary.from_integer(head, 2) .. binary.from_integer(fraction, size - 2)
end

function binary.to_float(text, at, size)
  local bits, top = FRACTION_BITS[size], TOP_EXPONENT[size]
  local tail_bits = 8 * (size - 2)
  local head, split = unsigned(text, at, at + 1), 2 ^ (bits - tail_bits)
  local exponent = floor(head % 2 ^ 15 / split)
  local fraction = head % split * 2 ^ tail_bits + unsigned(text, at + 2, at + size - 1)
  local magnitude
  if exponent == top then
    magnitude = fraction == 0 and math.huge or math.abs(0 / 0)
  else
    local significand = exponent == 0 and fraction or fraction + 2 ^ bits
    magnitude = ldexp(significand, math.max(exponent, 1) - (top - 1) / 2 - bits)
  end
  return head >= 2 ^ 15 and -magnitude or magnitude
end

return binary
