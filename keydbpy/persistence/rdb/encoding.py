"""Writes keys and their values as a file holds them."""

from collections.abc import Iterator

from keydbpy.datatypes.value import NO_DEADLINE, Stored
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.output import write_aux, write_string, write_time
from keydbpy.persistence.rdb.registry import BY_CLASS
from keydbpy.persistence.rdb.strings import PIECE


def write_bucket(
    out: bytearray,
    entries: dict[bytes, Stored],
    deadlines: dict[bytes, int],
    audience: rdb.Audience,
) -> Iterator[None]:
    """Yields between pieces. The values are copies."""
    for key, value in entries.items():
        deadline = deadlines.get(key, NO_DEADLINE)
        if type(value) is bytes and len(value) <= PIECE:
            _write_head(out, key, rdb.STRING, deadline)
            write_string(out, value)
        else:
            yield from _write_key(out, key, value, deadline, audience)
        if len(out) >= PIECE:
            yield


def _write_key(
    out: bytearray, key: bytes, value: Stored, deadline: int, audience: rdb.Audience
) -> Iterator[None]:
    data_type = BY_CLASS[type(value)]
    kind = data_type.kind_for(value, audience)
    if kind != rdb.JOB:
        _write_head(out, key, kind, deadline)
        yield from data_type.save(out, value, kind)
        return
    # Other servers refuse a type that they do not know, but skip an aux field.
    field = bytearray()
    write_string(field, key)
    write_time(field, deadline)
    yield from data_type.save(field, value, kind)
    write_aux(out, rdb.AUX_JOB, bytes(field))


def _write_head(out: bytearray, key: bytes, kind: int, deadline: int) -> None:
    if deadline != NO_DEADLINE:
        out.append(rdb.DEADLINE_MS)
        write_time(out, deadline)
    out.append(kind)
    write_string(out, key)
