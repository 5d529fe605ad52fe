"""One worker's due jobs, run in slices between its turns with clients."""

from collections import deque
from typing import Final

from keydbpy.cron.scheduler import Scheduler
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.runtime.worker import Worker
from shards.alarm import Reminder


class Shift:
    """The backlog has about one entry for each job at most: a job is armed again only after
    its turn, and the wheel is held while jobs are."""

    def __init__(self, scheduler: Scheduler, worker: Worker) -> None:
        self.held = False
        self.backlog: Final[deque[Reminder]] = deque()
        self._scheduler: Final = scheduler
        self._worker: Final = worker
        self._turn_asked = False

    def deliver(self, batch: list[Reminder]) -> None:
        """From any thread."""
        self._worker.post(lambda: self._receive(batch))

    def try_again(self) -> None:
        """From any thread, when a hold may have ended."""
        self._worker.post(self._ask_for_turn)

    def _receive(self, batch: list[Reminder]) -> None:
        self.backlog.extend(batch)
        self._ask_for_turn()

    def _ask_for_turn(self) -> None:
        if not self._turn_asked:
            self._turn_asked = True
            self._worker.with_script_lock(self._take_turn)

    def _take_turn(self, dispatcher: Dispatcher) -> None:
        gates = dispatcher.engine.gates
        version = gates.version
        self.held = False
        try:
            self.held = not self._scheduler.serve(dispatcher, self.backlog)
        finally:
            # One slice in each turn, however many batches arrive meanwhile.
            self._turn_asked = not self.held and len(self.backlog) > 0
            self._scheduler.alarm.hold(self.held)
            if self.held:
                gates.hold(self, version, self.try_again)
            elif self.backlog:
                self._worker.post(self._go_on)

    def _go_on(self) -> None:
        self._worker.with_script_lock(self._take_turn)
