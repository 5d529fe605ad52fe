"""Connects pub/sub to a server."""

from keydbpy.config.settings.observation import NOTIFY_KEYSPACE_EVENTS
from keydbpy.pubsub.broker import CHANNEL, PATTERN, SHARD, Broker
from keydbpy.pubsub.notifications import Notifications
from keydbpy.runtime.node import Node


def install(node: Node) -> Broker:
    hooks = node.engine.hooks
    broker = Broker()
    node.engine.wiring.supply(broker)
    hooks.client_reset.listen(broker.forget)
    hooks.client_closed.listen(broker.forget)
    node.config.watch(NOTIFY_KEYSPACE_EVENTS, Notifications(hooks, broker).choose)
    node.info.add(
        "stats",
        lambda: {
            "pubsub_channels": broker.name_count(CHANNEL),
            "pubsub_patterns": broker.name_count(PATTERN),
            "pubsubshard_channels": broker.name_count(SHARD),
        },
    )
    return broker
