"""Makes a server a node of a cluster. No other server imports this module, or the bus."""

import fcntl
import os
import socket
from collections.abc import Callable
from functools import partial
from ipaddress import ip_address
from random import Random

import trio

from keydbpy.acl.users import Users
from keydbpy.cluster.announcements import bus_port
from keydbpy.cluster.bus_thread import BusThread
from keydbpy.cluster.cluster import Cluster
from keydbpy.cluster.local_node import LocalNode
from keydbpy.cluster.pulse import Pulse
from keydbpy.cluster.vigil import Vigil
from keydbpy.config.config import Config
from keydbpy.config.files import ConfigError
from keydbpy.config.setting import MAX_PORT
from keydbpy.config.settings.cluster import BUS_PORT_OFFSET, CLUSTER_CONFIG_FILE, TLS_CLUSTER
from keydbpy.config.settings.network import BIND, PORT, TCP_BACKLOG
from keydbpy.config.settings.replication import REPLICAOF
from keydbpy.config.settings.security import PROTECTED_MODE
from keydbpy.config.settings.tls import TLS_PORT, TLS_REPLICATION
from keydbpy.connections.sockets import listen_on_port
from keydbpy.engine.call import Call
from keydbpy.observe.pause import Pauses
from keydbpy.persistence.disk import SystemDisk
from keydbpy.replication.replication import Replication
from keydbpy.runtime.node import Node
from shards.locks import EVERYTHING


def install(
    node: Node, cluster: Cluster, replication: Replication, pauses: Pauses, users: Users
) -> None:
    config, worker = node.config, node.workers[0]
    if config[REPLICAOF] is not None:
        raise ConfigError("replicaof is not allowed in cluster mode: use CLUSTER REPLICATE")

    def schedule(work: Callable[[Call], None]) -> None:
        worker.post(partial(worker.run_unit, EVERYTHING, work))

    def admits(ip: str) -> bool:
        is_protected = config[PROTECTED_MODE] and users.default.rights.no_password
        return not is_protected or ip_address(ip).is_loopback

    thread = BusThread(node.engine.clock, config, admits)
    listeners = _listen(config)
    _lock(config[CLUSTER_CONFIG_FILE])
    _follow_tls_settings(config, thread)
    local = LocalNode(cluster, replication, pauses, SystemDisk(), thread, Random(), schedule)
    cluster.local = local
    vigil = Vigil(cluster, pauses, node.engine.clock, config)
    settings = {one for name, one in config.settings.items() if name.startswith("cluster-")}
    config.watch_together([*settings, TLS_REPLICATION], local.note_settings)

    async def start() -> None:
        started = trio.Event()

        def begin(call: Call) -> None:
            try:
                local.start(call)
            finally:
                node.soon(started.set)

        schedule(begin)
        await started.wait()
        thread.start(local, listeners, Pulse([*node.workers]), vigil)

    node.on_start.append(start)
    node.on_tick.append(vigil.watch)
    node.on_stop.append(thread.stop)
    _add_info(node, local)


def _listen(config: Config) -> list[socket.socket]:
    port = bus_port(config)
    if not config[TLS_PORT if config[TLS_CLUSTER] else PORT]:
        raise ConfigError("a node of a cluster needs port, or else tls-port and tls-cluster")
    if port > MAX_PORT:
        most = MAX_PORT - BUS_PORT_OFFSET
        raise ConfigError(f"the cluster bus needs a port of at most {most}, or else cluster-port")
    try:
        return listen_on_port(config[BIND], port, config[TCP_BACKLOG])
    except ConfigError as error:
        raise ConfigError(f"the cluster bus {error}") from None


def _lock(path: str) -> None:
    """Until the process ends. The file itself is replaced, so its lock would not last."""
    try:
        lock = os.open(f"{path}.lock", os.O_RDWR | os.O_CREAT, 0o644)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ConfigError(f"another node is using the cluster-config-file {path!r}") from None
    except OSError as error:
        raise ConfigError(
            f"cannot lock the cluster-config-file {path!r}: {error.strerror}"
        ) from None


def _follow_tls_settings(config: Config, thread: BusThread) -> None:
    settings = [setting for name, setting in config.settings.items() if name.startswith("tls-")]
    try:
        config.watch_together(settings, thread.load_certificates)
    except ValueError as error:
        raise ConfigError(str(error)) from None


def _add_info(node: Node, local: LocalNode) -> None:
    # These figures are read without the bus's mutex, so that INFO never waits for a disk.
    with local.driving() as bus:
        links = bus.links

    def reset() -> None:
        with local.driving():
            links.sent.clear()
            links.received.clear()
            links.overflows = 0

    node.info.add("server", lambda: {"redis_mode": "cluster"})
    node.info.add("cluster", lambda: {"cluster_enabled": 1})
    node.info.add("clients", lambda: {"cluster_connections": len(links.by_wire)})
    node.info.add("memory", lambda: {"mem_cluster_links": links.memory()})
    node.info.resetters.append(reset)
