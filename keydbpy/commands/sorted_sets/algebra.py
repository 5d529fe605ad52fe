"""Unions, intersections and differences. A plain set counts as one whose scores are all 1."""

import math
from typing import Final

from keydbpy.commands import containers, overlaps
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet, sorted_set_of
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import OVERWRITE, READ, CountedKeys, Keys
from keydbpy.protocol.numbers import double, integer
from keydbpy.protocol.replies import SYNTAX_ERROR, WRONG_TYPE, CommandError, Pairs, Reply

_READ: Final = "readonly @sortedset"
_STORE: Final = "write denyoom @sortedset"
_KEYS: Final = "numkeys key [key ...]"
_WEIGHTED: Final = f"{_KEYS} [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX|COUNT]"
_DESTINATION: Final = Keys(OVERWRITE)


class _Operands:
    """`numkeys key [key ...] [options]`, where `allowed` lists the command's options."""

    def __init__(self, call: Call, name: str, words: list[bytes], allowed: bytes) -> None:
        count = integer(words[0])
        if count < 1:
            raise CommandError(f"ERR at least 1 input key is needed for '{name}' command")
        if count >= len(words):
            raise CommandError(SYNTAX_ERROR)
        self.sources: Final = [_source(call, key) for key in words[1 : count + 1]]
        self.with_scores = False
        self.limit = 0
        self._weights = [1.0] * count
        self._aggregate = b"SUM"
        # With COUNT, every score is taken as 1 and they are summed.
        self.counts = False
        keywords = allowed.split()
        position = count + 1
        while position < len(words):
            if words[position].upper() not in keywords:
                raise CommandError(SYNTAX_ERROR)
            position = self._read_option(words, position)

    def union(self) -> dict[bytes, float]:
        scores: dict[bytes, float] = {}
        for index in self._order():
            for member, held in self.sources[index].walk():
                score = _or_zero(
                    (1.0 if held is None or self.counts else held) * self._weights[index]
                )
                earlier = scores.get(member)
                scores[member] = score if earlier is None else self._combine(earlier, score)
        return scores

    def intersection(self) -> dict[bytes, float]:
        order = self._order()
        scores: dict[bytes, float] = {}
        for member in overlaps.common_members(self.sources):
            total = 0.0
            for index in order:
                held = 1.0 if self.counts else _score(self.sources[index], member)
                score = held * self._weights[index]
                total = _or_zero(score) if index == order[0] else self._combine(total, score)
            scores[member] = total
        return scores

    def difference(self) -> dict[bytes, float]:
        first = self.sources[0]
        members = overlaps.own_members(self.sources)
        return {member: _score(first, member) for member in members}

    def reply(self, result: dict[bytes, float]) -> Reply:
        entries = sorted(zip(result.values(), result, strict=True))
        if not self.with_scores:
            return [member for _, member in entries]
        return Pairs([item for score, member in entries for item in (member, score)])

    def _read_option(self, words: list[bytes], position: int) -> int:
        """Returns the position of the next."""
        word = words[position].upper()
        if word == b"WITHSCORES":
            self.with_scores = True
            return position + 1
        end = position + 1 + (len(self.sources) if word == b"WEIGHTS" else 1)
        if end > len(words):
            raise CommandError(SYNTAX_ERROR)
        values = words[position + 1 : end]
        if word == b"WEIGHTS":
            self._weights = [double(text, "ERR weight value is not a float") for text in values]
        elif word == b"LIMIT":
            self.limit = overlaps.cardinality_limit(values[0])
        elif values[0].upper() in (b"SUM", b"MIN", b"MAX", b"COUNT"):
            self.counts = values[0].upper() == b"COUNT"
            self._aggregate = b"SUM" if self.counts else values[0].upper()
        else:
            raise CommandError(SYNTAX_ERROR)
        return end

    def _order(self) -> list[int]:
        """Smallest source first. The order of a sum decides its last digits."""
        sizes = [source.length() for source in self.sources]
        return sorted(range(len(sizes)), key=lambda index: sizes[index])

    def _combine(self, earlier: float, score: float) -> float:
        if self._aggregate == b"SUM":
            return _or_zero(earlier + score)
        better = score < earlier if self._aggregate == b"MIN" else score > earlier
        return score if better else earlier


@command(
    "zunion", f"{_WEIGHTED} [WITHSCORES]", -3, _READ, CountedKeys(READ, 1),
    about="Return the members that any sorted set has, with their scores combined.",
)  # fmt: skip
def zunion(call: Call, args: list[bytes]) -> Reply:
    operands = _Operands(call, "zunion", args[1:], b"WEIGHTS AGGREGATE WITHSCORES")
    return operands.reply(operands.union())


@command(
    "zinter", f"{_WEIGHTED} [WITHSCORES]", -3, _READ, CountedKeys(READ, 1),
    about="Return the members that all sorted sets have, with their scores combined.",
)  # fmt: skip
def zinter(call: Call, args: list[bytes]) -> Reply:
    operands = _Operands(call, "zinter", args[1:], b"WEIGHTS AGGREGATE WITHSCORES")
    return operands.reply(operands.intersection())


@command(
    "zdiff", f"{_KEYS} [WITHSCORES]", -3, _READ, CountedKeys(READ, 1),
    about="Return the members that only the first sorted set has.",
)  # fmt: skip
def zdiff(call: Call, args: list[bytes]) -> Reply:
    operands = _Operands(call, "zdiff", args[1:], b"WITHSCORES")
    return operands.reply(operands.difference())


@command(
    "zunionstore", f"destination {_WEIGHTED}", -4, _STORE, _DESTINATION, CountedKeys(READ, 2),
    about="Store the result of ZUNION.",
)  # fmt: skip
def zunionstore(call: Call, args: list[bytes]) -> Reply:
    operands = _Operands(call, "zunionstore", args[2:], b"WEIGHTS AGGREGATE")
    return _store(call, args[1], operands, operands.union(), b"zunionstore")


@command(
    "zinterstore", f"destination {_WEIGHTED}", -4, _STORE, _DESTINATION, CountedKeys(READ, 2),
    about="Store the result of ZINTER.",
)  # fmt: skip
def zinterstore(call: Call, args: list[bytes]) -> Reply:
    operands = _Operands(call, "zinterstore", args[2:], b"WEIGHTS AGGREGATE")
    return _store(call, args[1], operands, operands.intersection(), b"zinterstore")


@command(
    "zdiffstore", f"destination {_KEYS}", -4, _STORE, _DESTINATION, CountedKeys(READ, 2),
    about="Store the result of ZDIFF.",
)  # fmt: skip
def zdiffstore(call: Call, args: list[bytes]) -> Reply:
    operands = _Operands(call, "zdiffstore", args[2:], b"")
    return _store(call, args[1], operands, operands.difference(), b"zdiffstore")


@command(
    "zintercard", f"{_KEYS} [LIMIT limit]", -3, _READ, CountedKeys(READ, 1),
    about="Count the members that all sorted sets have.",
)  # fmt: skip
def zintercard(call: Call, args: list[bytes]) -> Reply:
    operands = _Operands(call, "zintercard", args[1:], b"LIMIT")
    return overlaps.count_common(operands.sources, operands.limit)


def _store(
    call: Call, key: bytes, operands: _Operands, result: dict[bytes, float], event: bytes
) -> int:
    size = containers.store_result(call, key, sorted_set_of(result.items()), events.ZSET, event)
    if operands.counts and call.changes:
        containers.record_sorted_set(call, key, result)
    return size


def _source(call: Call, key: bytes) -> Roster:
    value = call.get(key)
    if value is None:
        return Set()
    if isinstance(value, (Set, SortedSet)):
        return value
    raise CommandError(WRONG_TYPE)


def _score(source: Roster, member: bytes) -> float:
    score: float = source.held_by(member) if isinstance(source, SortedSet) else 1.0
    return score


def _or_zero(score: float) -> float:
    return 0.0 if math.isnan(score) else score
