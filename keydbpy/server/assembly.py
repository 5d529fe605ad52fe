"""Puts a server together. This is the only place that knows all the parts."""

from keydbpy import commands
from keydbpy.acl import wiring as acl
from keydbpy.config.config import Config
from keydbpy.connections import listeners
from keydbpy.cron import wiring as cron
from keydbpy.engine.engine import Engine
from keydbpy.members import wiring as members
from keydbpy.memory import wiring as memory
from keydbpy.metrics import wiring as metrics
from keydbpy.observe import wiring as observe
from keydbpy.persistence import wiring as persistence
from keydbpy.pubsub import wiring as pubsub
from keydbpy.replication import wiring as replication
from keydbpy.runtime import housekeeping
from keydbpy.runtime.node import Node
from keydbpy.runtime.shutdown import Shutdown
from keydbpy.scripting import wiring as scripting
from shards.clock import Clock

# Each may use the services of those before it.
FEATURES = (
    acl,
    members,
    pubsub,
    observe,
    memory,
    scripting,
    cron,
    persistence,
    replication,
    metrics,
)


def assemble_engine(config: Config) -> Node:
    """The engine and its workers alone, with no listener, file or feature."""
    commands.declare_all()
    return Node(Engine(config, Clock()))


def assemble(config: Config) -> Node:
    node = assemble_engine(config)
    node.engine.provide(Shutdown(node))
    listeners.install(node)
    housekeeping.install(node)
    for feature in FEATURES:
        feature.install(node)
    return node
