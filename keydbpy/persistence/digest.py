"""Fingerprints of values that do not depend on how they are stored.

For Redis's types they are Redis's, so that tools can compare the two servers.
"""

from collections.abc import Iterable, Iterator
from hashlib import sha1
from typing import Final

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import serialize
from keydbpy.datatypes.json.document import Document
from keydbpy.datatypes.lists import List
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.datatypes.streams.ids import split_id
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.datatypes.value import NO_DEADLINE, Opaque, Stored, type_name
from keydbpy.engine.call import Call
from keydbpy.keyspace.table import Table
from keydbpy.protocol.numbers import format_double

_SIZE: Final = 20
_TYPES: Final = [b"string", b"list", b"set", b"zset", b"hash", b"module", b"stream", b"cron"]
_LAST_ID: Final = 2**128 - 1


def digest_of_key(call: Call, key: bytes) -> bytes:
    """In hex. It is all zeros if there is no such key."""
    table = call.table(key)
    return _hex(_with_entry(0, table, key) if table.has(key) else 0)


def digest_of_all(call: Call) -> bytes:
    """In hex, with every lock held."""
    digest = 0
    for db in filter(call.keyspace.size, range(call.keyspace.databases)):
        digest = _in_order(digest, [db.to_bytes(4)])
        for table in call.keyspace.tables_of(db):
            for key in table.keys_in():
                digest ^= _hashed(_with_entry(_in_order(0, [key]), table, key).to_bytes(_SIZE))
    return _hex(digest)


def are_alike(first: Stored, second: Stored) -> bool:
    """But for the deadlines of members, a stream's groups, and a job's being in transit."""
    return _with_value(0, first) == _with_value(0, second)


def _with_entry(digest: int, table: Table, key: bytes) -> int:
    digest = _with_value(digest, table.get(key))
    return digest if table.deadline(key) == NO_DEADLINE else digest ^ _hashed(b"!!expire!!")


def _with_value(digest: int, value: Stored) -> int:
    name = type_name(value)
    digest = _in_order(digest, [_TYPES.index(name if name in _TYPES else b"module").to_bytes(4)])
    if not isinstance(value, (Set, Hash, SortedSet)):
        return _in_order(digest, _sequence_of(value))
    for member, held in value.walk():
        if not isinstance(value, Set):
            pair = [member, held if isinstance(value, Hash) else format_double(held)]
            member = _in_order(0, pair).to_bytes(_SIZE)
        digest ^= _hashed(member)
    return digest


def _sequence_of(value: Stored) -> Iterator[bytes]:
    if isinstance(value, List):
        yield from value.elements()
    elif isinstance(value, Stream):
        for entry_id, fields in value.between(0, _LAST_ID, value.length()):
            yield b"%d.%d" % split_id(entry_id)
            yield from fields
    elif isinstance(value, Job):
        job = value.copy()
        job.in_transit = False
        yield serialize(job)
    elif isinstance(value, Document):
        yield value.text()
    elif isinstance(value, Opaque):
        yield from value.digest_parts()
    elif isinstance(value, (bytes, bytearray)):
        yield bytes(value)


def _in_order(digest: int, texts: Iterable[bytes]) -> int:
    for text in texts:
        digest = _hashed((digest ^ _hashed(text)).to_bytes(_SIZE))
    return digest


def _hashed(text: bytes) -> int:
    return int.from_bytes(sha1(text, usedforsecurity=False).digest())


def _hex(digest: int) -> bytes:
    return b"%040x" % digest
