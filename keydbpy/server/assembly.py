"""Puts a server together. This is the only place that knows all the parts."""

from typing import NamedTuple

from keydbpy import commands
from keydbpy.acl import wiring as acl
from keydbpy.acl.users import Users
from keydbpy.cluster.cluster import Cluster
from keydbpy.config.config import Config
from keydbpy.connections import listeners
from keydbpy.cron import wiring as cron
from keydbpy.cron.scheduler import Scheduler
from keydbpy.engine.engine import Engine
from keydbpy.members import wiring as members
from keydbpy.memory import wiring as memory
from keydbpy.metrics import wiring as metrics
from keydbpy.migration import wiring as migration
from keydbpy.observe import wiring as observe
from keydbpy.persistence import wiring as persistence
from keydbpy.persistence.persistence import Persistence
from keydbpy.pubsub import wiring as pubsub
from keydbpy.pubsub.broker import Broker
from keydbpy.replication import wiring as replication
from keydbpy.runtime import housekeeping
from keydbpy.runtime.node import Node
from keydbpy.runtime.shutdown import Shutdown
from keydbpy.scripting import wiring as scripting
from keydbpy.scripting.service import Scripting
from keydbpy.slots import wiring as slots
from shards.clock import Clock


class Core(NamedTuple):
    """A server without a listener, a file or a thread of its own."""

    node: Node
    observers: observe.Observers
    users: Users
    scripting: Scripting
    scheduler: Scheduler
    cluster: Cluster
    broker: Broker


def assemble_core(config: Config, clock: Clock) -> Core:
    commands.declare_all()
    if config.module_lines:
        # Imported here, so that a server with no module does not load their host.
        from keydbpy.modules import wiring as modules

        modules.prepare(config)
    node = Node(Engine(config, clock))
    housekeeping.install(node)
    members.install(node)
    broker = pubsub.install(node)
    observers = observe.install(node)
    if config.module_lines:
        modules.install(node)
    users = acl.install(node, observers.describer.line)
    if config.module_lines:
        modules.start(node, users)
    memory.install(node)
    scripts = scripting.install(node)
    scheduler = cron.install(node, scripts, users, broker)
    cluster = Cluster(config)
    node.engine.wiring.supply(cluster)
    return Core(node, observers, users, scripts, scheduler, cluster, broker)


def add_persistence(core: Core) -> Persistence:
    return persistence.install(core.node, core.scripting.libraries)


def assemble(config: Config) -> tuple[Node, Shutdown]:
    core = assemble_core(config, Clock())
    node, shutdown = core.node, Shutdown(core.node)
    node.engine.wiring.supply(shutdown)
    listeners.install(node, core.observers.monitors)
    files = add_persistence(core)
    migrations = migration.install(node, files)
    copies = replication.install(node, files, core.observers.pauses, core.scheduler.ledger)
    slots.install(
        node, core.cluster, core.scheduler.registry, core.broker, files, migrations, copies
    )
    if core.cluster.enabled:
        # Imported here, so that a server on its own does not load the bus.
        from keydbpy.cluster import wiring as cluster

        cluster.install(node, core.cluster, copies, core.observers.pauses, core.users)
    metrics.install(node, core.users, core.scheduler)
    node.engine.wiring.check()
    return node, shutdown
