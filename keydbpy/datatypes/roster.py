"""What sets, hashes and sorted sets share: distinct members, in numbered places."""

from __future__ import annotations

import sys
from random import choices, random, sample
from typing import Any, Final

from keydbpy.datatypes import packing
from keydbpy.datatypes.disposal import FREE_INLINE, free_in_background
from keydbpy.datatypes.member_deadlines import MemberDeadlines
from keydbpy.datatypes.value import NO_DEADLINE, Value

# Up to this size a collection is scanned in one call.
SMALL: Final = 128
_OBJECT_BYTES: Final = 96
_PLACE_BYTES: Final = 32
_DEADLINE_BYTES: Final = 180
# A dict that takes more than this for each entry has lost most of them.
_SPARSE_BYTES: Final = 256


class Roster(Value):
    """`names[places[member]]` is `member`, and `places` is in order of insertion.

    A new member takes the place after the last, and the last one fills the place of a member
    that leaves. So a random pick is O(1), and since no member ever moves up, a scan from the
    last place down misses none that stays.
    """

    member_deadline = NO_DEADLINE

    def __init__(self, distinct: list[bytes]) -> None:
        super().__init__()
        self.names: Final = distinct
        self.places: dict[bytes, int] = (
            dict(zip(distinct, range(len(distinct)), strict=True)) if distinct else {}
        )
        self.deadlines: MemberDeadlines | None = None

    def __del__(self) -> None:
        if len(self.names) > FREE_INLINE:
            for part in self.parts():
                free_in_background(part)

    def length(self) -> int:
        return len(self.names)

    def contains(self, member: bytes) -> bool:
        return member in self.places

    def remove(self, member: bytes) -> bool:
        """Its deadline goes with it."""
        return self._vacate(member) >= 0

    def held_by(self, member: bytes) -> object:
        """The value or score of a member that is present."""
        raise NotImplementedError

    def restore(self, member: bytes, held: object) -> None:
        """Add a member with what `held_by` gave."""
        raise NotImplementedError

    def members(self) -> list[bytes]:
        """In the order that a user sees."""
        return list(self.places)

    def is_small(self) -> bool:
        return len(self.names) <= SMALL

    def random_member(self) -> bytes:
        return self.names[int(random() * len(self.names))]

    def random_members(self, count: int) -> list[bytes]:
        """Up to `count` distinct ones, or exactly `-count` with repeats."""
        if count < 0:
            return choices(self.names, k=-count)
        return self.members() if count >= len(self.names) else sample(self.names, count)

    def scan(self, cursor: int, count: int) -> tuple[int, list[bytes]]:
        """The next cursor, which is the number of places still to visit, and some members."""
        size = len(self.names)
        if self.is_small():
            return 0, self.members()
        stop = cursor if 0 < cursor < size else size
        start = stop - count
        # Packing renumbers the places of a small collection, so no cursor may point among them.
        if start < packing.MAX_PACKED_ELEMENTS:
            start = 0
        return start, self.names[start:stop]

    def parts(self) -> list[Any]:
        """Every list and dict that grows with the collection."""
        own: list[Any] = [self.places, self.names]
        return own if self.deadlines is None else own + self.deadlines.parts()

    def memory_usage(self) -> int:
        size = len(self.names)
        total = _OBJECT_BYTES + sys.getsizeof(self.places) + sys.getsizeof(self.names)
        total += packing.estimate(self.names[: packing.MEMORY_SAMPLES], size)
        # The interpreter shares the integers up to 256.
        total += max(size - 256, 0) * _PLACE_BYTES
        if self.deadlines is not None:
            total += len(self.deadlines.times) * _DEADLINE_BYTES
        return total

    # Member deadlines, in Unix ms. Whoever changes those of a stored value must then call
    # `Table.index_members`; `Table.put` does so itself.

    def deadline_of(self, member: bytes) -> int:
        deadlines = self.deadlines
        return NO_DEADLINE if deadlines is None else deadlines.times.get(member, NO_DEADLINE)

    def member_deadlines(self) -> dict[bytes, int]:
        """A new dict."""
        return {} if self.deadlines is None else self.deadlines.times.copy()

    def set_member_deadline(self, member: bytes, when: int) -> bool:
        """False if there is no such member."""
        place = self.places.get(member, -1)
        if place < 0:
            return False
        if self.deadlines is None:
            self.deadlines = MemberDeadlines({})
        self.deadlines.set(self.names[place], max(when, 0))
        self.settle_deadlines()
        return True

    def clear_member_deadline(self, member: bytes) -> bool:
        cleared = self.deadlines is not None and self.deadlines.clear(member)
        self.settle_deadlines()
        return cleared

    def settle_deadlines(self) -> None:
        """Make `member_deadline` exact. Removing a member leaves it as a lower bound."""
        self.member_deadline = NO_DEADLINE if self.deadlines is None else self.deadlines.soonest()
        if self.member_deadline == NO_DEADLINE:
            self.deadlines = None

    def _copy_deadlines_to(self, other: Roster) -> None:
        if self.deadlines is not None:
            other.deadlines = MemberDeadlines(self.member_deadlines())
            other.settle_deadlines()

    def _may_pack(self) -> bool:
        return (
            len(self.names) <= packing.MAX_PACKED_ELEMENTS
            and self.member_deadline == NO_DEADLINE
            and packing.all_short(self.names)
        )

    def _enrol(self, member: bytes) -> None:
        self.places[member] = len(self.names)
        self.names.append(member)

    def _vacate(self, member: bytes) -> int:
        """Returns the place that the member had, which the last one now has, or -1."""
        place = self.places.pop(member, -1)
        if place < 0:
            return -1
        last = self.names.pop()
        size = len(self.names)
        if place < size:
            self.names[place] = last
            self.places[last] = place
        if self.deadlines is not None:
            self.deadlines.clear(member)
        if size >= SMALL and size & (size - 1) == 0:
            self._release_room()
        return place

    def _release_room(self) -> None:
        """A dict never shrinks by itself, and iterating one costs as much as its peak."""
        if sys.getsizeof(self.places) > len(self.names) * _SPARSE_BYTES:
            self.places = dict(self.places.items())
            # Nor does a list, when compiled code pops from it.
            for part in self.parts():
                if isinstance(part, list):
                    kept = part.copy()
                    part.clear()
                    part.extend(kept)
