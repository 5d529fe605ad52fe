"""JSON's numbers: integers of 64 bits, and doubles.

Replicas repeat the arithmetic, so it must give valkey-json's results to the last digit.
"""

from math import isfinite
from typing import Any, Final

from keydbpy.datatypes.json.errors import PRODUCT_OVERFLOWS, SUM_OVERFLOWS
from keydbpy.protocol.numbers import INT64_MAX, INT64_MIN, format_integer, try_integer
from keydbpy.protocol.replies import CommandError

NUMBER_STARTS: Final = b"-0123456789"


def number_of(text: bytes) -> Any:
    """An `int` or a `float`."""
    whole = try_integer(text)
    return float(text) if whole is None else whole


def sum_of(text: bytes, operand: Any) -> bytes:
    total = number_of(text) + operand
    if not isinstance(total, int):
        return _spelled(total, SUM_OVERFLOWS)
    if INT64_MIN <= total <= INT64_MAX:
        return format_integer(total)
    return _spelled(float(text) + float(operand), SUM_OVERFLOWS)


def product_of(text: bytes, operand: Any) -> bytes:
    product = float(text) * float(operand)
    if product.is_integer() and INT64_MIN <= product <= INT64_MAX:
        return format_integer(int(product))
    return _spelled(product, PRODUCT_OVERFLOWS)


def shortest(number: float) -> bytes:
    """The fewest digits that give this double back, with an exponent only at the extremes."""
    digits, _, exponent = repr(number).partition("e")
    if not exponent:
        return digits.encode()
    power = int(exponent)
    if not -7 < power < 21:
        return f"{digits}e{power}".encode()
    sign, bare = "-" * (number < 0), digits.lstrip("-").replace(".", "")
    plain = "0." + "0" * (-power - 1) + bare if power < 0 else bare.ljust(power + 1, "0") + ".0"
    return (sign + plain).encode()


def _spelled(number: float, overflow: str) -> bytes:
    if not isfinite(number):
        raise CommandError(overflow)
    return b"%.17g" % number if number else b"0"
