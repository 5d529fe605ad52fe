"""Gives memory that has been freed back to the system."""

from collections.abc import Callable
from typing import Final

from keydbpy.memory.sweep import Post, sweep
from shards import heap

# Returning this much takes the control thread a few milliseconds.
_MOST_EACH_TICK: Final = 64 * 2**20
_TICKS_AFTER_ACTIVITY: Final = 10
# Too large for any of the pages that Python's allocator keeps ready.
_LARGE: Final = 200_000
_LEAST_WORTH_SWEEPING: Final = 16 * 2**20
# Values that have left the keyspace take a while to reach the allocator.
_TICKS_BEFORE_A_SWEEP: Final = 4


class Release:
    """For the control thread.

    `used` gives the size of the data, and `activity` a value that changes while clients are served.
    """

    def __init__(
        self, posts: list[Post], used: Callable[[], int], activity: Callable[[], object]
    ) -> None:
        self._posts: Final = posts
        self._used: Final = used
        self._activity: Final = activity
        self._last_activity: object = None
        self._ticks_left = 0
        self._peak = 0
        self._ticks_since_shrinking = 0

    def tick(self) -> None:
        heap.give_back(_MOST_EACH_TICK)
        used = self._used()
        activity = used, self._activity(), heap.allocated_bytes()
        if activity != self._last_activity:
            self._last_activity, self._ticks_left = activity, _TICKS_AFTER_ACTIVITY
        if self._ticks_left:
            self._ticks_left -= 1
            self.ask_to_tidy()
        self._sweep_once_halved(used)

    def ask_to_tidy(self) -> None:
        """For any thread."""
        for post in self._posts:
            post(_tidy_own_heap)

    def _sweep_once_halved(self, used: int) -> None:
        self._peak = max(self._peak, used)
        freed = self._peak - used
        has_shrunk = freed >= max(used, _LEAST_WORTH_SWEEPING)
        self._ticks_since_shrinking = self._ticks_since_shrinking + 1 if has_shrunk else 0
        if self._ticks_since_shrinking == _TICKS_BEFORE_A_SWEEP:
            self._peak, self._ticks_since_shrinking = used, 0
            for post in self._posts:
                sweep(post, freed)


def _tidy_own_heap() -> None:
    """Python takes back what other threads freed of a thread's objects only when that thread
    needs a new page. An idle worker would keep it all, and no function asks for it directly.
    """
    bytearray(bytes(_LARGE))
