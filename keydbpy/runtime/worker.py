"""A worker thread: its loop, its dispatcher and the work that waits for the script lock."""

from collections import deque
from collections.abc import Callable
from typing import Final

from keydbpy.engine.client import Client
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from shards.loop import Loop, run_guarded

_BUSY_TASK_SECONDS: Final = 0.00025


class Worker(Loop):
    """Owns the housekeeping of the shard with its index. Other threads only `post` to it."""

    def __init__(self, engine: Engine, index: int) -> None:
        super().__init__(engine.clock)
        self.engine: Final = engine
        self.index: Final = index
        self._journal: Final = engine.journal
        self._main: Final = Dispatcher(engine, self.wake)
        # Answers the other connections while `_main` is inside a long script.
        self._standby: Final = Dispatcher(engine)
        self._standby.waits = False
        self.dispatcher = self._main
        self._main.serve_others = self._serve_others
        self._main.ask_for_turn = self._ask_for_turn
        # One entry at most for each connection and for each kind of housekeeping.
        self._parked: Final[deque[Callable[[], None]]] = deque()
        self._turn_asked = False
        self._woken = False
        # Whether this turn's replies could show writes that the journal's store refused.
        self.may_reveal_unstored = False
        self._gates_version = 0
        # Called every quarter of a millisecond or so, for as long as the worker takes turns.
        self.while_busy: Callable[[], None] | None = None
        self._busy_task_at = 0.0

    def park(self, retry: Callable[[], None]) -> None:
        """After a `PARKED`: call `retry` when the script lock is here, or the gates change."""
        self._parked.append(retry)
        if self.dispatcher is self._main:
            self._main.holder.keeps_turn = True

    def with_script_lock(self, task: Callable[[Dispatcher], None]) -> None:
        """Run `task` as an exclusive unit, now or when it is this worker's turn."""
        if self.dispatcher.take_script_lock():
            self._run_unit(task)
        else:
            self.park(lambda: self.with_script_lock(task))

    def with_stripe(self, stripe: int, task: Callable[[Dispatcher], None]) -> None:
        """Run `task` as a unit that holds one stripe."""

        def take_shard_first(exclusive: Dispatcher) -> None:
            exclusive.holder.take_shard(stripe)
            task(exclusive)

        if self.dispatcher.holder.try_shard(stripe):
            self._run_unit(task)
        else:
            self.with_script_lock(take_shard_first)

    def wake(self) -> None:
        """From any thread: have the parked work tried again."""
        self.post(self._note_woken)

    def is_inside_command_of(self, client: Client) -> bool:
        """Whether this turn runs from inside a long script that `client` sent."""
        return self.dispatcher is not self._main and self._main.call.origin is client

    def after_work(self) -> None:
        if self.turn_started >= self._busy_task_at and self.while_busy is not None:
            self._busy_task_at = self.turn_started + _BUSY_TASK_SECONDS
            run_guarded(self.while_busy)
        if self._woken:
            self._woken = False
            self._take_turn()
        # When the store first fails, its owner closes a gate; what ran before that is suspect.
        stored = self._journal.commit()
        gates_version = self._main.call.gates.version
        self.may_reveal_unstored = not stored and gates_version != self._gates_version
        self._gates_version = gates_version

    def _run_unit(self, task: Callable[[Dispatcher], None]) -> None:
        dispatcher = self.dispatcher
        try:
            dispatcher.begin()
            task(dispatcher)
        finally:
            dispatcher.finish()

    def _note_woken(self) -> None:
        self._woken = True

    def _take_turn(self) -> None:
        """Serve all parked work in one turn at the script lock, then pass the lock on."""
        # One at a time, so that the turns inside a long script find the rest.
        for _ in range(len(self._parked)):
            if self._parked:
                run_guarded(self._parked.popleft())
        if self.dispatcher is self._main and not self._parked:
            self._main.holder.end_turn()

    def _ask_for_turn(self) -> None:
        if not self._turn_asked:
            self._turn_asked = True
            self.post(lambda: self.with_script_lock(self._note_turn))

    def _note_turn(self, dispatcher: Dispatcher) -> None:
        self._turn_asked = False

    def _serve_others(self) -> None:
        self.dispatcher = self._standby
        try:
            self.turn(0.0)
        finally:
            self.dispatcher = self._main
        # That turn may have used up the wake-up which was to end this worker's turn at the lock.
        self.wake()
