"""Gives memory that has been freed back to the system."""

from collections.abc import Callable
from typing import Final

from shards import heap

# Returning this much takes the control thread a few milliseconds.
_MOST_EACH_TICK: Final = 64 * 2**20
_TICKS_AFTER_ACTIVITY: Final = 10
# Too large for any of the pages that Python's allocator keeps ready.
_LARGE: Final = 200_000


class Release:
    """For the control thread. `activity` gives a value that changes while the server is in use."""

    def __init__(
        self, posts: list[Callable[[Callable[[], None]], None]], activity: Callable[[], object]
    ) -> None:
        self._posts: Final = posts
        self._activity: Final = activity
        self._last_activity: object = None
        self._ticks_left = 0

    def tick(self) -> None:
        heap.give_back(_MOST_EACH_TICK)
        activity = self._activity(), heap.allocated_bytes()
        if activity != self._last_activity:
            self._last_activity, self._ticks_left = activity, _TICKS_AFTER_ACTIVITY
        if self._ticks_left:
            self._ticks_left -= 1
            self.ask_to_tidy()

    def ask_to_tidy(self) -> None:
        """For any thread."""
        for post in self._posts:
            post(_tidy_own_heap)


def _tidy_own_heap() -> None:
    """Python takes back what other threads freed of a thread's objects only when that thread
    needs a new page. An idle worker would keep it all, and no function asks for it directly.
    """
    bytearray(bytes(_LARGE))
