"""The arithmetic of `INCRBYFLOAT`, which Redis does in x86's 80-bit `long double`.

With doubles, 0.1 + 0.2 would be stored as 0.30000000000000004 where Redis stores 0.3.
"""

import re
from decimal import Decimal
from typing import Final, TypeAlias

# A numerator and a positive denominator. `Fraction` would make the command five times slower.
Ratio: TypeAlias = tuple[int, int]
# A `float` is an infinity.
LongDouble: TypeAlias = Ratio | float

_PRECISION: Final = 64
_SMALLEST_POWER: Final = -16445
_OVERFLOW_POWER: Final = 16384
_DECIMALS: Final = 17
_SCALE: Final[int] = 10**_DECIMALS
_FEW_DIGITS: Final = 100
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
    exact = _exact_value(text)
    if exact is None:
        return float(text) if _INFINITY.fullmatch(text) else None
    nearest = _nearest(exact[0], exact[1])
    return None if nearest is None or (exact[0] and not nearest[0]) else nearest


def add(first: LongDouble, second: LongDouble) -> bytes | None:
    """The sum as it is stored, with up to 17 decimals. None if it is not finite."""
    if isinstance(first, float) or isinstance(second, float):
        return None
    total = _nearest(first[0] * second[1] + second[0] * first[1], first[1] * second[1])
    if total is None:
        return None
    scaled = _rounded(total[0] * _SCALE, total[1])
    # Through `Decimal`, because `str` refuses integers of thousands of digits.
    digits = str(Decimal(abs(scaled))).rjust(_DECIMALS + 1, "0")
    text = f"{digits[:-_DECIMALS]}.{digits[-_DECIMALS:]}".rstrip("0").rstrip(".")
    return ("-" + text if scaled < 0 else text).encode()


def _exact_value(text: bytes) -> Ratio | None:
    hexadecimal = b"x" in text
    match = (_HEXADECIMAL if hexadecimal else _DECIMAL).fullmatch(text)
    if match is None:
        return None
    sign, whole, fraction, power = match.groups()
    if not (whole or fraction):
        return None
    mantissa = int(whole + fraction, 16) if hexadecimal else _integer(whole + fraction)
    if mantissa == 0:
        return 0, 1
    exponent = _integer(power) if power else 0
    if abs(exponent) > _MAX_EXPONENT:
        return None
    exponent -= len(fraction) * (4 if hexadecimal else 1)
    factor: int = (2 if hexadecimal else 10) ** abs(exponent)
    mantissa = -mantissa if sign == b"-" else mantissa
    return (mantissa, factor) if exponent < 0 else (mantissa * factor, 1)


def _integer(digits: bytes) -> int:
    """`int` refuses thousands of digits."""
    return int(digits) if len(digits) < _FEW_DIGITS else int(Decimal(digits.decode()))


def _nearest(numerator: int, denominator: int) -> Ratio | None:
    """Rounded to 64 significant bits, with ties to even. None if that overflows."""
    size = abs(numerator)
    power = size.bit_length() - denominator.bit_length()
    if size >= denominator << power if power >= 0 else size << -power >= denominator:
        power += 1
    unit = max(power - _PRECISION, _SMALLEST_POWER)
    if unit < 0:
        return _rounded(numerator << -unit, denominator), 1 << -unit
    nearest = _rounded(numerator, denominator << unit) << unit
    return None if nearest.bit_length() > _OVERFLOW_POWER else (nearest, 1)


def _rounded(numerator: int, denominator: int) -> int:
    quotient, rest = divmod(numerator, denominator)
    return quotient + (2 * rest + (quotient & 1) > denominator)
