"""Members that hold scores, in order of score and then of name.

`ranking.pyx` replaces this file when compiled, and holds them as packed bytes.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import Any, Final, Self

from sortedcontainers import SortedList

from keydbpy.datatypes.disposal import FREE_INLINE, free_in_background
from keydbpy.datatypes.roster import Roster

_ENTRY_BYTES: Final = 72


class Ranking(Roster):
    """A rank counts from 0 at the lowest score. A stretch is `0 <= start <= stop <= length`."""

    def __init__(self) -> None:
        super().__init__()
        self._order: SortedList[tuple[float, bytes]] = SortedList()

    def __del__(self) -> None:
        super().__del__()
        if len(self._order) > FREE_INLINE:
            free_in_background(self._order)

    def copy(self) -> Self:
        other = super().copy()
        other._order = self._order.copy()
        return other

    def memory_usage(self) -> int:
        return super().memory_usage() + self.length() * _ENTRY_BYTES

    def put(self, member: bytes, held: Any) -> bool:
        return self.add(member, held) is None

    def add(self, member: bytes, score: float) -> float | None:
        """Give a member a score that is not NaN. Returns the one that it had, if any."""
        # This stores a negative zero as zero, as Redis does in a small set.
        score += 0.0
        old: float | None = self.held_by(member)
        if old is not None:
            self._order.remove((old, member))
        self._order.add((score, member))
        super().put(member, score)
        return old

    def remove(self, member: bytes) -> bool:
        if self.contains(member):
            self._order.remove((self.held_by(member), member))
        return super().remove(member)

    def remove_ranks(self, start: int, stop: int) -> None:
        self.remove_all(self.between(start, stop, False, False))

    def rank(self, member: bytes) -> int:
        """-1 for one that is missing."""
        score = self.held_by(member)
        return -1 if score is None else int(self._order.index((score, member)))

    def count_below_score(self, score: float, or_equal: bool) -> int:
        return self._count_below(score, or_equal, 0)

    def count_below_name(self, name: bytes, or_equal: bool) -> int:
        """Meaningful when all scores are equal."""
        return self._count_below(name, or_equal, 1)

    def between(self, start: int, stop: int, with_scores: bool, reverse: bool) -> list[Any]:
        """The members of a stretch, each followed by its score if that is asked for."""
        entries = self._order.islice(start, stop, reverse)
        if with_scores:
            return [item for score, member in entries for item in (member, score)]
        return [member for _, member in entries]

    def _in_order(self) -> list[bytes]:
        return self.between(0, self.length(), False, False)

    def _count_below(self, bound: float | bytes, or_equal: bool, part: int) -> int:
        search = bisect_right if or_equal else bisect_left
        return search(self._order, bound, key=itemgetter(part))
