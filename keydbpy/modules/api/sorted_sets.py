"""Keys that hold a sorted set."""

import math
from dataclasses import dataclass
from typing import Final
from weakref import WeakKeyDictionary

from keydbpy.datatypes.sorted_sets import SortedSet, is_name_bound
from keydbpy.modules.api.keys import Key
from keydbpy.modules.binding import DoubleOut, Int, IntOut, String, api
from keydbpy.modules.context import made_in
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Text

_IF_THERE, _IF_NEW, _ADDED, _UPDATED, _SKIPPED, _IF_GREATER, _IF_LESS = [1 << n for n in range(7)]


@dataclass
class _Walk:
    ranks: range
    rank: int
    has_ended: bool


_walks: Final[WeakKeyDictionary[Key, _Walk]] = WeakKeyDictionary()


@api("ZsetAdd")
def zset_add(key: Key, score: float, member: String, flags: IntOut) -> None:
    _put(key, member, score, flags, is_increment=False)


@api("ZsetIncrby")
def zset_incrby(key: Key, step: float, member: String, flags: IntOut, score: DoubleOut) -> None:
    score.put(_put(key, member, step, flags, is_increment=True))


def _put(key: Key, member: bytes, score: float, flags: IntOut, is_increment: bool) -> float:
    found = key.typed(SortedSet, to_write=True)
    value = SortedSet() if found is None else found
    old = value.score(member)
    if is_increment and old is not None:
        score += old
    wanted = flags.get()
    flags.put(0)
    if math.isnan(score):
        raise RefusedError
    if old is None:
        hindrances = _IF_THERE
    else:
        hindrances = _IF_NEW | _IF_GREATER * (score <= old) | _IF_LESS * (score >= old)
    if wanted & hindrances:
        flags.put(_SKIPPED)
    elif score != old:
        value.add(member, score)
        key.settle(value, found is None)
        flags.put(_ADDED if old is None else _UPDATED)
    return score


@api("ZsetRem")
def zset_rem(key: Key, member: String, was_there: IntOut) -> None:
    value = key.typed(SortedSet, to_write=True)
    was_there.put(value is not None and value.remove(member))
    if value is not None:
        key.settle(value, False)


@api("ZsetScore")
def zset_score(key: Key, member: String, score: DoubleOut) -> None:
    found = _existing(key).score(member)
    if found is None:
        raise RefusedError
    score.put(found)


@api("ZsetFirstInScoreRange")
def first_in_score_range(
    key: Key, low: float, high: float, skips_low: Int, skips_high: Int
) -> None:
    value = _existing(key)
    start = value.count_below_score(low, skips_low != 0)
    _start(key, range(start, value.count_below_score(high, not skips_high)))


@api("ZsetLastInScoreRange")
def last_in_score_range(key: Key, low: float, high: float, skips_low: Int, skips_high: Int) -> None:
    first_in_score_range(key, low, high, skips_low, skips_high)
    _walks[key].rank = _walks[key].ranks.stop - 1


@api("ZsetFirstInLexRange")
def first_in_lex_range(key: Key, low: String, high: String) -> None:
    value = _existing(key)
    if not (is_name_bound(low) and is_name_bound(high)):
        raise RefusedError
    _start(key, range(*value.ranks_by_name(low, high)))


@api("ZsetLastInLexRange")
def last_in_lex_range(key: Key, low: String, high: String) -> None:
    first_in_lex_range(key, low, high)
    _walks[key].rank = _walks[key].ranks.stop - 1


@api("ZsetRangeCurrentElement")
def range_current_element(key: Key, score: DoubleOut) -> Text | None:
    walk, value = _walks.get(key), _existing(key)
    if walk is None or walk.rank not in walk.ranks or walk.rank >= value.length():
        return None
    member, held = value.between(walk.rank, walk.rank + 1, True, False)
    score.put(held)
    return made_in(key.context, Text(member))


@api("ZsetRangeNext")
def range_next(key: Key) -> bool:
    return _step(key, 1)


@api("ZsetRangePrev")
def range_prev(key: Key) -> bool:
    return _step(key, -1)


@api("ZsetRangeEndReached")
def range_end_reached(key: Key | None) -> bool:
    return key is None or key not in _walks or _walks[key].has_ended


@api("ZsetRangeStop")
def range_stop(key: Key) -> None:
    _walks.pop(key, None)


def _start(key: Key, ranks: range) -> None:
    _walks[key] = _Walk(ranks, ranks.start, has_ended=not ranks)


def _step(key: Key, step: int) -> bool:
    walk = _walks.get(key)
    if walk is None:
        return False
    if walk.rank + step not in walk.ranks:
        walk.has_ended = True
        return False
    walk.rank += step
    return True


def _existing(key: Key) -> SortedSet:
    value = key.typed(SortedSet)
    if value is None:
        raise RefusedError
    return value
