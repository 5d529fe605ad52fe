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


def sorted_set_of(entries: Iterable[tuple[bytes, float]]) -> SortedSet:
    """Of a member that is repeated, the last score stays."""
    value = SortedSet()
    for member, score in entries:
        value.add(member, score)
    return value
