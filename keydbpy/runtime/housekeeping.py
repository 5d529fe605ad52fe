"""Starts sweeps. One timer looks at all shards, so an idle worker never wakes."""

from keydbpy.engine.expiry import has_work, may_expire
from keydbpy.runtime.node import Node


def install(node: Node) -> None:
    engine = node.engine

    def start_sweeps() -> None:
        now = engine.clock.now_ms() if may_expire(engine) else 0
        for worker in node.workers:
            if not worker.sweeping and has_work(engine.keyspace.shards[worker.index], now):
                worker.sweeping = True
                worker.post(worker.sweep)

    node.on_tick.append(start_sweeps)
