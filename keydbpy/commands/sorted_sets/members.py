"""Adding, removing and looking up single members."""

import math
from typing import Final

from keydbpy.commands.containers import put_members, remove_members
from keydbpy.commands.picks import pick, pick_options, with_held
from keydbpy.datatypes.sorted_sets import SortedSet, sorted_set_of
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.engine.events import ZSET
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
    value: SortedSet | None = call.typed(key, SortedSet)
    old = None
    if value is None:
        call.put(key, sorted_set_of([(args[3], score)]))
    else:
        old = value.add(args[3], score)
    if old is None or old != score:
        call.changed(key, ZSET, b"zadd")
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
    return remove_members(call, args, call.typed(args[1], SortedSet), ZSET, b"zrem")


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
    if value is None:
        return []
    members = pick(call, value, count)
    return Pairs(with_held(value, members)) if with_scores else members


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
    stored: SortedSet | None = call.typed(key, SortedSet)
    value: SortedSet = SortedSet() if stored is None else stored
    # A member may be named twice, and is then judged by the score that it was about to get.
    planned: dict[bytes, float] = {}
    changed = 0
    score = None
    for index in range(len(members)):
        member = members[index]
        old = planned[member] if member in planned else value.score(member)
        score = _allowed_score(old, scores[index], options)
        if score is not None and (old is None or score != old):
            planned[member] = score
            changed += 1
    added = put_members(value, list(planned), list(planned.values()))
    if stored is None and added:
        call.put(key, value)
    if changed:
        call.changed(key, ZSET, b"zincr" if options & _INCR else b"zadd")
        call.count_change(changed - 1)
    if options & _INCR:
        return score
    return changed if options & _CH else added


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
    value: SortedSet | None = call.typed(args[1], SortedSet)
    rank = -1 if value is None else value.rank(args[2])
    if value is None or rank < 0:
        return NULL_ARRAY if with_score else None
    if reverse:
        rank = value.length() - 1 - rank
    return [rank, value.score(args[2])] if with_score else rank
