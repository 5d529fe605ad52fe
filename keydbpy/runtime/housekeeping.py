"""Starts sweeps. One timer looks at all stripes, so an idle worker never wakes."""

from collections import deque
from functools import partial

from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.expiry import Sweeper, has_work, may_expire
from keydbpy.runtime.node import Node
from keydbpy.runtime.worker import Worker
from shards.routing import owner_of


class Housekeeper:
    """Sweeps one worker's stripes in turn, one slice in each turn of the worker."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        # Holds each sweeper once at most.
        self._waiting: deque[Sweeper] = deque()

    def add(self, sweeper: Sweeper) -> None:
        self._waiting.append(sweeper)
        if len(self._waiting) == 1:
            self._worker.post(self._go_on)

    def _go_on(self) -> None:
        sweeper = self._waiting.popleft()
        if self._waiting:
            self._worker.post(self._go_on)
        self._worker.with_stripe(sweeper.stripe.index, partial(self._slice, sweeper))

    def _slice(self, sweeper: Sweeper, dispatcher: Dispatcher) -> None:
        more = False
        try:
            more = sweeper.sweep(dispatcher)
        finally:
            sweeper.wanted = more
        if more:
            self.add(sweeper)


def install(node: Node) -> None:
    engine = node.engine
    sweepers = [Sweeper(stripe) for stripe in engine.keyspace.stripes]
    keepers = [Housekeeper(worker) for worker in node.workers]

    def start_sweeps() -> None:
        now = engine.clock.now_ms() if may_expire(engine) else 0
        for sweeper in sweepers:
            if not sweeper.wanted and has_work(sweeper.stripe, now):
                sweeper.wanted = True
                owner = owner_of(sweeper.stripe.index, engine.workers)
                node.workers[owner].post(partial(keepers[owner].add, sweeper))

    node.on_tick.append(start_sweeps)
