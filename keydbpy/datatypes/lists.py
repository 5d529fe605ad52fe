"""Lists. Compiled, `lists.pyx` takes this module's place and holds the elements in packed blocks.

An index counts from the left. One that is outside the list raises `IndexError`. An operation that
runs out of memory leaves the elements as they were.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Final

from keydbpy.datatypes.value import Value

_SAMPLES: Final = 5


class List(Value):
    def __init__(self, elements: Iterable[bytes] = ()) -> None:
        self._items: deque[bytes] = deque(elements)

    def type_name(self) -> bytes:
        return b"list"

    def length(self) -> int:
        return len(self._items)

    def copy(self) -> List:
        """Compiled, the two share each block until one of them changes it."""
        return List(self._items)

    def memory_usage(self) -> int:
        sample = [sys.getsizeof(element) for element in islice(self._items, _SAMPLES)]
        return sys.getsizeof(self._items) + sum(sample) * self.length() // max(len(sample), 1)

    def elements(self) -> list[bytes]:
        return list(self._items)

    def at(self, index: int) -> bytes:
        self._check(index, index + 1)
        return self._items[index]

    def between(self, start: int, stop: int) -> list[bytes]:
        self._check(start, stop)
        return list(islice(self._items, start, stop))

    def push(self, elements: list[bytes], first: int, left: bool) -> None:
        """Add each of `elements[first:]` in turn to one end."""
        (self._items.extendleft if left else self._items.extend)(elements[first:])

    def push_prefixed(self, data: bytes, position: int, count: int) -> int:
        """Add up to `count` strings from `data` to the right, and return where it stopped.

        As in an RDB, each follows its length: `00llllll` or `01llllll llllllll`. It stops at
        anything else, and near the end of `data`. If memory runs out, some may have been added.
        """
        while count > 0 and 0 <= position < len(data) - 1 and data[position] < 0x80:
            start, length = position + 1, data[position]
            if length >= 0x40:
                start, length = start + 1, (length & 0x3F) << 8 | data[start]
            if start + length > len(data):
                break
            self._items.append(data[start : start + length])
            position, count = start + length, count - 1
        return position

    def pop(self, left: bool) -> bytes:
        return self._items.popleft() if left else self._items.pop()

    def pop_many(self, count: int, left: bool) -> list[bytes]:
        """Up to `count`, the outermost first."""
        return [self.pop(left) for _ in range(min(count, self.length()))]

    def insert(self, index: int, element: bytes) -> None:
        """Before the element at `index`, which may also be the length."""
        self._check(index, index)
        self._items.insert(index, element)

    def replace(self, index: int, element: bytes) -> None:
        self._check(index, index + 1)
        self._items[index] = element

    def keep(self, start: int, stop: int) -> None:
        """Drop all but `between(start, stop)`."""
        self._check(start, stop)
        self.pop_many(self.length() - stop, False)
        self.pop_many(start, True)

    def positions_of(
        self, element: bytes, from_left: bool, skipped: int, count: int, reach: int
    ) -> list[int]:
        """`count` matches after the first `skipped`, among the `reach` elements at one end."""
        size = self.length()
        walk = (
            zip(range(size), self._items, strict=True)
            if from_left
            else zip(reversed(range(size)), reversed(self._items), strict=True)
        )
        matches = (index for index, candidate in islice(walk, reach) if candidate == element)
        return list(islice(islice(matches, skipped, None), count))

    def remove(self, element: bytes, from_left: bool, count: int) -> int:
        """Remove the `count` matches nearest to one end. Returns how many there were."""
        found = set(self.positions_of(element, from_left, 0, count, self.length()))
        if found:
            self._items = deque(e for index, e in enumerate(self._items) if index not in found)
        return len(found)

    def _check(self, start: int, stop: int) -> None:
        if not 0 <= start <= stop <= self.length():
            raise IndexError(start)
