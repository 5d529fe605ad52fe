"""Gives persistence its two threads, and its places in the server's start and end."""

import threading

import trio

from keydbpy.config.files import ConfigError
from keydbpy.log import log
from keydbpy.persistence import report
from keydbpy.persistence.disk import SystemDisk
from keydbpy.persistence.loading import LoadError
from keydbpy.persistence.persistence import Persistence
from keydbpy.persistence.shutdown import LastSave
from keydbpy.runtime.node import TICK_SECONDS, Node
from keydbpy.scripting.libraries import Libraries

_PROGRESS_SECONDS = 1.0
_JOIN_SECONDS = 1.0
# How often an idle server looks whether a snapshot or a rewrite is due. A request does not wait.
_REST_SECONDS = 0.5


def install(node: Node, libraries: Libraries) -> Persistence:
    work = threading.Event()
    persistence = Persistence(node.engine, SystemDisk(), libraries, work.set)
    threads = _Threads(persistence, work)
    node.engine.wiring.supply(persistence)
    node.info.add("persistence", lambda: report.fields(persistence))
    node.info.resetters.append(lambda: report.reset(persistence))

    async def start() -> None:
        await _load(node, persistence)
        if persistence.loaded:
            threads.start()

    def stop() -> None:
        threads.stop()
        if not persistence.close():
            node.failure = "the AOF could not be flushed to disk, so its last writes may be lost"

    node.on_start.append(start)
    node.before_shutdown.append(LastSave(persistence).prepare)
    node.on_stop.append(stop)
    return persistence


async def _load(node: Node, persistence: Persistence) -> None:
    """Ends early if the server is told to stop."""

    async def watch(scope: trio.CancelScope) -> None:
        loader = persistence.loader
        while not node.stop_requested.is_set():
            with trio.move_on_after(_PROGRESS_SECONDS) as pause:
                await node.stop_requested.wait()
            if pause.cancelled_caught:
                persistence.announce_loading()
                log.info("Loading: %d of %d bytes", loader.loaded_bytes(), loader.total_bytes)
        scope.cancel()

    failure = None
    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch, nursery.cancel_scope)
        try:
            await trio.to_thread.run_sync(persistence.load, abandon_on_cancel=True)
        except LoadError as error:
            failure = str(error)
        nursery.cancel_scope.cancel()
    if failure is not None:
        raise ConfigError(failure)


class _Threads:
    """Syncing has a thread to itself, so that it never waits for a snapshot or a script."""

    def __init__(self, persistence: Persistence, work: threading.Event) -> None:
        self._persistence = persistence
        self._stopping = threading.Event()
        self._work = work
        self._saving = threading.Thread(target=self._save, name="save", daemon=True)
        self._syncing = threading.Thread(target=self._sync, name="fsync", daemon=True)

    def start(self) -> None:
        self._saving.start()
        self._syncing.start()

    def stop(self) -> None:
        self._stopping.set()
        self._work.set()
        if self._saving.is_alive():
            self._saving.join(_JOIN_SECONDS)

    def _save(self) -> None:
        while not self._stopping.is_set():
            self._work.clear()
            try:
                more = self._persistence.step()
            except Exception:
                log.exception("a snapshot or a rewrite failed")
                self._persistence.cancel("an internal error; see the server's log")
                more = False
            if not more:
                self._work.wait(_REST_SECONDS)
        self._persistence.cancel("the server is shutting down")

    def _sync(self) -> None:
        while not self._stopping.wait(TICK_SECONDS):
            try:
                self._persistence.flush_step()
            except Exception:
                log.exception("syncing the AOF failed")
