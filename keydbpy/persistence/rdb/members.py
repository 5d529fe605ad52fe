"""Hashes, sets and sorted sets in RDB, with the deadlines of their members."""

import math
from collections.abc import Iterator
from struct import Struct
from typing import Final

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.compact import read_intset, read_listpack, read_ziplist, read_zipmap
from keydbpy.persistence.rdb.data_type import Origin
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.output import aux_prefix, write_aux, write_length, write_string
from keydbpy.persistence.rdb.source import Source
from keydbpy.protocol.numbers import try_double, try_integer

_DOUBLE: Final = Struct("<d")
_MEMBER: Final = aux_prefix(rdb.AUX_MEMBER)
_MEMBER_DEADLINE: Final = aux_prefix(rdb.AUX_MEMBER_DEADLINE)
_SPECIAL_SCORES: Final = {253: b"nan", 254: b"inf", 255: b"-inf"}
_BAD_SCORE: Final = "a score is not a number"


def save_members(out: bytearray, value: Roster, kind: int) -> Iterator[None]:
    write_length(out, value.length())
    for member in value.members():
        write_string(out, member)
        held = value.held_by(member)
        if isinstance(held, bytes):
            write_string(out, held)
        elif held is not None:
            out.extend(_DOUBLE.pack(held))
        yield
    for member, when in value.member_deadlines().items():
        write_aux(out, rdb.AUX_MEMBER, member)
        write_aux(out, rdb.AUX_MEMBER_DEADLINE, b"%d" % when)
        yield


def load_hash(source: Source, kind: int, origin: Origin) -> Roster | None:
    if kind == rdb.HASH:
        value = _hash(source.strings(2 * source.length()))
    elif kind == rdb.VALKEY_HASH:
        value = _hash_with_deadlines(source)
    elif kind == rdb.HASH_ZIPMAP:
        value = _hash(read_zipmap(source.string()))
    else:
        read = read_listpack if kind == rdb.HASH_LISTPACK else read_ziplist
        value = _hash(read(source.string()))
    return _with_deadlines(source, value)


def load_set(source: Source, kind: int, origin: Origin) -> Roster | None:
    if kind == rdb.SET:
        return _with_deadlines(source, _set(source.strings(source.length())))
    read = read_listpack if kind == rdb.SET_LISTPACK else read_intset
    return _with_deadlines(source, _set(read(source.string())))


def load_sorted_set(source: Source, kind: int, origin: Origin) -> Roster | None:
    if kind in (rdb.ZSET_LISTPACK, rdb.ZSET_ZIPLIST):
        read = read_listpack if kind == rdb.ZSET_LISTPACK else read_ziplist
        return _with_deadlines(source, _sorted_set(read(source.string())))
    count = source.length()
    scores: dict[bytes, float] = {}
    for _ in range(count):
        member = source.string()
        score = source.double() if kind == rdb.ZSET else _text_score(source)
        if math.isnan(score):
            raise RdbError(_BAD_SCORE)
        scores[member] = score
    _check_distinct(len(scores), count)
    return _with_deadlines(source, SortedSet(scores))


def read_member_deadline(source: Source) -> tuple[bytes, int] | None:
    """The next of the aux fields that follow a value, if there is one."""
    if not source.accept(_MEMBER):
        return None
    member = source.string()
    when = try_integer(source.string()) if source.accept(_MEMBER_DEADLINE) else None
    if when is None:
        raise RdbError("a member's deadline is damaged")
    return member, when


def _with_deadlines(source: Source, value: Roster) -> Roster | None:
    while found := read_member_deadline(source):
        value.set_member_deadline(*found)
    return value if value.length() else None


def _text_score(source: Source) -> float:
    length = source.byte()
    return _score(_SPECIAL_SCORES.get(length) or source.take(length))


def _hash_with_deadlines(source: Source) -> Hash:
    count = source.length()
    value = Hash()
    for _ in range(count):
        field = source.string()
        value.set(field, source.string())
        deadline = source.signed(8)
        if deadline >= 0:
            value.set_member_deadline(field, deadline)
    _check_distinct(value.length(), count)
    return value


def _hash(flat: list[bytes]) -> Hash:
    fields: dict[bytes, bytes] = {}
    for index in range(1, len(flat), 2):
        fields[flat[index - 1]] = flat[index]
    _check_distinct(2 * len(fields), len(flat))
    return Hash(fields)


def _set(members: list[bytes]) -> Set:
    value = Set(members)
    _check_distinct(value.length(), len(members))
    return value


def _sorted_set(flat: list[bytes]) -> SortedSet:
    scores: dict[bytes, float] = {}
    for index in range(1, len(flat), 2):
        scores[flat[index - 1]] = _score(flat[index])
    _check_distinct(2 * len(scores), len(flat))
    return SortedSet(scores)


def _score(text: bytes) -> float:
    score = try_double(text)
    if score is None:
        raise RdbError(_BAD_SCORE)
    return score


def _check_distinct(kept: int, found: int) -> None:
    if kept != found:
        raise RdbError("a collection has a member twice, or half of a pair")
