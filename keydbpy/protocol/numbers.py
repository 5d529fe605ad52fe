"""Numbers as Redis reads and writes them."""

import math
from typing import Final

from keydbpy.protocol.replies import CommandError
from keydbpy.protocol.wire import digits_of, small_number

INT64_MAX: Final = 2**63 - 1
INT64_MIN: Final = -(2**63)
NOT_AN_INTEGER: Final = "ERR value is not an integer or out of range"
NOT_A_FLOAT: Final = "ERR value is not a valid float"

_MAX_FLOAT_LENGTH: Final = 5 * 1024
_SMALL: Final = 2**61
_SMALLEST: Final = -_SMALL


def try_integer(text: bytes) -> int | None:
    """A 64-bit integer in its one canonical spelling: no `+`, spaces or leading zeros."""
    small = small_number(text)
    if small >= 0:
        return small
    if not 1 < len(text) <= 20 or not (text[0] == ord("-") or ord("1") <= text[0] <= ord("9")):
        return None
    digits = text[1:] if text[0] == ord("-") else text
    small = small_number(digits)
    if small > 0:
        return -small
    if digits[0] == ord("0") or not digits.isdigit():
        return None
    value = int(text)
    return value if INT64_MIN <= value <= INT64_MAX else None


def integer(text: bytes, error: str = NOT_AN_INTEGER) -> int:
    value = try_integer(text)
    if value is None:
        raise CommandError(error)
    return value


def integer_between(text: bytes, low: int, high: int, error: str = "") -> int:
    value = integer(text, error or NOT_AN_INTEGER)
    if not low <= value <= high:
        raise CommandError(
            error or f"ERR value is out of range, value must between {low} and {high}"
        )
    return value


def non_negative(text: bytes, error: str = "ERR value is out of range, must be positive") -> int:
    return integer_between(text, 0, INT64_MAX, error)


def try_double(text: bytes) -> float | None:
    """What C's `strtod` takes whole, except NaN and what overflows or underflows."""
    if not 0 < len(text) < 16:
        return _try_any_double(text)
    # So few digits are exact as a double, and so is their divisor: the quotient rounds correctly.
    start = 1 if text[0] == ord("-") else 0
    whole = 0
    divisor = 0
    for position in range(start, len(text)):
        digit = text[position] - ord("0")
        if 0 <= digit <= 9:
            whole = whole * 10 + digit
            divisor *= 10
        elif text[position] == ord(".") and divisor == 0 and position > start:
            divisor = 1
        else:
            return _try_any_double(text)
    if start == len(text):
        return None
    value = float(whole) / max(divisor, 1)
    return -value if start else value


def _try_any_double(text: bytes) -> float | None:
    if not text or len(text) > _MAX_FLOAT_LENGTH or b"_" in text or text != text.strip():
        return None
    try:
        value = float(text)
    except ValueError:
        return _try_hexadecimal(text)
    if math.isnan(value) or (math.isinf(value) and b"n" not in text.lower()):
        return None
    if value == 0.0 and text.lower().partition(b"e")[0].strip(b"+-0."):
        return None
    return value


def double(text: bytes, error: str = NOT_A_FLOAT) -> float:
    value = try_double(text)
    if value is None:
        raise CommandError(error)
    return value


def format_integer(value: int) -> bytes:
    return digits_of(value) if _SMALLEST < value < _SMALL else str(value).encode()


def format_double(value: float) -> bytes:
    """The shortest digits that read back as `value`, laid out as Redis 7.2 does."""
    if value != 0.0 and abs(value) <= 4611686018427387904.0:
        whole = int(value)
        if whole == value:
            return digits_of(whole)
    if value == 0.0:
        return b"-0" if math.copysign(1.0, value) < 0 else b"0"
    shortest = repr(value)
    if 0.001 <= abs(value) < 1e4 or not math.isfinite(value):
        return shortest.encode()
    if "e" not in shortest and "." in shortest[-7:]:
        return shortest.encode()
    return (("-" if value < 0 else "") + _lay_out(repr(abs(value)))).encode()


def _lay_out(shortest: str) -> str:
    mantissa, _, exponent = shortest.partition("e")
    whole, _, fraction = mantissa.partition(".")
    padded = (whole + fraction).lstrip("0")
    digits = padded.rstrip("0")
    scale = int(exponent or "0") - len(fraction) + len(padded) - len(digits)
    magnitude = scale + len(digits) - 1
    if scale >= 0 and abs(magnitude) < len(digits) + 7:
        return digits + "0" * scale
    if scale < 0 and (scale > -7 or abs(magnitude) < 4):
        if magnitude < 0:
            return "0." + "0" * (-magnitude - 1) + digits
        return digits[:scale] + "." + digits[scale:]
    point = "." if len(digits) > 1 else ""
    return f"{digits[0]}{point}{digits[1:]}e{'-' if magnitude < 0 else '+'}{abs(magnitude)}"


def _try_hexadecimal(text: bytes) -> float | None:
    if not text.lstrip(b"+-").lower().startswith(b"0x"):
        return None
    try:
        return float.fromhex(text.decode("ascii"))
    except (ValueError, OverflowError):
        return None
