"""What a feature's `install` function wires itself to."""

from collections.abc import Awaitable, Callable

import trio

from keydbpy.engine.engine import Engine
from keydbpy.log import log
from keydbpy.runtime.info import Info
from keydbpy.runtime.worker import Worker

TICK_SECONDS = 0.1


class Node:
    """A server's workers and its control thread, which is the main thread's trio loop.

    The control thread accepts connections, so it never waits for a lock or a disk: a script
    that runs for ever must not keep out the client that would kill it.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.config = engine.config
        self.workers = [Worker(engine, index) for index in range(engine.workers)]
        self.info = Info()
        # Awaited in order once the listeners and workers run. A ConfigError stops the start.
        self.on_start: list[Callable[[], Awaitable[None]]] = []
        # Called on the control thread, ten times a second.
        self.on_tick: list[Callable[[], None]] = []
        # Asked in order, on a helper thread, with the words of SHUTDOWN (none for a signal).
        # Raising CommandError keeps the server up.
        self.before_shutdown: list[Callable[[set[bytes]], None]] = []
        # Called in reverse order as the process ends, after the workers were told to stop.
        self.on_stop: list[Callable[[], None]] = []
        # Set by one of those, for a process that must not end as if all were well.
        self.failure: str | None = None
        self.stop_requested = trio.Event()
        self._nursery: trio.Nursery | None = None
        self._token: trio.lowlevel.TrioToken | None = None
        self._early_tasks: list[Callable[[], Awaitable[None]]] = []
        engine.wiring.supply(self.info)

    def attach(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._token = trio.lowlevel.current_trio_token()
        for task in self._early_tasks:
            self.spawn(task)
        self._early_tasks.clear()

    def spawn(self, task: Callable[[], Awaitable[None]]) -> None:
        """From any thread: run a task on the control thread. Its failure is only logged."""
        if self._nursery is None:
            self._early_tasks.append(task)
        else:
            nursery = self._nursery
            self.soon(lambda: nursery.start_soon(_guarded, task))

    def soon(self, task: Callable[[], object]) -> None:
        """From any thread: call a function on the control thread, unless that has ended."""
        assert self._token is not None
        try:
            self._token.run_sync_soon(_call_guarded, task)
        except trio.RunFinishedError:
            pass

    async def tick_for_ever(self) -> None:
        while True:
            await trio.sleep(TICK_SECONDS)
            for task in self.on_tick:
                _call_guarded(task)


async def _guarded(task: Callable[[], Awaitable[None]]) -> None:
    try:
        await task()
    except Exception:
        log.exception("a background task failed")


def _call_guarded(task: Callable[[], object]) -> None:
    try:
        task()
    except Exception:
        log.exception("a background task failed")
