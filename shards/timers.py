"""One thread's timers."""

from collections.abc import Callable
from heapq import heapify, heappop, heappush
from typing import Final

NEVER: Final = 1e18


class Timers:
    """A heap that never holds many more cancelled entries than live ones."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int]] = []
        self._tasks: Final[dict[int, Callable[[], None]]] = {}
        self._last_id = 0
        self.soonest = NEVER

    def add(self, when: float, task: Callable[[], None]) -> int:
        """Returns the id to cancel it by, which is never 0."""
        self._last_id += 1
        self._tasks[self._last_id] = task
        heappush(self._heap, (when, self._last_id))
        self.soonest = self._heap[0][0]
        return self._last_id

    def cancel(self, timer_id: int) -> None:
        self._tasks.pop(timer_id, None)
        if len(self._heap) > 2 * len(self._tasks) + 64:
            self._heap = [entry for entry in self._heap if entry[1] in self._tasks]
            heapify(self._heap)

    def take_due(self, now: float) -> Callable[[], None] | None:
        task: Callable[[], None] | None = None
        while task is None and self._heap and self._heap[0][0] <= now:
            task = self._tasks.pop(heappop(self._heap)[1], None)
        self.soonest = self._heap[0][0] if self._heap else NEVER
        return task
