"""What sets, hashes and sorted sets share: distinct members, each of which may hold something.

`roster.pyx` replaces this file when compiled, and holds the members as packed bytes. There a copy
takes constant time, and a method that runs out of memory raises `MemoryError` and changes nothing.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from random import choice
from typing import Any, Final, Self

from keydbpy.datatypes.disposal import FREE_INLINE, free_in_background
from keydbpy.datatypes.value import NO_DEADLINE, Value

SMALL: Final = 128
_OBJECT_BYTES: Final = 96
_PLACE_BYTES: Final = 32
BATCH: Final = 512
_MEMORY_SAMPLES: Final = 5


class Roster(Value):
    """Members are listed in order of insertion, unless there have been more than `SMALL`."""

    def __init__(self) -> None:
        # A new member takes the place after the last, and the last one fills the place of a
        # member that leaves. No member moves up, so a scan from the last down misses none.
        self._names: list[bytes] = []
        self._places: dict[bytes, int] = {}
        self._held: list[Any] = []
        self._deadlines: Roster | None = None
        self._soonest = NO_DEADLINE

    def __del__(self) -> None:
        if len(self._names) > FREE_INLINE:
            free_in_background(self._places)
            free_in_background(self._names)
            free_in_background(self._held)

    @property
    def member_deadline(self) -> int:
        return self._soonest

    @property
    def deadlines(self) -> Roster | None:
        """A `Ranking` of the members that have deadlines, with those as their scores."""
        return self._deadlines

    def keep_deadlines(self, deadlines: Roster | None, soonest: int) -> None:
        """Set `deadlines` and `member_deadline`. `member_deadlines.py` decides what they are."""
        self._deadlines = deadlines
        self._soonest = soonest

    def length(self) -> int:
        return len(self._names)

    def is_small(self) -> bool:
        """Whether it is scanned in one call."""
        return self.length() <= SMALL

    def copy(self) -> Self:
        other = type(self)()
        other._names = self._names.copy()
        other._places = self._places.copy()
        other._held = self._held.copy()
        if self._deadlines is not None:
            other.keep_deadlines(self._deadlines.copy(), self._soonest)
        return other

    def memory_usage(self) -> int:
        sample = self._names[:_MEMORY_SAMPLES]
        sampled = sum(map(sys.getsizeof, sample + self._held[:_MEMORY_SAMPLES]))
        total = _OBJECT_BYTES + sum(map(sys.getsizeof, (self._names, self._places, self._held)))
        total += self.length() * (_PLACE_BYTES + sampled // max(len(sample), 1))
        return total if self._deadlines is None else total + self._deadlines.memory_usage()

    # One member.

    def contains(self, member: bytes) -> bool:
        return member in self._places

    def held_by(self, member: bytes) -> Any:
        """Its value or score. None for a member that is missing, and for that of a set."""
        place = self._places.get(member)
        return None if place is None else self._held[place]

    def put(self, member: bytes, held: Any) -> bool:
        """Returns whether the member is new. One that is not keeps its deadline."""
        place = self._places.setdefault(member, len(self._names))
        if place < len(self._names):
            self._held[place] = held
            return False
        self._names.append(member)
        self._held.append(held)
        return True

    def load(self, batches: Iterable[list[Any]], paired: bool) -> None:
        """Fill an empty one that is to be large, faster than `put` would.

        A batch is as `flat` gives it, and has `BATCH` members at most. If a member comes twice or
        an error is raised, the collection is only good for its `length`.
        """
        for flat in batches:
            for place in range(0, len(flat), 2 if paired else 1):
                self.put(flat[place], flat[place + 1] if paired else None)

    def remove(self, member: bytes) -> bool:
        """Its deadline goes with it, but `member_deadline` stays as it is."""
        place = self._places.pop(member, None)
        if place is None:
            return False
        name, held = self._names.pop(), self._held.pop()
        size = len(self._names)
        if place < size:
            self._names[place], self._held[place], self._places[name] = name, held, place
        if self._deadlines is not None:
            self._deadlines.remove(member)
        # A dict never shrinks by itself, and iterating one costs as much as its peak.
        if size >= SMALL and size & (size - 1) == 0 and sys.getsizeof(self._places) > size * 256:
            self._places = dict(self._places.items())
        return True

    def remove_all(self, members: list[bytes]) -> int:
        """Returns how many of them were there."""
        return sum([self.remove(member) for member in members])

    def random_member(self) -> bytes:
        return choice(self._names)

    # Many members.

    def members(self) -> list[bytes]:
        return self._in_order()

    def flat(self) -> list[Any]:
        """Each member, and after it whatever it holds."""
        return self._with_held(self._in_order())

    def walk(self) -> Iterator[tuple[bytes, Any]]:
        """Each member with what it holds. Nothing may change meanwhile."""
        return ((member, self.held_by(member)) for member in self._in_order())

    def scan(self, cursor: int, count: int) -> tuple[int, list[Any]]:
        """The next cursor and about `count` members, as `flat` gives them.

        From cursor 0 to cursor 0, every member that stays is given at least once.
        """
        if self.is_small():
            return 0, self.flat()
        stop = cursor if 0 < cursor < self.length() else self.length()
        start = max(stop - count, 0)
        return start, self._with_held(self._names[start:stop])

    def _in_order(self) -> list[bytes]:
        return list(self._places)

    def _with_held(self, members: list[bytes]) -> list[Any]:
        pairs = ((member, self.held_by(member)) for member in members)
        return [item for pair in pairs for item in pair if item is not None]
