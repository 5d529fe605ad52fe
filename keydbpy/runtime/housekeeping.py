"""Starts sweeps, and serves deferred waiters. One timer does, so an idle worker never wakes."""

from collections import deque
from functools import partial
from time import thread_time

from keydbpy.engine.call import Call
from keydbpy.engine.expiry import Sweeper, has_work, may_expire
from keydbpy.runtime.node import Node
from keydbpy.runtime.worker import Worker
from shards.routing import lock_of, owner_of


class Housekeeper:
    """Sweeps one worker's stripes in turn, one slice in each turn of the worker."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        # Holds each sweeper once at most.
        self._waiting: deque[Sweeper] = deque()
        self.cpu_seconds = 0.0
        # Slices that ended with work left.
        self.cut_short = 0

    def add(self, sweeper: Sweeper) -> None:
        self._waiting.append(sweeper)
        if len(self._waiting) == 1:
            self._worker.post(self._go_on)

    def _go_on(self) -> None:
        sweeper = self._waiting.popleft()
        if self._waiting:
            self._worker.post(self._go_on)
        self._worker.run_unit(1 << sweeper.stripe.index, partial(self._slice, sweeper))

    def _slice(self, sweeper: Sweeper, call: Call) -> None:
        more, started = False, thread_time()
        try:
            more = sweeper.sweep(call)
        finally:
            sweeper.wanted = more
        self.cpu_seconds += thread_time() - started
        if more:
            self.cut_short += 1
            self.add(sweeper)


def install(node: Node) -> None:
    engine = node.engine
    sweepers = [Sweeper(stripe) for stripe in engine.keyspace.stripes]
    keepers = [Housekeeper(worker) for worker in node.workers]

    def start_sweeps() -> None:
        now = engine.clock.now_ms() if may_expire(engine.config, engine.status) else 0
        for sweeper in sweepers:
            if not sweeper.wanted and has_work(sweeper.stripe, now):
                sweeper.wanted = True
                owner = owner_of(sweeper.stripe.index, engine.workers)
                node.workers[owner].post(partial(keepers[owner].add, sweeper))

    def serve_deferred() -> None:
        worker = node.workers[0]
        for db, key in engine.blocking.take_deferred():
            needs = lock_of(key) | engine.blocking.needs_of([key]) & ~engine.locks.slow
            worker.post(partial(worker.run_unit, needs, partial(_note_ready, db, key)))

    def counters() -> dict[str, int]:
        return {
            "expired_time_cap_reached_count": sum([keeper.cut_short for keeper in keepers]),
            "expire_cycle_cpu_milliseconds": int(sum([k.cpu_seconds for k in keepers]) * 1000),
        }

    def reset_counters() -> None:
        for keeper in keepers:
            keeper.cpu_seconds, keeper.cut_short = 0.0, 0

    node.info.add("stats", counters)
    node.info.resetters.append(reset_counters)
    node.on_tick.extend([start_sweeps, serve_deferred])


def _note_ready(db: int, key: bytes, call: Call) -> None:
    call.unit.note_ready(db, key)
