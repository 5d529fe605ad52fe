"""Reading, counting, storing and removing a stretch of a sorted set."""

from typing import Any, Final

from keydbpy.commands.containers import store_result
from keydbpy.commands.sorted_sets.intervals import ByName, ByRank, ByScore, Interval
from keydbpy.datatypes.sorted_sets import SortedSet, sorted_set_of
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import DELETE, OVERWRITE, READ, Keys
from keydbpy.protocol.numbers import format_integer, integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Pairs, Reply

_READ: Final = "readonly @sortedset"
_COUNT: Final = "readonly fast @sortedset"
_REMOVE: Final = "write @sortedset"
_LIMIT: Final = "[LIMIT offset count]"
_ANY_RANGE: Final = f"start stop [BYSCORE|BYLEX] [REV] {_LIMIT}"

_BY_RANK: Final = b"BYRANK"
_BY_SCORE: Final = b"BYSCORE"
_BY_NAME: Final = b"BYLEX"


class _Query:
    """`from to [options]`. With no `by`, the options choose that and the direction."""

    def __init__(self, words: list[bytes], by: bytes, reverse: bool, storing: bool) -> None:
        self.with_scores = False
        self._by = by
        self._reverse = reverse
        self._offset = 0
        self._limit = -1
        self._read_options(words, storing)
        self._interval: Final = self._read_interval(words[0], words[1])

    def listing(self, value: SortedSet, with_scores: bool) -> list[Any]:
        start, stop = self._interval.ranks(value)
        offset = self._offset if self._by in (_BY_SCORE, _BY_NAME) else 0
        count = stop - start - offset
        if offset < 0 or count <= 0:
            return []
        if self._limit >= 0:
            count = min(count, self._limit)
        first = stop - offset - count if self._reverse else start + offset
        return value.between(first, first + count, with_scores, self._reverse)

    def _read_options(self, words: list[bytes], storing: bool) -> None:
        free = not self._by
        position = 2
        while position < len(words):
            word = words[position].upper()
            position += 1
            if word == b"WITHSCORES" and not storing:
                self.with_scores = True
            elif word == b"LIMIT" and position + 1 < len(words):
                self._offset = integer(words[position])
                self._limit = integer(words[position + 1])
                position += 2
            elif word == b"REV" and free and not self._reverse:
                self._reverse = True
            elif word in (_BY_SCORE, _BY_NAME) and not self._by:
                self._by = word
            else:
                raise CommandError(SYNTAX_ERROR)

    def _read_interval(self, origin: bytes, end: bytes) -> Interval:
        low, high = (end, origin) if self._reverse else (origin, end)
        if self._by == _BY_SCORE:
            return ByScore(low, high)
        if self._by == _BY_NAME:
            if self.with_scores:
                raise CommandError(
                    f"{SYNTAX_ERROR}, WITHSCORES not supported in combination with BYLEX"
                )
            return ByName(low, high)
        if self._limit != -1:
            raise CommandError(
                f"{SYNTAX_ERROR}, LIMIT is only supported in combination with either BYSCORE or "
                "BYLEX"
            )
        return ByRank(origin, end, self._reverse)


@command(
    "zrange", f"key {_ANY_RANGE} [WITHSCORES]", -4, _READ, Keys(READ),
    about="Return the members between two ranks, scores or names.",
)  # fmt: skip
def zrange(call: Call, args: list[bytes]) -> Reply:
    return _read(call, args, b"", False)


@command(
    "zrevrange", "key start stop [WITHSCORES]", -4, _READ, Keys(READ),
    about="Return the members between two ranks, from the highest score.",
)  # fmt: skip
def zrevrange(call: Call, args: list[bytes]) -> Reply:
    return _read(call, args, _BY_RANK, True)


@command(
    "zrangebyscore", f"key min max [WITHSCORES] {_LIMIT}", -4, _READ, Keys(READ),
    about="Return the members between two scores.",
)  # fmt: skip
def zrangebyscore(call: Call, args: list[bytes]) -> Reply:
    return _read(call, args, _BY_SCORE, False)


@command(
    "zrevrangebyscore", f"key max min [WITHSCORES] {_LIMIT}", -4, _READ, Keys(READ),
    about="Return the members between two scores, from the highest.",
)  # fmt: skip
def zrevrangebyscore(call: Call, args: list[bytes]) -> Reply:
    return _read(call, args, _BY_SCORE, True)


@command(
    "zrangebylex", f"key min max {_LIMIT}", -4, _READ, Keys(READ),
    about="Return the members between two names, where all scores are equal.",
)  # fmt: skip
def zrangebylex(call: Call, args: list[bytes]) -> Reply:
    return _read(call, args, _BY_NAME, False)


@command(
    "zrevrangebylex", f"key max min {_LIMIT}", -4, _READ, Keys(READ),
    about="Return the members between two names, from the last, where all scores are equal.",
)  # fmt: skip
def zrevrangebylex(call: Call, args: list[bytes]) -> Reply:
    return _read(call, args, _BY_NAME, True)


@command(
    "zrangestore", f"destination source {_ANY_RANGE}", -5, "write denyoom @sortedset",
    Keys(OVERWRITE), Keys(READ, 2), about="Store the result of ZRANGE.",
)  # fmt: skip
def zrangestore(call: Call, args: list[bytes]) -> Reply:
    query: _Query = _Query(args[3:], b"", False, True)
    value = call.typed(args[2], SortedSet)
    flat = [] if value is None else query.listing(value, True)
    result = sorted_set_of(zip(flat[::2], flat[1::2], strict=True))
    return store_result(call, args[1], result, events.ZSET, b"zrangestore")


@command("zcount", "key min max", 4, _COUNT, Keys(READ), about="Count between two scores.")
def zcount(call: Call, args: list[bytes]) -> Reply:
    return _count(call, args[1], ByScore(args[2], args[3]))


@command("zlexcount", "key min max", 4, _COUNT, Keys(READ), about="Count between two names.")
def zlexcount(call: Call, args: list[bytes]) -> Reply:
    return _count(call, args[1], ByName(args[2], args[3]))


@command(
    "zremrangebyrank", "key start stop", 4, _REMOVE, Keys(DELETE),
    about="Remove the members between two ranks.",
)  # fmt: skip
def zremrangebyrank(call: Call, args: list[bytes]) -> Reply:
    return _remove(call, args[1], ByRank(args[2], args[3]), b"zremrangebyrank")


@command(
    "zremrangebyscore", "key min max", 4, _REMOVE, Keys(DELETE),
    about="Remove the members between two scores.",
)  # fmt: skip
def zremrangebyscore(call: Call, args: list[bytes]) -> Reply:
    return _remove(call, args[1], ByScore(args[2], args[3]), b"zremrangebyscore")


@command(
    "zremrangebylex", "key min max", 4, _REMOVE, Keys(DELETE),
    about="Remove the members between two names, where all scores are equal.",
)  # fmt: skip
def zremrangebylex(call: Call, args: list[bytes]) -> Reply:
    return _remove(call, args[1], ByName(args[2], args[3]), b"zremrangebylex")


def _read(call: Call, args: list[bytes], by: bytes, reverse: bool) -> Reply:
    query: _Query = _Query(args[2:], by, reverse, False)
    value = call.typed(args[1], SortedSet)
    if value is None:
        return []
    return Pairs(query.listing(value, True)) if query.with_scores else query.listing(value, False)


def _count(call: Call, key: bytes, interval: Interval) -> int:
    value = call.typed(key, SortedSet)
    if value is None:
        return 0
    start, stop = interval.ranks(value)
    return stop - start


def _remove(call: Call, key: bytes, interval: Interval, event: bytes) -> int:
    value = call.typed(key, SortedSet)
    if value is None:
        return 0
    start, stop = interval.ranks(value)
    if start < stop:
        value.remove_ranks(start, stop)
        call.shrunk(key, value, events.ZSET, event)
        call.count_change(stop - start - 1)
        if isinstance(interval, ByName):
            # Where scores differ, the result depends on how the set happens to be laid out.
            call.record([b"ZREMRANGEBYRANK", key, format_integer(start), format_integer(stop - 1)])
    return stop - start
