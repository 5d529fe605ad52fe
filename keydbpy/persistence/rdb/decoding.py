"""Reads values, in every encoding that Redis up to 7.2, Valkey and KeyDB write."""

import math
from typing import Final

from keydbpy.datatypes import job_format
from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.job import Job, imported_job
from keydbpy.datatypes.lists import List
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.datatypes.streams import Stream
from keydbpy.datatypes.value import Stored, Value
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.compact import read_intset, read_listpack, read_ziplist, read_zipmap
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.output import aux_prefix
from keydbpy.persistence.rdb.source import Source
from keydbpy.persistence.rdb.streams import read_newer_fields, read_stream
from keydbpy.protocol.numbers import try_double, try_integer

_MEMBER: Final = aux_prefix(rdb.AUX_MEMBER)
_MEMBER_DEADLINE: Final = aux_prefix(rdb.AUX_MEMBER_DEADLINE)
_STREAM_FIELDS: Final = aux_prefix(rdb.AUX_STREAM)
_PLAIN_NODE: Final = 1
_PACKED_NODE: Final = 2
_SPECIAL_SCORES: Final = {253: b"nan", 254: b"inf", 255: b"-inf"}
_BAD_SCORE: Final = "a score is not a number"
_FOREIGN_TYPES: Final = {6: "a module's value", 7: "a module's value"} | dict.fromkeys(
    range(22, 26), "a hash with field deadlines, from Redis 7.4 or later"
)


class Decoder:
    """Reads the values of one file or payload. `now` and `import_mode` are for KeyDB's jobs."""

    def __init__(self, source: Source, version: int, now: int, import_mode: str) -> None:
        self._source: Final = source
        self._version: Final = version
        self._now: Final = now
        self._import_mode: Final = import_mode

    def value(self, kind: int) -> Stored | None:
        """With the aux fields that belong to it. None for a collection with nothing in it."""
        source = self._source
        if kind == rdb.STRING:
            return source.string()
        if kind == rdb.STREAM or kind == rdb.STREAM_2 or kind == rdb.STREAM_3:
            return self._stream(kind)
        if kind == rdb.JOB or kind == rdb.KEYDB_JOB:
            return self._job(kind)
        value = self._collection(kind)
        while isinstance(value, Roster) and source.accept(_MEMBER):
            member = source.string()
            value.set_member_deadline(member, self._member_deadline())
        return value if value.length() else None

    def _collection(self, kind: int) -> Value:
        source = self._source
        if kind == rdb.HASH:
            return _hash(source.strings(2 * source.length()))
        if kind == rdb.HASH_LISTPACK:
            return _hash(read_listpack(source.string()))
        if kind == rdb.HASH_ZIPLIST:
            return _hash(read_ziplist(source.string()))
        if kind == rdb.HASH_ZIPMAP:
            return _hash(read_zipmap(source.string()))
        if kind == rdb.VALKEY_HASH and self._version >= rdb.FIRST_VALKEY_VERSION:
            return self._hash_with_deadlines()
        if kind == rdb.SET:
            return _set(source.strings(source.length()))
        if kind == rdb.SET_LISTPACK:
            return _set(read_listpack(source.string()))
        if kind == rdb.SET_INTSET:
            return _set(read_intset(source.string()))
        if kind == rdb.ZSET or kind == rdb.ZSET_TEXT:
            return self._sorted_set(kind)
        if kind == rdb.ZSET_LISTPACK:
            return _sorted_set(read_listpack(source.string()))
        if kind == rdb.ZSET_ZIPLIST:
            return _sorted_set(read_ziplist(source.string()))
        if kind == rdb.LIST:
            return List(source.strings(source.length()))
        if kind == rdb.LIST_ZIPLIST:
            return List(read_ziplist(source.string()))
        if kind == rdb.LIST_QUICKLIST or kind == rdb.LIST_QUICKLIST_2:
            return self._quicklist(kind)
        description = _FOREIGN_TYPES.get(kind, "unknown")
        raise RdbError(f"this server cannot hold type {kind} ({description})")

    def _quicklist(self, kind: int) -> List:
        source = self._source
        elements: list[bytes] = []
        for _ in range(source.length()):
            if kind == rdb.LIST_QUICKLIST:
                elements.extend(read_ziplist(source.string()))
            elif (container := source.length()) == _PACKED_NODE:
                elements.extend(read_listpack(source.string()))
            elif container == _PLAIN_NODE:
                elements.append(source.string())
            else:
                raise RdbError("a list's node is damaged")
        return List(elements)

    def _sorted_set(self, kind: int) -> SortedSet:
        source = self._source
        count = source.length()
        scores: dict[bytes, float] = {}
        for _ in range(count):
            member = source.string()
            score = source.double() if kind == rdb.ZSET else self._text_score()
            if math.isnan(score):
                raise RdbError(_BAD_SCORE)
            scores[member] = score
        _check_distinct(len(scores), count)
        return SortedSet(scores)

    def _text_score(self) -> float:
        length = int(self._source.byte())
        return _score(_SPECIAL_SCORES.get(length) or self._source.take(length))

    def _hash_with_deadlines(self) -> Hash:
        source = self._source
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

    def _stream(self, kind: int) -> Stream:
        stream = read_stream(self._source, kind)
        if self._source.accept(_STREAM_FIELDS):
            read_newer_fields(self._source.string(), stream)
        return stream

    def _job(self, kind: int) -> Job:
        try:
            if kind == rdb.JOB:
                return job_format.deserialize(self._source.string())
            return self._keydb_job()
        except ValueError as error:
            raise RdbError(str(error)) from None

    def _keydb_job(self) -> Job:
        source = self._source
        script = source.string()
        start = source.signed(8)
        delay = source.signed(8)
        keys = source.strings(source.length())
        args = source.strings(source.length())
        next_run: int | None = None
        while source.accept(_MEMBER):
            source.string()
            next_run = self._member_deadline()
        mode = self._import_mode
        return imported_job(script, start, delay, keys, args, next_run, self._now, mode)

    def _member_deadline(self) -> int:
        source = self._source
        when = try_integer(source.string()) if source.accept(_MEMBER_DEADLINE) else None
        if when is None:
            raise RdbError("a member's deadline is damaged")
        return when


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
