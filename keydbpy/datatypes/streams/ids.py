"""An entry's id is one integer: milliseconds above the 64 bits of the sequence number.

Compiled, `ids.pyx` takes this module's place.
"""

import re
from typing import Final

MAX_PART: Final = (1 << 64) - 1
MAX_ID: Final = (1 << 128) - 1

_PLAIN: Final = re.compile(rb"([0-9]{1,19})-([0-9]{1,19})")


def make_id(ms: int, sequence: int) -> int:
    return ms << 64 | sequence


def split_id(entry_id: int) -> tuple[int, int]:
    return entry_id >> 64, entry_id & MAX_PART


def format_id(entry_id: int) -> bytes:
    return b"%d-%d" % split_id(entry_id)


def plain_id(text: bytes) -> int | None:
    """Reads the usual spelling alone: two numbers of up to 19 digits, and a dash between."""
    match = _PLAIN.fullmatch(text)
    return None if match is None else make_id(int(match[1]), int(match[2]))
