"""A map in order of id, which is quick to copy and never pauses to grow."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any, Final

from keydbpy.datatypes.disposal import FREE_INLINE, free_in_background

_PAGE: Final = 128


class Page:
    """Never empty. Only a map of the same `generation` may change it."""

    def __init__(self, ids: list[int], values: list[Any], generation: int) -> None:
        self.ids: Final = ids
        self.values: Final = values
        self.generation: Final = generation


class IdMap:
    """No value may be None. Copies share pages, and replace one to change it."""

    def __init__(self) -> None:
        self.size = 0
        # It goes up in both maps at a copy, so what was made in this one is in no other map.
        self.generation = 0
        self._pages: list[Page] = []
        # The first id of each page.
        self._starts: list[int] = []

    def __del__(self) -> None:
        if self.size > FREE_INLINE:
            free_in_background(self._pages)

    def copy(self) -> IdMap:
        twin = IdMap()
        twin._pages = self._pages.copy()
        twin._starts = self._starts.copy()
        twin.size = self.size
        self.generation += 1
        twin.generation = self.generation
        return twin

    def get(self, entry_id: int) -> Any:
        if self.size == 0:
            return None
        page = self._pages[self._page_for(entry_id)]
        place = bisect_right(page.ids, entry_id) - 1
        return page.values[place] if page.ids[place] == entry_id else None

    def first(self) -> Any:
        if self.size == 0:
            return None
        page = self._pages[0]
        return page.values[0]

    def last(self) -> Any:
        if self.size == 0:
            return None
        page = self._pages[-1]
        return page.values[-1]

    def last_id(self) -> int:
        page = self._pages[-1]
        return page.ids[-1]

    def at_or_before(self, entry_id: int) -> Any:
        """The value with the highest id up to this one, or None."""
        if self.size == 0 or entry_id < self._starts[0]:
            return None
        page = self._pages[self._page_for(entry_id)]
        return page.values[bisect_right(page.ids, entry_id) - 1]

    def id_from(self, low: int) -> int | None:
        """The lowest id that is at least `low`."""
        if self.size == 0 or low > self.last_id():
            return None
        index = self._page_for(low)
        page = self._pages[index]
        place = bisect_left(page.ids, low)
        return page.ids[place] if place < len(page.ids) else self._starts[index + 1]

    def items_from(self, low: int) -> Iterator[tuple[int, Any]]:
        """The map must not change meanwhile."""
        for index in range(self._page_for(low) if self.size else 0, len(self._pages)):
            page = self._pages[index]
            for place in range(bisect_left(page.ids, low), len(page.ids)):
                yield page.ids[place], page.values[place]

    def put(self, entry_id: int, value: object) -> Any:
        """Returns the value that it replaces, or None."""
        if self.size == 0 or entry_id > self.last_id():
            self._append(entry_id, value)
            return None
        index = self._page_for(entry_id)
        page = self._own(index)
        place = bisect_left(page.ids, entry_id)
        if place < len(page.ids) and page.ids[place] == entry_id:
            replaced = page.values[place]
            page.values[place] = value
            return replaced
        page.ids.insert(place, entry_id)
        page.values.insert(place, value)
        self._starts[index] = page.ids[0]
        self.size += 1
        if len(page.ids) > _PAGE:
            half = _PAGE // 2
            self._add_page(index + 1, page.ids[half:], page.values[half:])
            del page.ids[half:], page.values[half:]
        return None

    def pop(self, entry_id: int) -> Any:
        """Returns the value that it removes, or None."""
        if self.size == 0:
            return None
        index = self._page_for(entry_id)
        page = self._pages[index]
        place = 0 if page.ids[0] == entry_id else bisect_right(page.ids, entry_id) - 1
        if page.ids[place] != entry_id:
            return None
        value = page.values[place]
        if len(page.ids) == 1:
            del self._pages[index], self._starts[index]
        else:
            page = self._own(index)
            del page.ids[place], page.values[place]
            self._starts[index] = page.ids[0]
        self.size -= 1
        return value

    def _page_for(self, entry_id: int) -> int:
        """Most work is on the oldest ids or the newest, so those need no search."""
        starts = self._starts
        if len(starts) == 1 or entry_id < starts[1]:
            return 0
        return len(starts) - 1 if entry_id >= starts[-1] else bisect_right(starts, entry_id) - 1

    def _append(self, entry_id: int, value: object) -> None:
        page = self._pages[-1] if self.size else None
        if page is None or len(page.ids) >= _PAGE:
            self._add_page(len(self._pages), [entry_id], [value])
        else:
            page = self._own(len(self._pages) - 1)
            page.ids.append(entry_id)
            page.values.append(value)
        self.size += 1

    def _add_page(self, index: int, ids: list[int], values: list[Any]) -> None:
        self._pages.insert(index, Page(ids, values, self.generation))
        self._starts.insert(index, ids[0])

    def _own(self, index: int) -> Page:
        page = self._pages[index]
        if page.generation != self.generation:
            page = Page(page.ids.copy(), page.values.copy(), self.generation)
            self._pages[index] = page
        return page
