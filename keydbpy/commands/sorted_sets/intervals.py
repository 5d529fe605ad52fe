"""The three ways to name a stretch of a sorted set: by rank, by score and by name."""

import math
from typing import Final

from keydbpy.commands.containers import span
from keydbpy.datatypes.sorted_sets import SortedSet, is_name_bound
from keydbpy.protocol.numbers import integer, try_double
from keydbpy.protocol.replies import CommandError

_NOT_A_SCORE: Final = "ERR min or max is not a float"


class Interval:
    def ranks(self, value: SortedSet) -> tuple[int, int]:
        """From the lowest score, as `0 <= start <= stop <= size`."""
        raise NotImplementedError


class ByRank(Interval):
    def __init__(self, first: bytes, last: bytes, from_highest: bool = False) -> None:
        self._first: Final = integer(first)
        self._last: Final = integer(last)
        self._from_highest: Final = from_highest

    def ranks(self, value: SortedSet) -> tuple[int, int]:
        size = value.length()
        start, stop = span(self._first, self._last, size)
        return (size - stop, size - start) if self._from_highest else (start, stop)


class ByScore(Interval):
    def __init__(self, low: bytes, high: bytes) -> None:
        self._low: Final = _score(low.removeprefix(b"("))
        self._high: Final = _score(high.removeprefix(b"("))
        self._skips_low: Final = low.startswith(b"(")
        self._takes_high: Final = not high.startswith(b"(")

    def ranks(self, value: SortedSet) -> tuple[int, int]:
        start = value.count_below_score(self._low, self._skips_low)
        return start, max(start, value.count_below_score(self._high, self._takes_high))


class ByName(Interval):
    def __init__(self, low: bytes, high: bytes) -> None:
        if not (is_name_bound(low) and is_name_bound(high)):
            raise CommandError("ERR min or max not valid string range item")
        self._low: Final = low
        self._high: Final = high

    def ranks(self, value: SortedSet) -> tuple[int, int]:
        return value.ranks_by_name(self._low, self._high)


def _score(text: bytes) -> float:
    """A bound is read more loosely than a score: it may be empty, follow spaces or overflow."""
    if not text:
        return 0.0
    text = text.lstrip()
    score = try_double(text)
    if score is not None:
        return score
    try:
        rounded = float(text)
    except ValueError:
        raise CommandError(_NOT_A_SCORE) from None
    if math.isnan(rounded) or b"_" in text or text != text.rstrip():
        raise CommandError(_NOT_A_SCORE)
    return rounded
