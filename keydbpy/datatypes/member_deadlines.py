"""The deadlines of one collection's members."""

from heapq import heapify, heappop, heappush
from typing import Any, Final

from keydbpy.datatypes.value import NO_DEADLINE

_SLACK: Final = 16


class MemberDeadlines:
    """`times` is the truth, in Unix ms.

    The heap may hold entries that have since been changed or cleared. It is rebuilt before
    they outnumber the true ones by more than `_SLACK`.
    """

    def __init__(self, times: dict[bytes, int]) -> None:
        self.times: Final = times
        self._heap: list[tuple[int, bytes]] = []
        self._rebuild()

    def set(self, member: bytes, when: int) -> None:
        self.times[member] = when
        heappush(self._heap, (when, member))
        self._bound_heap()

    def clear(self, member: bytes) -> bool:
        if member not in self.times:
            return False
        del self.times[member]
        self._bound_heap()
        return True

    def soonest(self) -> int:
        heap = self._heap
        while heap:
            when, member = heap[0]
            if self.times.get(member, NO_DEADLINE) == when:
                return when
            heappop(heap)
        return NO_DEADLINE

    def take_due(self, now: int, limit: int) -> dict[bytes, int]:
        """Clear and return up to `limit` of the deadlines that have come, earliest first."""
        due: dict[bytes, int] = {}
        while len(due) < limit and 0 <= self.soonest() <= now:
            when, member = heappop(self._heap)
            del self.times[member]
            due[member] = when
        return due

    def parts(self) -> list[Any]:
        return [self.times, self._heap]

    def _bound_heap(self) -> None:
        if len(self._heap) > 2 * len(self.times) + _SLACK:
            self._rebuild()

    def _rebuild(self) -> None:
        self._heap = [(when, member) for member, when in self.times.items()]
        heapify(self._heap)
