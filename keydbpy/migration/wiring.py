"""Connects `MIGRATE` to a server."""

import ssl
from collections.abc import Callable
from functools import partial

from keydbpy.config.settings.cluster import CLUSTER_ENABLED, TLS_CLUSTER
from keydbpy.connections.tls import client_context
from keydbpy.engine.call import Call
from keydbpy.migration.channels import Channels
from keydbpy.migration.migrations import Migrations
from keydbpy.persistence.persistence import Persistence
from keydbpy.runtime.node import Node


def install(node: Node, persistence: Persistence) -> Migrations:
    worker, config = node.workers[0], node.config

    def schedule(needs: int, work: Callable[[Call], None]) -> None:
        worker.post(partial(worker.run_unit, needs, work))

    def encryption() -> ssl.SSLContext | None:
        return client_context(config) if config[CLUSTER_ENABLED] and config[TLS_CLUSTER] else None

    channels = Channels(node.engine.clock, encryption)
    migrations = Migrations(node.engine, channels, persistence.aof.store.sync, schedule)
    node.engine.wiring.supply(migrations)
    node.on_tick.append(channels.close_unused)
    node.info.add("stats", lambda: {"migrate_cached_sockets": channels.count()})
    return migrations
