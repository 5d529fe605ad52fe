"""One worker's due jobs, run in slices between its turns with clients."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Final

from keydbpy.cron.registry import Hint
from keydbpy.cron.scheduler import Scheduler
from keydbpy.cron.visitor import DONE, HELD
from keydbpy.runtime.worker import Worker

# After either, the worker's clients get their turn.
SLICE_MICROSECONDS: Final = 500
SLICE_HINTS: Final = 256


class Shift:
    """It holds about one entry for each job at most: a job is armed again only after its turn,
    and the wheel is held while jobs are.

    A job whose locks are taken steps aside, with all others that wait for the same lock. While
    the worker is inside a long script, its jobs go to a worker that is not.
    """

    def __init__(self, scheduler: Scheduler, worker: Worker, shifts: list[Shift]) -> None:
        """`shifts` will have those of all workers."""
        self.held = False
        self._scheduler: Final = scheduler
        self._worker: Final = worker
        self._shifts: Final = shifts
        self._backlog: Final[deque[Hint]] = deque()
        # By the lock that they wait for.
        self._refused: Final[dict[int, list[Hint]]] = {}
        self._turn_asked = False
        self._awaits_seat = False
        self._visitor: Final = scheduler.visitor_for(worker.dispatcher)

    def deliver(self, batch: Iterable[Hint]) -> None:
        """From any thread. With no jobs, it is a call to look whether a hold has ended."""
        self._worker.post(partial(self._receive, batch))

    def while_busy(self) -> None:
        if self._worker.is_inside_script and self._backlog:
            for shift in self._shifts:
                if not shift._worker.is_inside_script:
                    shift.deliver(list(self._backlog))
                    self._backlog.clear()
                    return

    def _receive(self, batch: Iterable[Hint]) -> None:
        self._backlog.extend(batch)
        # One slice in each turn, however many batches arrive meanwhile.
        if not self._turn_asked:
            self._take_turn()

    def _retry(self, lock: int) -> None:
        self._backlog.extendleft(reversed(self._refused.pop(lock)))
        if self._turn_asked and not self._worker.is_inside_script:
            # This one has the place in the queue for the lock.
            self._visit_next()
        else:
            self._receive(())

    def _take_turn(self) -> None:
        if self._worker.is_inside_script:
            self._turn_asked = False
            if self._backlog and not self._awaits_seat:
                # Refused, as the seat is taken. So there is a turn once the script has ended.
                self._awaits_seat = True
                self._worker.dispatcher.unit.holder.end_wait()
                self._worker.run_unit(self._worker.dispatcher.unit.seat, self._after_script)
            return
        gates, clock = self._worker.dispatcher.gates, self._worker.clock
        version = gates.version
        stop_at = clock.now_us() + SLICE_MICROSECONDS
        self._turn_asked = True
        self.held = bool(self._scheduler.hold_reason())
        try:
            for _ in range(SLICE_HINTS):
                if self.held or not self._backlog:
                    break
                self._visit_next()
                if self._worker.dispatcher.unit.now_us > stop_at:
                    break
        finally:
            self._turn_asked = not self.held and len(self._backlog) > 0
            self._scheduler.alarm.hold(self.held)
            if self.held:
                gates.hold(self, version, partial(self.deliver, ()))
            elif self._turn_asked:
                self._worker.post(self._take_turn)

    def _visit_next(self) -> None:
        dispatcher = self._worker.dispatcher
        hint = self._backlog.popleft()
        outcome = self._visitor.visit(hint)
        if outcome == HELD:
            self.held = True
            self._backlog.appendleft(hint)
        elif outcome != DONE:
            lock = dispatcher.unit.holder.refused_at
            if lock not in self._refused:
                self._refused[lock] = []
                self._worker.park(partial(self._retry, lock))
            self._refused[lock].append(hint)
        dispatcher.unit.holder.end_wait()

    def _after_script(self, call: object) -> None:
        self._awaits_seat = False
        self.deliver(())
