"""Reads and sets a key's deadline, for every command that takes one."""

from typing import Final

from keydbpy.engine.call import Call
from keydbpy.engine.events import GENERIC, STRING
from keydbpy.protocol.numbers import INT64_MAX, INT64_MIN, integer
from keydbpy.protocol.replies import CommandError
from keydbpy.protocol.wire import digits_of, small_number

# Fewer than this cannot overflow 64 bits, in seconds and from now.
_USUAL_STEPS: Final = 2**50


def parse_deadline(text: bytes, unit: int, base: int, name: str, positive: bool = False) -> int:
    """Unix ms: `text` counts steps of `unit` ms from `base`. `name` is the command's."""
    steps = small_number(text)
    if 0 < steps < _USUAL_STEPS:
        return base + steps * unit
    span = integer(text) * unit
    if not (1 if positive else INT64_MIN) <= span <= INT64_MAX - base:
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
