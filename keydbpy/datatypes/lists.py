"""Lists."""

from __future__ import annotations

import marshal
import sys
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Final

from keydbpy.datatypes import packing
from keydbpy.datatypes.disposal import FREE_INLINE, free_in_background
from keydbpy.datatypes.value import Value

# A deque finds an index 64 elements at a step, and iterates one at a step.
_DEQUE_BLOCK: Final = 64
_OBJECT_BYTES: Final = 64


class List(Value):
    """`items` runs from the left to the right, and commands use it directly."""

    def __init__(self, elements: Iterable[bytes] = ()) -> None:
        super().__init__()
        self.items: deque[bytes] = deque(elements)

    def __del__(self) -> None:
        if len(self.items) > FREE_INLINE:
            free_in_background(self.items)

    def type_name(self) -> bytes:
        return b"list"

    def length(self) -> int:
        return len(self.items)

    def copy(self) -> List:
        return List(self.items)

    def memory_usage(self) -> int:
        sample = list(islice(self.items, packing.MEMORY_SAMPLES))
        return _OBJECT_BYTES + sys.getsizeof(self.items) + packing.estimate(sample, self.length())

    def elements(self) -> list[bytes]:
        return list(self.items)

    def packed(self) -> bytes | None:
        if len(self.items) > packing.MAX_PACKED_ELEMENTS:
            return None
        elements = self.elements()
        return packing.pack(elements) if packing.all_short(elements) else None

    def between(self, start: int, stop: int) -> list[bytes]:
        """From `start` up to `stop`, both within the list. It walks from the nearer end."""
        items = self.items
        after = len(items) - stop
        if stop - start < _DEQUE_BLOCK < min(start, after):
            return [items[index] for index in range(start, stop)]
        if start <= after:
            return list(islice(items, start, stop))
        found = list(islice(reversed(items), after, after + stop - start))
        found.reverse()
        return found

    def pop_many(self, count: int, left: bool) -> list[bytes]:
        pop = self.items.popleft if left else self.items.pop
        return [pop() for _ in range(min(count, len(self.items)))]

    def keep(self, start: int, stop: int) -> None:
        """Drop all but `between(start, stop)`, at the cost of the smaller part."""
        size = len(self.items)
        if (stop - start) * 2 < size:
            self.items = deque(self.between(start, stop))
        else:
            self.pop_many(start, True)
            self.pop_many(size - stop, False)

    def positions_of(self, element: bytes, from_left: bool, count: int, reach: int) -> list[int]:
        """The first `count` matches among the `reach` elements nearest to one end."""
        size = len(self.items)
        found: list[int] = []
        walk = iter(self.items) if from_left else reversed(self.items)
        for distance, candidate in enumerate(islice(walk, min(reach, size))):
            if candidate == element:
                found.append(distance if from_left else size - 1 - distance)
                if len(found) == count:
                    break
        return found

    def remove(self, element: bytes, from_left: bool, count: int) -> int:
        """Remove the `count` matches nearest to one end. Returns how many there were."""
        size = len(self.items)
        found = self.positions_of(element, from_left, count, size)
        if len(found) == 1:
            del self.items[found[0]]
        elif found:
            walked = self.pop_many(found[-1] + 1 if from_left else size - found[-1], from_left)
            kept = [other for other in reversed(walked) if other != element]
            if from_left:
                self.items.extendleft(kept)
            else:
                self.items.extend(kept)
        return len(found)


def unpack(data: bytes) -> List:
    return List(marshal.loads(data))
