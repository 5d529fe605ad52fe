"""A hashed timing wheel: 1 ms ticks, absolute times, no clock and no threads.

Time is cut into laps of about four seconds. The ring has a slot for each tick of this lap and
the next. A timer that is further off waits in a list that is hashed by its lap, and is touched
just once more: when its lap is the next, and it moves to the ring.
"""

from __future__ import annotations

from collections.abc import Callable
from heapq import nsmallest
from itertools import islice
from typing import Final

LAP_BITS: Final = 12
LAP: Final = 1 << LAP_BITS
RING: Final = 2 * LAP
# Named again so that compiled code can hold them as C numbers.
_LAP: Final = LAP
_RING: Final = RING
# One turn moves this many timers of the next lap to the ring, so a crowded lap delays no one.
MOVES_PER_TURN: Final = 1024
# Where a timer is. With its time, that says which list holds it.
_NOWHERE: Final = 0
_OVERDUE: Final = 1
_NEAR: Final = 2
_FAR: Final = 3
_MOST_COMPARED: Final = 2000


class Timer:
    """Subclass it to say what it stands for. The fields but `worker` belong to the wheel."""

    def __init__(self, worker: int = 0) -> None:
        self.worker: Final = worker
        self.when = 0
        self.place = _NOWHERE
        self.position = 0


class Wheel:
    def __init__(self, now: int) -> None:
        self.count = 0
        # The first tick that has not been taken.
        self._cursor = now
        self._ring: Final[list[list[Timer]]] = [[] for _ in range(_RING)]
        self._laps: Final[dict[int, list[Timer]]] = {}
        self._overdue: Final[list[Timer]] = []

    def add(self, timer: Timer, when: int) -> None:
        """Arm a timer, or move it if it is armed."""
        self.cancel(timer)
        timer.when = when
        self.count += 1
        self._file(timer)

    def cancel(self, timer: Timer) -> None:
        if timer.place == _NOWHERE:
            return
        slot = self._slot_of(timer)
        last = slot.pop()
        if last is not timer:
            slot[timer.position] = last
            last.position = timer.position
        elif not slot and timer.place == _FAR:
            del self._laps[timer.when >> LAP_BITS]
        timer.place = _NOWHERE
        self.count -= 1

    def take_due(self, now: int) -> list[Timer]:
        """Remove the timers of `now` and before, earliest first. `now` may step either way."""
        if not self._cursor - 1 <= now < self._cursor + _LAP:
            self._jump(now)
        due: list[Timer] = []
        if self._overdue:
            self._overdue.sort(key=_time_of)
            due.extend(self._overdue)
            self._overdue.clear()
        while self._cursor <= now:
            if self._cursor & (_LAP - 1) == 0:
                self._bring_near(self._cursor >> LAP_BITS, self.count)
            slot = self._ring[self._cursor & (_RING - 1)]
            if slot:
                due.extend(slot)
                slot.clear()
            self._cursor += 1
        self._bring_near((now >> LAP_BITS) + 1, MOVES_PER_TURN)
        for timer in due:
            timer.place = _NOWHERE
        self.count -= len(due)
        return due

    def next_turn(self, latest: int) -> int:
        """When `take_due` next has work, or `latest` if that is sooner. It may be in the past."""
        if self._overdue:
            return self._cursor - 1
        lap = self._cursor >> LAP_BITS
        if lap in self._laps or lap + 1 in self._laps:
            return min(self._cursor, latest)
        end = min(latest, self._cursor + _LAP)
        for tick in range(self._cursor, end):
            if self._ring[tick & (_RING - 1)]:
                return tick
        return end

    def soonest(self, count: int, wanted: Callable[[Timer], bool], effort: int) -> list[Timer]:
        """The earliest `wanted` timers, found by looking at about `effort` timers and laps.

        Of a slot with very many, only some are compared, so the order is exact only to a lap.
        """
        found: list[Timer] = []
        near = [
            self._ring[tick & (_RING - 1)] for tick in range(self._cursor, self._cursor + _RING)
        ]
        first = self._cursor >> LAP_BITS
        few = len(self._laps) <= effort
        laps = sorted(self._laps) if few else list(range(first, first + effort))
        far = [self._laps[lap] for lap in laps if lap in self._laps]
        for slots in ([self._overdue] + near, far):
            enough = len(found) + count
            for slot in slots:
                if effort <= 0 or len(found) >= enough:
                    break
                if slot:
                    found.extend(islice(filter(wanted, islice(slot, effort)), _MOST_COMPARED))
                    effort -= len(slot)
        return nsmallest(count, found, key=_time_of)

    def _file(self, timer: Timer) -> None:
        lap = timer.when >> LAP_BITS
        if timer.when < self._cursor:
            timer.place = _OVERDUE
        elif lap <= (self._cursor >> LAP_BITS) + 1:
            timer.place = _NEAR
        else:
            timer.place = _FAR
            if lap not in self._laps:
                self._laps[lap] = []
        slot = self._slot_of(timer)
        timer.position = len(slot)
        slot.append(timer)

    def _slot_of(self, timer: Timer) -> list[Timer]:
        if timer.place == _NEAR:
            return self._ring[timer.when & (_RING - 1)]
        return self._laps[timer.when >> LAP_BITS] if timer.place == _FAR else self._overdue

    def _bring_near(self, lap: int, limit: int) -> None:
        waiting = self._laps.get(lap)
        if waiting is None:
            return
        for _ in range(min(limit, len(waiting))):
            self._file(waiting.pop())
        if not waiting:
            del self._laps[lap]

    def _jump(self, now: int) -> None:
        """Put the cursor at `now`, and file again the timers that this leaves out of place."""
        loose: list[Timer] = []
        for slot in [self._overdue] + self._ring:
            if slot:
                loose.extend(slot)
                slot.clear()
        for lap in [lap for lap in self._laps if lap <= now >> LAP_BITS]:
            loose.extend(self._laps.pop(lap))
        self._cursor = now
        for timer in loose:
            self._file(timer)


def _time_of(timer: Timer) -> int:
    return timer.when
