"""The arithmetic of `INCRBYFLOAT`, which Redis does in x86's 80-bit `long double`.

With doubles, 0.1 + 0.2 would be stored as 0.30000000000000004 where Redis stores 0.3.
"""

import math
import re
from decimal import Decimal
from fractions import Fraction
from typing import Final, TypeAlias

# A `float` is an infinity.
LongDouble: TypeAlias = Fraction | float

_PRECISION: Final = 64
_SMALLEST_POWER: Final = -16445
_OVERFLOW_POWER: Final = 16384
_DECIMALS: Final = 17
_MAX_LENGTH: Final = 5 * 1024 - 1
# No mantissa of `_MAX_LENGTH` digits brings a larger exponent back into range.
_MAX_EXPONENT: Final = 40_000
_INFINITY: Final = re.compile(rb"[+-]?inf(?:inity)?")
_DECIMAL: Final = re.compile(rb"([+-]?)(\d*+)\.?+(\d*+)(?:e([+-]?\d++))?")
_HEXADECIMAL: Final = re.compile(rb"([+-]?)0x([\da-f]*+)\.?+([\da-f]*+)(?:p([+-]?\d++))?")


def parse(text: bytes) -> LongDouble | None:
    """None for NaN, for what overflows or underflows, and for what is not a number."""
    if len(text) > _MAX_LENGTH:
        return None
    text = text.lower()
    if _INFINITY.fullmatch(text):
        return float(text)
    exact = _exact_value(text)
    if exact is None:
        return None
    nearest = _nearest(exact)
    return None if exact and not nearest else nearest


def add(first: LongDouble, second: LongDouble) -> bytes | None:
    """The sum as it is stored, with up to 17 decimals. None if it is not finite."""
    if isinstance(first, float) or isinstance(second, float):
        return None
    total = _nearest(first + second)
    if total is None:
        return None
    scaled = round(total * 10**_DECIMALS)
    # Through `Decimal`, because `str` refuses integers of thousands of digits.
    digits = str(Decimal(abs(scaled))).rjust(_DECIMALS + 1, "0")
    text = f"{digits[:-_DECIMALS]}.{digits[-_DECIMALS:]}".rstrip("0").rstrip(".")
    return ("-" + text if scaled < 0 else text).encode()


def _exact_value(text: bytes) -> Fraction | None:
    hexadecimal = b"x" in text
    match = (_HEXADECIMAL if hexadecimal else _DECIMAL).fullmatch(text)
    if match is None or not (match[2] or match[3]):
        return None
    digits = (match[2] + match[3]).decode()
    mantissa = int(digits, 16) if hexadecimal else int(Decimal(digits))
    if mantissa == 0:
        return Fraction(0)
    exponent = int(Decimal((match[4] or b"0").decode()))
    if abs(exponent) > _MAX_EXPONENT:
        return None
    exponent -= len(match[3]) * (4 if hexadecimal else 1)
    value = mantissa * Fraction(2 if hexadecimal else 10) ** exponent
    return -value if match[1] == b"-" else value


def _nearest(exact: Fraction) -> Fraction | None:
    """Rounded to 64 significant bits, with ties to even. None if that overflows."""
    power = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    if abs(exact) >= Fraction(2) ** power:
        power += 1
    unit = Fraction(2) ** max(power - _PRECISION, _SMALLEST_POWER)
    nearest = round(exact / unit) * unit
    return None if math.floor(abs(nearest)).bit_length() > _OVERFLOW_POWER else nearest
