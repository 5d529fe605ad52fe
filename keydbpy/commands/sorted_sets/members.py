"""Adding, removing and looking up single members."""

import math
from typing import Final

from keydbpy.commands.containers import pick, pick_options, remove_members
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import DELETE, INSPECT, READ, READ_UPDATE, UPDATE, Keys
from keydbpy.protocol.numbers import double, try_double
from keydbpy.protocol.replies import NULL_ARRAY, SYNTAX_ERROR, CommandError, Pairs, Reply

_WRITE: Final = "write denyoom fast @sortedset"
_READ: Final = "readonly fast @sortedset"
_MEMBERS: Final = "key member [member ...]"

_NX: Final = 1
_XX: Final = 2
_GT: Final = 4
_LT: Final = 8
_CH: Final = 16
_INCR: Final = 32
_OPTIONS: Final = {b"NX": _NX, b"XX": _XX, b"GT": _GT, b"LT": _LT, b"CH": _CH, b"INCR": _INCR}


@command(
    "zadd", "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]", -4, _WRITE,
    Keys(UPDATE), about="Add members to a sorted set, or change their scores.",
)  # fmt: skip
def zadd(call: Call, args: list[bytes]) -> Reply:
    score = try_double(args[2]) if len(args) == 4 else None
    if score is None:
        return _add_with_options(call, args, 0)
    key = args[1]
    value = _to_write(call, key)
    old = value.score(args[3])
    if old is None or old != score:
        value.add(args[3], score)
        call.changed(key, events.ZSET, b"zadd")
    return 1 if old is None else 0


@command(
    "zincrby", "key increment member", 4, _WRITE, Keys(READ_UPDATE),
    about="Add to a member's score.",
)  # fmt: skip
def zincrby(call: Call, args: list[bytes]) -> Reply:
    score = try_double(args[2])
    if score is None:
        # It is refused, with the error that ZADD INCR gives.
        return _add_with_options(call, args, _INCR)
    return _add(call, args[1], [args[3]], [score], _INCR)


@command("zrem", _MEMBERS, -3, "write fast @sortedset", Keys(DELETE), about="Remove members.")
def zrem(call: Call, args: list[bytes]) -> Reply:
    return remove_members(call, args, call.typed(args[1], SortedSet), events.ZSET, b"zrem")


@command("zcard", "key", 2, _READ, Keys(INSPECT), about="Count a sorted set's members.")
def zcard(call: Call, args: list[bytes]) -> Reply:
    value = call.typed(args[1], SortedSet)
    return 0 if value is None else value.length()


@command("zscore", "key member", 3, _READ, Keys(READ), about="Return a member's score.")
def zscore(call: Call, args: list[bytes]) -> Reply:
    value = call.typed(args[1], SortedSet)
    return None if value is None else value.score(args[2])


@command("zmscore", _MEMBERS, -3, _READ, Keys(READ), about="Return several members' scores.")
def zmscore(call: Call, args: list[bytes]) -> Reply:
    value = call.typed(args[1], SortedSet)
    return [None if value is None else value.score(member) for member in args[2:]]


@command(
    "zrank", "key member [WITHSCORE]", -3, _READ, Keys(READ),
    about="Return a member's position, from the lowest score.",
)  # fmt: skip
def zrank(call: Call, args: list[bytes]) -> Reply:
    return _rank(call, args, False)


@command(
    "zrevrank", "key member [WITHSCORE]", -3, _READ, Keys(READ),
    about="Return a member's position, from the highest score.",
)  # fmt: skip
def zrevrank(call: Call, args: list[bytes]) -> Reply:
    return _rank(call, args, True)


@command(
    "zrandmember", "key [count [WITHSCORES]]", -2, "readonly @sortedset", Keys(READ),
    about="Return random members, which may repeat if the count is negative.",
)  # fmt: skip
def zrandmember(call: Call, args: list[bytes]) -> Reply:
    count, with_scores = pick_options(args, b"WITHSCORES") if len(args) > 2 else (1, False)
    value = call.typed(args[1], SortedSet)
    if len(args) == 2:
        return None if value is None else value.random_member()
    return [] if value is None else listing(value, pick(call, value, count), with_scores)


def listing(value: SortedSet, members: list[bytes], with_scores: bool) -> Reply:
    return Pairs(value.with_scores(members)) if with_scores else members


def _to_write(call: Call, key: bytes) -> SortedSet:
    value = call.typed(key, SortedSet)
    if value is None:
        value = SortedSet()
        call.put(key, value)
    return value


def _add_with_options(call: Call, args: list[bytes], options: int) -> Reply:
    first = 2
    while first < len(args) and args[first].upper() in _OPTIONS:
        options |= _OPTIONS[args[first].upper()]
        first += 1
    if first == len(args) or (len(args) - first) % 2:
        raise CommandError(SYNTAX_ERROR)
    if options & _NX and options & _XX:
        raise CommandError("ERR XX and NX options at the same time are not compatible")
    if options & (_NX | _GT | _LT) not in (0, _NX, _GT, _LT):
        raise CommandError("ERR GT, LT, and/or NX options at the same time are not compatible")
    if options & _INCR and len(args) - first > 2:
        raise CommandError("ERR INCR option supports a single increment-element pair")
    scores = [double(text) for text in args[first::2]]
    return _add(call, args[1], args[first + 1 :: 2], scores, options)


def _add(call: Call, key: bytes, members: list[bytes], scores: list[float], options: int) -> Reply:
    value = call.typed(key, SortedSet) if options & _XX else _to_write(call, key)
    if value is None:
        return None if options & _INCR else 0
    size = value.length()
    changed = 0
    score: float | None = None
    for index in range(len(members)):
        old = value.score(members[index])
        score = _allowed_score(old, scores[index], options)
        if score is not None and (old is None or score != old):
            value.add(members[index], score)
            changed += 1
    if changed:
        call.changed(key, events.ZSET, b"zincr" if options & _INCR else b"zadd")
        call.count_change(changed - 1)
    if options & _INCR:
        return score
    return changed if options & _CH else value.length() - size


def _allowed_score(old: float | None, score: float, options: int) -> float | None:
    """The score that a member is to have, or None if the options leave it alone."""
    if old is None:
        return None if options & _XX else score
    if options & _NX:
        return None
    if options & _INCR:
        score += old
        if math.isnan(score):
            raise CommandError("ERR resulting score is not a number (NaN)")
    if (options & _GT and score <= old) or (options & _LT and score >= old):
        return None
    return score


def _rank(call: Call, args: list[bytes], reverse: bool) -> Reply:
    if len(args) > 4:
        raise CommandError(wrong_arity("zrevrank" if reverse else "zrank"))
    with_score = len(args) == 4
    if with_score and args[3].upper() != b"WITHSCORE":
        raise CommandError(SYNTAX_ERROR)
    value = call.typed(args[1], SortedSet)
    if value is None or not value.contains(args[2]):
        return NULL_ARRAY if with_score else None
    rank = value.rank(args[2])
    if reverse:
        rank = value.length() - 1 - rank
    return [rank, value.score(args[2])] if with_score else rank
