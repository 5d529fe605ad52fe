"""The server as modules see it, and the thread that runs their timers and deferred work."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Final, Protocol, TypeVar

from keydbpy.acl.users import Users
from keydbpy.engine import flags as flag
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.gates import Cause
from keydbpy.engine.status import Hold
from keydbpy.modules import turns
from keydbpy.runtime.node import TICK_SECONDS, Node
from shards.locks import SCRIPT_LOCK
from shards.loop import run_guarded
from shards.timers import Timers

T = TypeVar("T")

# How much deferred work one unit does before others get the script lock.
_BATCH: Final = 64
_RETRY_SECONDS: Final = 0.01
# Of the gates, only a pause stops a command with these flags.
_MAY_WRITE: Final = flag.MAY_REPLICATE | flag.LOADING | flag.STALE | flag.ALLOW_BUSY


class Remains(Protocol):
    def free(self) -> None: ...


class Host:
    """`_entry` guards `_dispatcher`, and is taken with nothing held. `timers` needs a turn."""

    # Users come after modules, whose commands their rules may name.
    users: Users

    def __init__(self) -> None:
        self.timers: Final = Timers()
        self._is_serving = False
        self._entry: Final = threading.Lock()
        # One for each value that has gone; for each client that has come, gone or been unblocked;
        # and for each event that happened without the script lock, such as an expiry.
        self._frees: Final[deque[Remains]] = deque()
        self._tasks: Final[deque[Callable[[], None]]] = deque()
        self._wakes: Final[SimpleQueue[None]] = SimpleQueue()
        # It runs no Python code, and so wakes no one: the thread looks once a tick.
        self.free_later: Final = self._frees.append

    def attach(self, node: Node) -> None:
        self.node = node
        self.engine = node.engine
        self._dispatcher = Dispatcher(node.engine)
        self._client = self._dispatcher.call.client

    async def start(self) -> None:
        self._is_serving = True
        # The last in the list is the first to run, so it comes before the AOF is closed.
        self.node.on_stop.append(self._stop)
        threading.Thread(target=self._serve_for_ever, name="modules", daemon=True).start()

    def is_held(self) -> bool:
        """Whether timers, threads and tasks must wait, because what they wrote could be lost."""
        if not self._is_serving or Hold.LOADING in self.engine.status.holds():
            return True
        refusal = self.engine.gates.refusal(self._client, _MAY_WRITE)
        return refusal is not None and refusal.cause is Cause.PAUSE

    def lock_unless_held(self, wait: bool) -> bool:
        """A gate closes with every lock held, so it is asked once more with the script lock."""
        while True:
            if not self.is_held() and self.lock(wait):
                if not self.is_held():
                    return True
                self.unlock()
            if not wait:
                return False
            time.sleep(_RETRY_SECONDS)

    def lock(self, wait: bool = True) -> bool:
        """Start a unit with the script lock, and a turn in it, on a thread that is no worker."""
        if not self._entry.acquire(wait):
            return False
        dispatcher = self._dispatcher
        if not wait and not dispatcher.unit.holder.try_take(SCRIPT_LOCK):
            self._entry.release()
            return False
        dispatcher.entrance.enter(SCRIPT_LOCK)
        dispatcher.unit.holder.end_wait()
        dispatcher.call.as_server()
        # No command that it sends may block.
        dispatcher.call.depth = 1
        turns.begin(dispatcher)
        return True

    def is_locked_here(self) -> bool:
        turn = turns.current()
        return turn is not None and turn.dispatcher is self._dispatcher

    def unlock(self) -> None:
        turns.end()
        try:
            self._dispatcher.finish()
            self.engine.journal.commit()
        finally:
            self._entry.release()

    def post(self, task: Callable[[], None]) -> None:
        """From any thread: run a task in a turn that has the script lock."""
        self._tasks.append(task)
        self.wake()

    def wake(self) -> None:
        if self._wakes.empty():
            self._wakes.put(None)

    def catch_up(self, with_tasks: bool) -> None:
        """In a turn that has the script lock. A command sees the outcome of those before it."""
        if self._frees:
            _run_some(self._frees, lambda remains: remains.free())
        if with_tasks and self._tasks and not self.is_held():
            _run_some(self._tasks, lambda task: task())

    def _stop(self) -> None:
        self._is_serving = False

    def _serve_for_ever(self) -> None:
        clock = self.engine.clock
        while True:
            pause = 0 if self._tasks else self.timers.soonest - clock.monotonic()
            if pause <= 0 and self.is_held():
                pause = _RETRY_SECONDS
            if pause > 0 and not self._frees:
                with suppress(Empty):
                    self._wakes.get(timeout=min(pause, TICK_SECONDS))
                continue
            self.lock()
            try:
                self.catch_up(with_tasks=True)
                if not self.is_held() and (due := self.timers.take_due(clock.monotonic())):
                    run_guarded(due)
            finally:
                self.unlock()


def _run_some(waiting: deque[T], run: Callable[[T], None]) -> None:
    for _ in range(_BATCH):
        if not waiting:
            break
        with turns.turn(current_dispatcher()):
            run_guarded(partial(run, waiting.popleft()))


def current_dispatcher() -> Dispatcher | None:
    turn = turns.current()
    return None if turn is None else turn.dispatcher


HOST: Final = Host()
