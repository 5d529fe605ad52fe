"""Hashes, sets and sorted sets in RDB, with the deadlines of their members."""

import math
from collections.abc import Iterator
from struct import Struct
from typing import Final

from keydbpy.datatypes.hashes import Hash, hash_of
from keydbpy.datatypes.member_deadlines import (
    deadline_of,
    set_field_deadline,
    set_member_deadline,
    walk_deadlines,
)
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set, set_of
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.compact import read_intset, read_listpack, read_ziplist, read_zipmap
from keydbpy.persistence.rdb.data_type import Origin
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.output import aux_prefix, write_aux, write_length, write_string
from keydbpy.persistence.rdb.source import Source
from keydbpy.persistence.rdb.strings import PIECE
from keydbpy.protocol.numbers import try_double, try_integer

# Redis's hashes with field deadlines. Its 7.4 previews wrote the first two, of which 22 is another
# type in Valkey's files. The later two start with their earliest deadline.
_TIMED_PREVIEW: Final = 22
_TIMED_LISTPACK_PREVIEW: Final = 23
_TIMED: Final = 24
_TIMED_LISTPACK: Final = 25
TIMED_HASH_KINDS: Final = (_TIMED_PREVIEW, _TIMED_LISTPACK_PREVIEW, _TIMED, _TIMED_LISTPACK)
# After a hash's deadlines: how many of the last are field deadlines. KeyDB skips it, and so takes
# them all as its own kind.
_AUX_FIELD_COUNT: Final = b"keydbpy-field-ttls"

_DOUBLE: Final = Struct("<d")
_MEMBER: Final = aux_prefix(rdb.AUX_MEMBER)
_MEMBER_DEADLINE: Final = aux_prefix(rdb.AUX_MEMBER_DEADLINE)
_FIELD_COUNT: Final = aux_prefix(_AUX_FIELD_COUNT)
_BAD_DEADLINE: Final = "a member's deadline is damaged"
_SPECIAL_SCORES: Final = {253: b"nan", 254: b"inf", 255: b"-inf"}
_BAD_SCORE: Final = "a score is not a number"
_NOT_DISTINCT: Final = "a collection has a member twice, or half of a pair"
_COMPACT_FORMS: Final = {
    rdb.HASH_ZIPMAP: read_zipmap,
    rdb.HASH_ZIPLIST: read_ziplist,
    rdb.HASH_LISTPACK: read_listpack,
    rdb.SET_INTSET: read_intset,
    rdb.SET_LISTPACK: read_listpack,
    rdb.ZSET_ZIPLIST: read_ziplist,
    rdb.ZSET_LISTPACK: read_listpack,
}


def save_members(out: bytearray, value: Roster, kind: int) -> Iterator[None]:
    write_length(out, value.length())
    for member, held in value.walk():
        write_string(out, member)
        if isinstance(held, bytes):
            write_string(out, held)
        elif held is not None:
            out.extend(_DOUBLE.pack(held))
        if len(out) >= PIECE:
            yield
    if value.deadlines is not None:
        yield from _save_deadlines(out, value)


def _save_deadlines(out: bytearray, value: Roster) -> Iterator[None]:
    fields = 0
    for of_fields in (False, True):
        for member, when in walk_deadlines(value, of_fields):
            write_aux(out, rdb.AUX_MEMBER, member)
            write_aux(out, rdb.AUX_MEMBER_DEADLINE, b"%d" % when)
            fields += of_fields
            yield
    if fields:
        write_aux(out, _AUX_FIELD_COUNT, b"%d" % fields)


def load_hash(source: Source, kind: int, origin: Origin) -> Roster | None:
    from_valkey = kind == rdb.VALKEY_HASH and origin.version >= rdb.FIRST_VALKEY_VERSION
    if kind in TIMED_HASH_KINDS and not from_valkey:
        return _load_redis_timed_hash(source, kind)
    if kind != rdb.HASH and not from_valkey:
        flat = _COMPACT_FORMS[kind](source.string())
        return _completed(source, hash_of(flat), _pair_count(flat))
    value: Hash = Hash()
    count = source.length()
    for _ in range(count):
        field = source.string()
        value.put(field, source.string())
        if from_valkey and (deadline := source.signed(8)) >= 0:
            set_field_deadline(value, field, deadline)
    return _completed(source, value, count)


def _load_redis_timed_hash(source: Source, kind: int) -> Roster | None:
    earliest = source.signed(8) if kind in (_TIMED, _TIMED_LISTPACK) else 1
    is_packed = kind in (_TIMED_LISTPACK, _TIMED_LISTPACK_PREVIEW)
    value: Hash = Hash()
    count = 0
    for field, text, when in _packed_fields(source) if is_packed else _fields(source, earliest):
        value.put(field, text)
        if when:
            set_field_deadline(value, field, when)
        count += 1
    return _completed(source, value, count)


def _fields(source: Source, earliest: int) -> Iterator[tuple[bytes, bytes, int]]:
    """Each with its value and its deadline, or 0. A stored deadline of 1 is the earliest."""
    for _ in range(source.length()):
        stored = source.length()
        yield source.string(), source.string(), stored and earliest + stored - 1


def _packed_fields(source: Source) -> Iterator[tuple[bytes, bytes, int]]:
    flat = read_listpack(source.string())
    if len(flat) % 3:
        raise RdbError(_BAD_DEADLINE)
    for position in range(0, len(flat), 3):
        when = try_integer(flat[position + 2])
        if when is None or when < 0:
            raise RdbError(_BAD_DEADLINE)
        yield flat[position], flat[position + 1], when


def load_set(source: Source, kind: int, origin: Origin) -> Roster | None:
    if kind != rdb.SET:
        members = _COMPACT_FORMS[kind](source.string())
        return _completed(source, set_of(members), len(members))
    value: Set = Set()
    count = source.length()
    for _ in range(count):
        value.put(source.string(), None)
    return _completed(source, value, count)


def load_sorted_set(source: Source, kind: int, origin: Origin) -> Roster | None:
    value: SortedSet = SortedSet()
    if kind != rdb.ZSET and kind != rdb.ZSET_TEXT:
        flat = _COMPACT_FORMS[kind](source.string())
        for position in range(1, len(flat), 2):
            value.add(flat[position - 1], _score(flat[position]))
        return _completed(source, value, _pair_count(flat))
    count = source.length()
    is_binary = kind == rdb.ZSET
    for _ in range(count):
        member = source.string()
        score = source.double() if is_binary else _text_score(source)
        if math.isnan(score):
            raise RdbError(_BAD_SCORE)
        value.add(member, score)
    return _completed(source, value, count)


def read_member_deadline(source: Source) -> tuple[bytes, int] | None:
    """The next of the aux fields that follow a value, if there is one."""
    if not source.accept(_MEMBER):
        return None
    member = source.string()
    when = try_integer(source.string()) if source.accept(_MEMBER_DEADLINE) else None
    if when is None:
        raise RdbError(_BAD_DEADLINE)
    return member, when


def _completed(source: Source, value: Roster, count: int) -> Roster | None:
    """Check that `count` members were distinct, and read their deadlines."""
    if value.length() != count:
        raise RdbError(_NOT_DISTINCT)
    timed: list[bytes] = []
    while found := read_member_deadline(source):
        set_member_deadline(value, found[0], found[1])
        timed.append(found[0])
    if timed and source.accept(_FIELD_COUNT):
        fields = try_integer(source.string())
        if fields is None or not 0 < fields <= len(timed) or not isinstance(value, Hash):
            raise RdbError(_BAD_DEADLINE)
        for field in timed[-fields:]:
            set_field_deadline(value, field, deadline_of(value, field))
    return value if count else None


def _pair_count(flat: list[bytes]) -> int:
    if len(flat) % 2:
        raise RdbError(_NOT_DISTINCT)
    return len(flat) // 2


def _text_score(source: Source) -> float:
    length = source.byte()
    return _score(_SPECIAL_SCORES.get(length) or source.take(length))


def _score(text: bytes) -> float:
    score = try_double(text)
    if score is None:
        raise RdbError(_BAD_SCORE)
    return score
