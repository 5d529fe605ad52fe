"""Gives replication its two threads and the real network."""

import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from random import SystemRandom
from threading import Thread

from keydbpy.config.config import Config
from keydbpy.config.settings.network import CLIENT_OUTPUT_BUFFER_LIMIT, PORT
from keydbpy.config.settings.replication import Address
from keydbpy.config.settings.tls import TLS_PORT, TLS_REPLICATION
from keydbpy.connections.tls import client_context
from keydbpy.cron.ledger import Ledger
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.log import log
from keydbpy.observe.pause import Pauses
from keydbpy.persistence.persistence import Persistence
from keydbpy.replication import report, sockets
from keydbpy.replication.network import LinkError, Wire
from keydbpy.replication.replication import Replication
from keydbpy.runtime.node import Node
from shards.locks import EVERYTHING

_CATCH_UP_SECONDS = 10.0
_JOIN_SECONDS = 1.0
# Without the GIL, values that the link once loaded are freed only when its thread next runs.
_TIDYING_SECONDS = 1.0


def install(node: Node, persistence: Persistence, pauses: Pauses, ledger: Ledger) -> Replication:
    engine, config = node.engine, node.config
    sender = _SnapshotSender(engine)
    wakes: SimpleQueue[None] = SimpleQueue()
    replication = Replication(
        engine,
        persistence,
        pauses,
        ledger,
        _SystemNetwork(config),
        sender.tasks.put,
        SystemRandom(),
        lambda: config[CLIENT_OUTPUT_BUFFER_LIMIT]["replica"].hard,
        lambda: wakes.put(None),
    )
    engine.wiring.supply(replication)
    link = _LinkThread(replication, wakes)

    async def start() -> None:
        sender.start()
        link.start()

    node.on_start.append(start)
    node.on_tick.append(_Ticker(node, replication).tick)
    node.before_shutdown.append(lambda words: _let_replicas_catch_up(replication, words))
    node.on_stop.append(link.stop)
    node.info.add("replication", lambda: report.replication_fields(replication))
    node.info.add("stats", lambda: report.sync_counts(replication))
    node.info.add("stats", replication.feed.traffic.fields)
    node.on_tick.append(replication.feed.traffic.sample)
    node.info.resetters.append(replication.feed.traffic.reset)
    node.info.resetters.append(replication.downstream.reset_counts)
    node.info.resetters.append(replication.script_failures.reset)
    return replication


class _SystemNetwork:
    def __init__(self, config: Config) -> None:
        self._config = config

    def connect(self, address: Address, check: Callable[[], None]) -> Wire:
        try:
            tls = client_context(self._config) if self._config[TLS_REPLICATION] else None
        except ValueError as error:
            raise LinkError(str(error)) from None
        return sockets.connect(address, tls, check)

    def listening_port(self) -> int:
        config = self._config
        return (config[TLS_REPLICATION] and config[TLS_PORT]) or config[PORT]


class _SnapshotSender(Thread):
    def __init__(self, engine: Engine) -> None:
        super().__init__(name="full-sync", daemon=True)
        # Two entries at most for each replica.
        self.tasks: SimpleQueue[Callable[[Dispatcher], None]] = SimpleQueue()
        self._dispatcher = Dispatcher(engine)

    def run(self) -> None:
        while True:
            self.tasks.get()(self._dispatcher)


class _LinkThread(Thread):
    def __init__(self, replication: Replication, wakes: SimpleQueue[None]) -> None:
        super().__init__(name="primary-link", daemon=True)
        self._replication = replication
        self._dispatcher = Dispatcher(replication.engine)
        self._wakes = wakes
        self._stopping = False

    def run(self) -> None:
        while not self._stopping:
            if not self._replication.serve_link(self._dispatcher):
                self._rest()

    def stop(self) -> None:
        self._stopping = True
        upstream = self._replication.role.upstream
        if upstream is not None:
            upstream.cancel()
        self._wakes.put(None)
        if self.is_alive():
            self.join(_JOIN_SECONDS)

    def _rest(self) -> None:
        is_primary = self._replication.role.upstream is None
        try:
            self._wakes.get(timeout=_TIDYING_SECONDS if is_primary else sockets.MOMENT_SECONDS)
        except Empty:
            pass


class _Ticker:
    """Hands the periodic work to a worker, because it ends in a commit, which may wait."""

    def __init__(self, node: Node, replication: Replication) -> None:
        self._worker = node.workers[-1]
        self._replication = replication
        self._posted = self._tending = False

    def tick(self) -> None:
        if not self._posted and not self._replication.is_idle():
            self._posted = True
            self._worker.post(self._on_worker)

    def _on_worker(self) -> None:
        self._posted = False
        if self._replication.tick() and not self._tending:
            self._tending = True
            self._worker.run_unit(EVERYTHING, self._tend)

    def _tend(self, call: Call) -> None:
        self._tending = False
        self._replication.tend(call)


def _let_replicas_catch_up(replication: Replication, words: set[bytes]) -> None:
    replication.quiet = True
    offset = replication.engine.journal.stream_offset()
    deadline = time.monotonic() + (0 if b"NOW" in words else _CATCH_UP_SECONDS)
    while behind := replication.feed.behind(offset):
        if time.monotonic() >= deadline:
            log.warning("Stopping with %d replica(s) behind", behind)
            return
        time.sleep(sockets.MOMENT_SECONDS)
