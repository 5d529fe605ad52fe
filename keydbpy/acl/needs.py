"""The rights over keys and channels that one call needs."""

from collections.abc import Iterator
from typing import Final

from keydbpy.engine.command import Command
from keydbpy.engine.keyspec import KeySpec

READ: Final = 1
WRITE: Final = 2
# How many words follow each option. SORT itself reads its arguments by this table.
SORT_OPERANDS: Final = {b"LIMIT": 2, b"STORE": 1, b"BY": 1, b"GET": 1}

_WRITING: Final = frozenset(("update", "insert", "delete"))
# A comparison tells as much of a value as reading it does.
_SET_READS: Final = (b"GET", b"IFEQ", b"IFNE", b"IFDEQ", b"IFDNE")
_SORTS: Final = ("sort", "sort_ro")
# Which arguments are channels. Anyone may unsubscribe.
_CHANNELS: Final = {
    "publish": slice(1, 2),
    "spublish": slice(1, 2),
    "subscribe": slice(1, None),
    "ssubscribe": slice(1, None),
    "psubscribe": slice(1, None),
}


def needed_keys(command: Command, args: list[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each key with READ, WRITE, both, or 0 where either will do."""
    for spec in command.key_specs:
        if "not_key" not in spec.access:
            access = _access(command, spec, args)
            for position in spec.positions(args):
                yield args[position], access


def needs_only_keys(command: Command) -> bool:
    return command.name not in _CHANNELS and command.name not in _SORTS


def needed_channels(command: Command, args: list[bytes]) -> list[bytes]:
    where = _CHANNELS.get(command.name)
    return [] if where is None else args[where]


def option_reading_any_key(command: Command, args: list[bytes]) -> bytes | None:
    """SORT's BY and GET build key names from the data, so no pattern can vouch for them."""
    if command.name not in _SORTS:
        return None
    position = 2
    while position < len(args) - 1:
        option = args[position].upper()
        if option in (b"BY", b"GET") and b"*" in args[position + 1]:
            return option
        position += 1 + SORT_OPERANDS.get(option, 0)
    return None


def _access(command: Command, spec: KeySpec, args: list[bytes]) -> int:
    if command.name == "set":
        return READ | WRITE if _has_word(args[3:], _SET_READS) else WRITE
    if command.name == "delex":
        return READ | WRITE if len(args) > 2 else WRITE
    if command.name == "bitfield":
        return READ | WRITE if _has_word(args[2:], (b"SET", b"INCRBY")) else READ
    reads = READ if "access" in spec.access else 0
    return reads if _WRITING.isdisjoint(spec.access) else reads | WRITE


def _has_word(args: list[bytes], words: tuple[bytes, ...]) -> bool:
    return any(arg.upper() in words for arg in args)
