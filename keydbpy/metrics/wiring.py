"""Opens the metrics port, if one is set."""

import socket
from collections.abc import Callable
from functools import partial
from ipaddress import ip_address

import trio

from keydbpy.acl.users import Users
from keydbpy.config.settings.metrics import METRICS_JOBS, METRICS_PORT
from keydbpy.config.settings.network import BIND, TCP_BACKLOG
from keydbpy.config.settings.security import PROTECTED_MODE
from keydbpy.connections.sockets import listen_on_port
from keydbpy.cron.scheduler import Scheduler
from keydbpy.metrics.endpoint import Endpoint
from keydbpy.runtime.node import Node

_ACCEPT_RETRY_SECONDS = 0.1


def install(node: Node, users: Users, scheduler: Scheduler) -> None:
    config = node.config
    if config[METRICS_PORT]:
        scheduler.registry.most_measured = config[METRICS_JOBS]
        endpoint = Endpoint(_renderer(node, scheduler))
        for listener in listen_on_port(config[BIND], config[METRICS_PORT], config[TCP_BACKLOG]):
            node.spawn(partial(_accept_for_ever, node, users, endpoint, listener))


def _renderer(node: Node, scheduler: Scheduler) -> Callable[[], bytes]:
    # Imported here, so that a server without metrics does not load the library.
    from prometheus_client import CollectorRegistry, generate_latest

    from keydbpy.metrics.collector import InfoCollector
    from keydbpy.metrics.jobs import JobCollector

    registry = CollectorRegistry()
    registry.register(InfoCollector(node.info))
    registry.register(JobCollector(node.engine, scheduler))
    return partial(generate_latest, registry)


async def _accept_for_ever(
    node: Node, users: Users, endpoint: Endpoint, listener: socket.socket
) -> None:
    listening = trio.socket.from_stdlib_socket(listener)
    while True:
        try:
            sock, address = await listening.accept()
        except OSError:
            await trio.sleep(_ACCEPT_RETRY_SECONDS)
            continue
        allowed = ip_address(address[0]).is_loopback or not _is_protected(node, users)
        node.spawn(partial(endpoint.serve, trio.SocketStream(sock), allowed))


def _is_protected(node: Node, users: Users) -> bool:
    return node.config[PROTECTED_MODE] and users.default.rights.no_password
