"""Writes values, in the plainest of RDB's encodings. Whoever loads them picks its own."""

from collections.abc import Sequence
from struct import Struct
from typing import Final

from keydbpy.datatypes import job_format
from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.lists import List
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.datatypes.streams import Stream
from keydbpy.datatypes.value import NO_DEADLINE, Stored, copy_of
from keydbpy.keyspace.cold import Packed, unpacked
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.output import write_aux, write_length, write_string, write_time
from keydbpy.persistence.rdb.streams import newer_fields, write_stream

_DOUBLE: Final = Struct("<d")

# What `freeze` gives: `bytes`, `Elements`, or a `Stream` or `Job` that no one else has.
Frozen = object


class Elements:
    """A collection's contents as flat lists, which are far quicker to take than a copy."""

    def __init__(self, kind: int, members: list[bytes]) -> None:
        self.kind: Final = kind
        self.members: Final = members
        self.values: list[bytes] | None = None
        self.scores: Sequence[float] | None = None
        self.deadlines: dict[bytes, int] | None = None


def freeze(value: Stored) -> Frozen:
    """What a value is now, in a form that can be written after its lock is released."""
    if isinstance(value, List):
        return Elements(rdb.LIST, value.elements())
    if not isinstance(value, Roster):
        return copy_of(value)
    # A small collection keeps the order that users see. A large one promises none.
    small = value.is_small()
    if isinstance(value, Hash):
        frozen = Elements(rdb.HASH, value.members() if small else value.names.copy())
        frozen.values = value.listed_values() if small else value.values.copy()
    elif isinstance(value, SortedSet):
        frozen = Elements(rdb.ZSET, value.names.copy())
        frozen.scores = value.scores[:]
    else:
        assert isinstance(value, Set)
        frozen = Elements(rdb.SET, list(value.places) if small else value.names.copy())
    if value.member_deadline != NO_DEADLINE:
        frozen.deadlines = value.member_deadlines()
    return frozen


def write_bucket(
    out: bytearray, entries: dict[bytes, Frozen | None], deadlines: dict[bytes, int]
) -> None:
    """Keys as a file holds them. Those that map to None are left out; others may be packed."""
    for key, value in entries.items():
        if value is None:
            continue
        if isinstance(value, Packed):
            value = freeze(unpacked(value))
        deadline = deadlines.get(key, NO_DEADLINE)
        if isinstance(value, Job):
            _write_job(out, key, value, deadline)
            continue
        if deadline != NO_DEADLINE:
            out.append(rdb.DEADLINE_MS)
            write_time(out, deadline)
        kind = rdb.STRING if isinstance(value, bytes) else kind_of(value)
        out.append(kind)
        write_string(out, key)
        write_value(out, value, kind)


def kind_of(value: Frozen) -> int:
    if isinstance(value, Elements):
        return value.kind
    if isinstance(value, Stream):
        return rdb.STREAM
    return rdb.JOB if isinstance(value, Job) else rdb.STRING


def write_value(out: bytearray, value: Frozen, kind: int) -> None:
    """The value, and the aux fields that belong to it."""
    if isinstance(value, bytes):
        write_string(out, value)
    elif isinstance(value, Elements):
        _write_elements(out, value)
    elif isinstance(value, Stream):
        write_stream(out, value, kind)
        if kind == rdb.STREAM:
            write_aux(out, rdb.AUX_STREAM, newer_fields(value))
    else:
        assert isinstance(value, Job)
        write_string(out, job_format.serialize(value))


def _write_elements(out: bytearray, elements: Elements) -> None:
    members = elements.members
    values = elements.values
    scores = elements.scores
    write_length(out, len(members))
    for index in range(len(members)):
        write_string(out, members[index])
        if values is not None:
            write_string(out, values[index])
        elif scores is not None:
            out.extend(_DOUBLE.pack(scores[index]))
    if elements.deadlines is not None:
        for member, when in elements.deadlines.items():
            write_aux(out, rdb.AUX_MEMBER, member)
            write_aux(out, rdb.AUX_MEMBER_DEADLINE, b"%d" % when)


def _write_job(out: bytearray, key: bytes, job: Job, deadline: int) -> None:
    field = bytearray()
    write_string(field, key)
    write_time(field, deadline)
    write_value(field, job, rdb.JOB)
    write_aux(out, rdb.AUX_JOB, bytes(field))
