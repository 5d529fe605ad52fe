"""Strings that hold numbers."""

from typing import Final

from keydbpy.datatypes import long_double
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.events import STRING
from keydbpy.engine.keyspec import READ_UPDATE, Keys
from keydbpy.protocol.numbers import INT64_MAX, INT64_MIN, NOT_A_FLOAT, integer
from keydbpy.protocol.replies import CommandError, Reply
from keydbpy.protocol.wire import digits_of, small_number

_TRAITS: Final = "write denyoom fast @string"
_KEY: Final = Keys(READ_UPDATE)
# Added to a `small_number`, anything less cannot overflow.
_SMALL_STEP: Final = 2**60


@command("incr", "key", 2, _TRAITS, _KEY, about="Add one to an integer.")
def incr(call: Call, args: list[bytes]) -> Reply:
    return _add(call, args[1], 1)


@command("decr", "key", 2, _TRAITS, _KEY, about="Take one from an integer.")
def decr(call: Call, args: list[bytes]) -> Reply:
    return _add(call, args[1], -1)


@command("incrby", "key increment", 3, _TRAITS, _KEY, about="Add to an integer.")
def incrby(call: Call, args: list[bytes]) -> Reply:
    return _add(call, args[1], integer(args[2]))


@command("decrby", "key decrement", 3, _TRAITS, _KEY, about="Take from an integer.")
def decrby(call: Call, args: list[bytes]) -> Reply:
    decrement = integer(args[2])
    if decrement == INT64_MIN:
        raise CommandError("ERR decrement would overflow")
    return _add(call, args[1], -decrement)


@command("incrbyfloat", "key increment", 3, _TRAITS, _KEY, about="Add to a decimal number.")
def incrbyfloat(call: Call, args: list[bytes]) -> Reply:
    key = args[1]
    old = call.string(key)
    total = decimal_sum(decimal(b"0" if old is None else old), decimal(args[2]))
    call.put(key, total, True)
    call.changed(key, STRING, b"incrbyfloat")
    call.record([b"SET", key, total, b"KEEPTTL"])
    return total


def integer_sum(first: int, second: int) -> int:
    total = first + second
    if not INT64_MIN <= total <= INT64_MAX:
        raise CommandError("ERR increment or decrement would overflow")
    return total


def decimal(text: bytes, error: str = NOT_A_FLOAT) -> long_double.LongDouble:
    value = long_double.parse(text)
    if value is None:
        raise CommandError(error)
    return value


def decimal_sum(first: long_double.LongDouble, second: long_double.LongDouble) -> bytes:
    total = long_double.add(first, second)
    if total is None:
        raise CommandError("ERR increment would produce NaN or Infinity")
    return total


def _add(call: Call, key: bytes, increment: int) -> Reply:
    old = call.string(key)
    small = 0 if old is None else small_number(old)
    if old is not None and (small < 0 or not -_SMALL_STEP < increment < _SMALL_STEP):
        total = integer_sum(integer(old), increment)
    else:
        total = small + increment
    call.put(key, digits_of(total), True)
    call.changed(key, STRING, b"incrby")
    return total
