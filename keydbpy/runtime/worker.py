"""A worker thread: its loop, its dispatcher and the work that waits for locks."""

import time
from collections.abc import Callable
from functools import partial
from typing import Final

from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from shards.loop import Loop, run_guarded
from shards.waiting import Parking, Waiting

_BUSY_TASK_SECONDS: Final = 0.00025
_PAUSE_SECONDS: Final = 0.001


class Worker(Loop):
    """Runs the jobs and the housekeeping of its shard. Other threads only `post` to it."""

    def __init__(self, engine: Engine, index: int) -> None:
        super().__init__(engine.clock)
        self.engine: Final = engine
        self.index: Final = index
        self._journal: Final = engine.journal
        self._parking: Final = Parking(self, lambda: self.dispatcher.unit.holder)
        waiting = _KeepsServing(self, self._parking)
        self._main: Final = Dispatcher(engine, waiting, index)
        # Serves the other connections while `_main` is inside a long script. The two share a
        # seat, so it starts no script of its own.
        self._standby: Final = Dispatcher(engine, waiting, index)
        self.dispatcher = self._main
        self.is_inside_script = False
        # Whether this turn's replies could show writes that the journal's store refused.
        self.may_reveal_unstored = False
        self._gates_version = 0
        # Called every quarter of a millisecond or so, for as long as the worker takes turns.
        self.while_busy: Final[list[Callable[[], None]]] = []
        self._busy_task_at = 0.0

    def park(self, retry: Callable[[], None]) -> None:
        """Right after a `PARKED`: call `retry` when it is worth another try."""
        self._parking.park(retry)

    def run_unit(self, needs: int, work: Callable[[Call], object]) -> None:
        """Run the server's own work, now or once it can have the locks."""
        if not self.dispatcher.try_unit(needs, work):
            self.park(partial(self.run_unit, needs, work))

    def is_inside_command_of(self, client: Client) -> bool:
        """Whether this turn runs from inside a long script that `client` sent."""
        return self.is_inside_script and self._main.call.origin is client

    def turn_inside_script(self, timeout: float) -> None:
        if self.is_inside_script:
            time.sleep(timeout)
            return
        self.is_inside_script = True
        self.dispatcher = self._standby
        try:
            self.turn(timeout)
        finally:
            self.dispatcher = self._main
            self.is_inside_script = False

    def after_work(self) -> None:
        if self.turn_started >= self._busy_task_at:
            self._busy_task_at = self.turn_started + _BUSY_TASK_SECONDS
            for task in self.while_busy:
                run_guarded(task)
        self._main.unit.holder.end_turn()
        self._standby.unit.holder.end_turn()
        # When the store first fails, its owner closes a gate; what ran before that is suspect.
        stored = self._journal.commit()
        gates_version = self._main.gates.version
        self.may_reveal_unstored = not stored and gates_version != self._gates_version
        self._gates_version = gates_version


class _KeepsServing(Waiting):
    parks = True

    def __init__(self, worker: Worker, parking: Parking) -> None:
        self._worker = worker
        self._parking = parking

    def wake(self, lock: int) -> None:
        self._parking.wake(lock)

    def pause(self) -> None:
        self._worker.turn_inside_script(_PAUSE_SECONDS)

    def attend(self) -> None:
        self._worker.turn_inside_script(0.0)
