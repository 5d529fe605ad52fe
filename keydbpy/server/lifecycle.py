"""Starts the threads, waits for the end, and stops them."""

import os
import signal
from collections.abc import AsyncIterator

import trio

from keydbpy import __version__
from keydbpy.config.files import ConfigError
from keydbpy.config.settings.general import gil_enabled
from keydbpy.log import log
from keydbpy.runtime.node import Node
from keydbpy.runtime.shutdown import Shutdown
from keydbpy.server import interpreter
from keydbpy.server.immortality import make_shared_objects_immortal
from shards.threads import start_thread

# A worker that is inside an endless script is left behind; the journal holds whole units only.
_JOIN_SECONDS = 1.0


async def serve(node: Node, shutdown: Shutdown) -> None:
    interpreter.tune()
    make_shared_objects_immortal(node.engine.keyspace)
    mode = "with the GIL, so more would be slower" if gil_enabled() else "without the GIL"
    log.info("keydbpy %s: %d worker thread(s), %s", __version__, len(node.workers), mode)
    # Harnesses that were written for Redis wait for these words.
    log.info("Running with PID: %d. Server initialized", os.getpid())
    # As in Redis: log rotation and a closed terminal send it, and it would end us without a save.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    failure: ConfigError | None = None
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with trio.open_nursery() as nursery:
            node.attach(nursery)
            threads = [start_thread(worker, f"worker-{worker.index}") for worker in node.workers]
            nursery.start_soon(_obey_signals, shutdown, signals)
            try:
                for step in node.on_start:
                    if not node.stop_requested.is_set():
                        await step()
            except ConfigError as error:
                failure = error
            else:
                nursery.start_soon(node.tick_for_ever)
                if not node.stop_requested.is_set():
                    log.info("Ready to accept connections")
                await node.stop_requested.wait()
            nursery.cancel_scope.cancel()
        for worker in node.workers:
            worker.stop()
        for thread in threads:
            thread.join(_JOIN_SECONDS)
        for stop in reversed(node.on_stop):
            stop()
    if failure is not None:
        raise failure
    if node.failure is not None:
        log.error("Stopped, but %s", node.failure)
        raise ConfigError(node.failure)
    log.info("Stopped")


async def _obey_signals(shutdown: Shutdown, signals: AsyncIterator[int]) -> None:
    async for number in signals:
        log.info("Received %s, shutting down", signal.Signals(number).name)
        shutdown.request(set(), lambda: None)
