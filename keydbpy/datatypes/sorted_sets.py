"""Sorted sets."""

from __future__ import annotations

import marshal
from array import array
from typing import Any, Final

from keydbpy.datatypes import packing
from keydbpy.datatypes.ranking import Ranking
from keydbpy.datatypes.roster import Roster

_RANKING_BYTES: Final = 560
# A pointer and two scores, with the room that their lists keep spare.
_ENTRY_BYTES: Final = 28


class SortedSet(Roster):
    """`scores` holds the score for each place, and `ranking` the order.

    No score is NaN, and adding 0.0 stores a negative zero as zero, as Redis does in a small set.
    """

    def __init__(self, scores: dict[bytes, float] | None = None) -> None:
        names: list[bytes] = []
        ordered: list[float] = []
        if scores:
            entries = sorted(zip(scores.values(), scores, strict=True))
            names = [entry[1] for entry in entries]
            ordered = [entry[0] + 0.0 for entry in entries]
        super().__init__(names)
        self.scores: Final = array("d", ordered)
        self.ranking: Final = Ranking(ordered, names)

    def type_name(self) -> bytes:
        return b"zset"

    def copy(self) -> SortedSet:
        other = SortedSet(self.as_dict())
        self._copy_deadlines_to(other)
        return other

    def parts(self) -> list[Any]:
        return self.ranking.blocks() + super().parts() + [self.scores]

    def memory_usage(self) -> int:
        return super().memory_usage() + _RANKING_BYTES + len(self.names) * _ENTRY_BYTES

    def packed(self) -> bytes | None:
        return packing.pack(self.as_dict()) if self._may_pack() else None

    def score(self, member: bytes) -> float | None:
        place = self.places.get(member, -1)
        return None if place < 0 else self.scores[place]

    def add(self, member: bytes, score: float) -> bool:
        """Add a member or change its score. Returns whether it is new."""
        score += 0.0
        place = self.places.get(member, -1)
        if place < 0:
            self._enrol(member)
            self.scores.append(score)
            self.ranking.insert(score, member)
            return True
        self.ranking.delete(self.scores[place], member)
        self.ranking.insert(score, self.names[place])
        self.scores[place] = score
        return False

    def remove(self, member: bytes) -> bool:
        if member not in self.places:
            return False
        self.ranking.delete(self._forget(member), member)
        return True

    def pop(self, highest: bool) -> tuple[bytes, float]:
        member = self.ranking.pop(highest)
        return member, self._forget(member)

    def remove_ranks(self, start: int, stop: int) -> None:
        for member in self.ranking.cut(start, stop):
            self._forget(member)

    def rank(self, member: bytes) -> int:
        """From the lowest score, or -1."""
        place = self.places.get(member, -1)
        return -1 if place < 0 else self.ranking.rank(self.scores[place], member)

    def held_by(self, member: bytes) -> object:
        return self.score(member)

    def restore(self, member: bytes, held: object) -> None:
        assert isinstance(held, float)
        self.add(member, held)

    def members(self) -> list[bytes]:
        """From the lowest score."""
        return self.ranking.names(0, len(self.names))

    def listed_scores(self) -> list[float]:
        """In the order of `members`."""
        return self.ranking.all_scores()

    def as_dict(self) -> dict[bytes, float]:
        """From the lowest score."""
        return dict(zip(self.members(), self.listed_scores(), strict=True))

    def scores_of(self, members: list[bytes]) -> dict[bytes, float]:
        """For some members that are present."""
        return {member: self.scores[self.places[member]] for member in members}

    def with_scores(self, members: list[bytes]) -> list[object]:
        """Member, score, member, score, for some members that are present."""
        flat: list[object] = []
        for member in members:
            flat.append(member)
            flat.append(self.scores[self.places[member]])
        return flat

    def _forget(self, member: bytes) -> float:
        """Remove a member from all but the ranking. Returns its score."""
        place = self._vacate(member)
        score = self.scores[place]
        last = self.scores.pop()
        if place < len(self.scores):
            self.scores[place] = last
        return score


def unpack(data: bytes) -> SortedSet:
    return SortedSet(marshal.loads(data))
