"""Entry ids in arguments, and entries in replies."""

import re
from typing import Final

from keydbpy.datatypes.streams.ids import MAX_ID, MAX_PART, format_id, make_id, plain_id
from keydbpy.datatypes.streams.nodes import Entry
from keydbpy.protocol.replies import CommandError, Reply

INVALID_ID: Final = "ERR Invalid stream ID specified as stream command argument"

_MAX_LENGTH: Final = 127
_LOOSE_NUMBER: Final = re.compile(rb"\s*\+?[0-9]+")


def try_id(text: bytes, missing_sequence: int = 0) -> int | None:
    """`ms-sequence`, or `ms` alone."""
    plain = plain_id(text)
    if plain is not None or len(text) > _MAX_LENGTH:
        return plain
    ms_text, dash, sequence_text = text.partition(b"-")
    ms = _try_part(ms_text)
    sequence = _try_part(sequence_text) if dash else missing_sequence
    if ms is None or sequence is None:
        return None
    return make_id(ms, sequence)


def parse_id(text: bytes, missing_sequence: int = 0) -> int:
    entry_id = try_id(text, missing_sequence)
    if entry_id is None:
        raise CommandError(INVALID_ID)
    return entry_id


def parse_bound(text: bytes, missing_sequence: int = 0) -> int:
    """An id, or `-` or `+` for the lowest and the highest."""
    if text == b"-":
        return 0
    return MAX_ID if text == b"+" else parse_id(text, missing_sequence)


def parse_start(text: bytes) -> int:
    """The lowest id of an interval. `(` leaves the given one out."""
    if not text.startswith(b"("):
        return parse_bound(text)
    excluded = parse_id(text[1:])
    if excluded == MAX_ID:
        raise CommandError("ERR invalid start ID for the interval")
    return excluded + 1


def parse_end(text: bytes) -> int:
    if not text.startswith(b"("):
        return parse_bound(text, MAX_PART)
    excluded = parse_id(text[1:], MAX_PART)
    if excluded == 0:
        raise CommandError("ERR invalid end ID for the interval")
    return excluded - 1


def entries_reply(entries: list[Entry]) -> list[Reply]:
    return [[format_id(entry_id), fields] for entry_id, fields in entries]


def _try_part(text: bytes) -> int | None:
    if not text.isdigit() and _LOOSE_NUMBER.fullmatch(text) is None:
        return None
    number = int(text)
    return number if number <= MAX_PART else None
