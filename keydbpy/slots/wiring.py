"""Gives a cluster node's slots their thread."""

from threading import Event, Thread

from keydbpy.cluster.cluster import Cluster
from keydbpy.cron.registry import Registry
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.log import log
from keydbpy.migration.migrations import Migrations
from keydbpy.persistence.persistence import Persistence
from keydbpy.pubsub.broker import Broker
from keydbpy.replication.replication import Replication
from keydbpy.runtime.node import TICK_SECONDS, Node
from keydbpy.slots.slots import Slots


def install(
    node: Node,
    cluster: Cluster,
    registry: Registry,
    broker: Broker,
    persistence: Persistence,
    migrations: Migrations,
    replication: Replication,
) -> None:
    engine = node.engine
    if not cluster.enabled:
        engine.wiring.supply(Slots(None))
        return
    from keydbpy.slots.keeper import Keeper

    work, dispatcher = Event(), Dispatcher(engine)
    sync = persistence.aof.store.sync
    keeper = Keeper(engine, cluster, registry, broker, migrations, replication, sync, work.set)
    engine.wiring.supply(Slots(keeper))

    def keep() -> None:
        while True:
            work.wait(TICK_SECONDS)
            work.clear()
            try:
                keeper.step(dispatcher)
            except Exception:
                log.exception("tending the hash slots failed")

    async def start() -> None:
        Thread(target=keep, name="slots", daemon=True).start()

    node.on_start.append(start)
