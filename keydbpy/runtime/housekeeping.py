"""Starts expiry sweeps. One timer looks at all shards, so an idle worker never wakes."""

from keydbpy.config.settings.general import ACTIVE_EXPIRE
from keydbpy.engine.expiry import has_work
from keydbpy.runtime.node import Node


def install(node: Node) -> None:
    engine = node.engine

    def start_sweeps() -> None:
        if engine.expiry_holds or not node.config[ACTIVE_EXPIRE]:
            return
        now = engine.clock.now_ms()
        for worker in node.workers:
            if not worker.sweeping and has_work(engine.keyspace.shards[worker.index], now):
                worker.sweeping = True
                worker.post(worker.sweep)

    node.on_tick.append(start_sweeps)
