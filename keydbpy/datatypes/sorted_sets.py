"""Sorted sets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from keydbpy.datatypes.ranking import Ranking


class SortedSet(Ranking):
    def type_name(self) -> bytes:
        return b"zset"

    def score(self, member: bytes) -> float | None:
        score: float | None = self.held_by(member)
        return score

    def pop(self, count: int, highest: bool) -> list[Any]:
        """Take so many members from one end, each followed by its score."""
        start = self.length() - count if highest else 0
        flat = self.between(start, start + count, True, highest)
        self.remove_ranks(start, start + count)
        return flat

    def ranks_by_name(self, low: bytes, high: bytes) -> tuple[int, int]:
        """Of the members between two bounds, which `is_name_bound` must have passed."""
        start = self._rank_of_bound(low, low.startswith(b"("))
        return start, max(start, self._rank_of_bound(high, high.startswith(b"[")))

    def _rank_of_bound(self, bound: bytes, or_equal: bool) -> int:
        if bound == b"-":
            return 0
        return self.length() if bound == b"+" else self.count_below_name(bound[1:], or_equal)


def is_name_bound(text: bytes) -> bool:
    return text in (b"-", b"+") or text.startswith((b"(", b"["))


def sorted_set_of(entries: Iterable[tuple[bytes, float]]) -> SortedSet:
    """Of a member that is repeated, the last score stays."""
    value = SortedSet()
    for member, score in entries:
        value.add(member, score)
    return value
