"""Connects `MIGRATE` to a server."""

from collections.abc import Callable
from functools import partial

from keydbpy.engine.call import Call
from keydbpy.migration.migrations import Migrations
from keydbpy.persistence.persistence import Persistence
from keydbpy.runtime.node import Node


def install(node: Node, persistence: Persistence) -> None:
    worker = node.workers[0]

    def schedule(needs: int, work: Callable[[Call], None]) -> None:
        worker.post(partial(worker.run_unit, needs, work))

    migrations = Migrations(node.engine, persistence.aof.store.sync, schedule)
    node.engine.wiring.supply(migrations)
    node.on_tick.append(migrations.channels.close_unused)
    node.info.add("stats", lambda: {"migrate_cached_sockets": migrations.channels.count()})
