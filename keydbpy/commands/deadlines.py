"""Reads, compares and sets deadlines, for every command that takes one."""

from typing import Final

from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.call import Call
from keydbpy.engine.events import GENERIC, STRING
from keydbpy.protocol.numbers import INT64_MAX, integer
from keydbpy.protocol.replies import CommandError, to_text
from keydbpy.protocol.wire import digits_of, small_number

CONDITION_SYNTAX: Final = "[NX|XX|GT|LT]"
CONDITIONS: Final = frozenset([b"NX", b"XX", b"GT", b"LT"])
# Fewer than this cannot overflow 64 bits, in seconds and from now.
_USUAL_STEPS: Final = 2**50


def parse_deadline(text: bytes, unit: int, base: int, name: str, least: int) -> int:
    """Unix ms: `text` counts `least` or more steps of `unit` ms from `base`, for a command."""
    steps = small_number(text)
    if 0 < steps < _USUAL_STEPS:
        return base + steps * unit
    span = integer(text) * unit
    if not least <= span <= INT64_MAX - base:
        raise CommandError(f"ERR invalid expire time in '{name}' command")
    return base + span


def expire_at(call: Call, key: bytes, when: int) -> None:
    """Give a key that exists a deadline, or delete it if that has come."""
    if call.is_past(when):
        call.remove(key)
        call.changed(key, GENERIC, b"del")
        call.record([b"DEL", key])
    else:
        call.set_deadline(key, when)
        call.changed(key, GENERIC, b"expire")
        call.record([b"PEXPIREAT", key, digits_of(when)])


def store_until(call: Call, key: bytes, value: bytes, when: int) -> None:
    call.put_until(key, value, when)
    call.changed(key, STRING, b"set")
    call.notify(key, GENERIC, b"expire")
    call.record([b"SET", key, value, b"PXAT", digits_of(when)])


def parse_conditions(words: list[bytes]) -> list[bytes]:
    given: list[bytes] = []
    for word in words:
        condition = word.upper()
        if condition not in CONDITIONS:
            raise CommandError(f"ERR Unsupported option {to_text(word)}")
        if condition not in given:
            given.append(condition)
    if len(given) > 1 and b"NX" in given:
        raise CommandError("ERR NX and XX, GT or LT options at the same time are not compatible")
    if b"GT" in given and b"LT" in given:
        raise CommandError("ERR GT and LT options at the same time are not compatible")
    return given


def allows(conditions: list[bytes], current: int, when: int) -> bool:
    return all(_holds(condition, current, when) for condition in conditions)


def time_left(when: int, unit: int, base: int) -> int:
    """From `base` to a deadline, in the nearest number of `unit` ms. NO_DEADLINE stays."""
    return NO_DEADLINE if when == NO_DEADLINE else (max(when - base, 0) + unit // 2) // unit


def _holds(condition: bytes, current: int, when: int) -> bool:
    """No deadline counts as later than any."""
    if current == NO_DEADLINE:
        return condition in (b"NX", b"LT")
    if condition == b"GT":
        return when > current
    return when < current if condition == b"LT" else condition == b"XX"
