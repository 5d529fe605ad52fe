"""Listens, accepts, and deals connections out to the workers."""

import errno
import itertools
import os
import socket
from functools import partial

import trio

from keydbpy.config.config import ConfigError
from keydbpy.config.settings.network import BIND, PORT
from keydbpy.connections.connection import Connection
from keydbpy.connections.limits import Limits
from keydbpy.connections.transport import Transport
from keydbpy.log import log
from keydbpy.runtime.node import Node

BACKLOG = 511
_UNAVAILABLE = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT)
_ACCEPT_RETRY_SECONDS = 0.1


class Acceptor:
    def __init__(self, node: Node) -> None:
        self.accepted = 0
        self._engine = node.engine
        self._limits = Limits(node.config)
        self._workers = itertools.cycle(node.workers)

    async def accept_for_ever(self, listener: socket.socket) -> None:
        while True:
            await trio.lowlevel.wait_readable(listener)
            try:
                for _ in range(BACKLOG):
                    self._adopt(listener.accept()[0])
            except BlockingIOError:
                continue
            except OSError as error:
                log.warning("Accepting a connection: %s", error.strerror)
                await trio.sleep(_ACCEPT_RETRY_SECONDS)

    def _adopt(self, sock: socket.socket) -> None:
        client = self._engine.new_client()
        try:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.address = _spell(sock.getpeername())
            client.local_address = _spell(sock.getsockname())
        except OSError:
            sock.close()
            return
        client.fd = sock.fileno()
        self.accepted += 1
        worker = next(self._workers)
        connection = Connection(worker, Transport(sock), client, self._limits)
        self._engine.register(client)
        worker.post(connection.open)


def install(node: Node) -> None:
    acceptor = Acceptor(node)
    port = node.config[PORT]
    if not port:
        raise ConfigError("there is nothing to listen on: the port is 0")
    for address in node.config[BIND].split():
        listener = _listen(address, port)
        if listener is not None:
            node.spawn(partial(acceptor.accept_for_ever, listener))
    node.info.add("stats", lambda: {"total_connections_received": acceptor.accepted})


def _listen(address: str, port: int) -> socket.socket | None:
    host = address.removeprefix("-")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    host = {"*": "0.0.0.0", "::*": "::"}.get(host, host)
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        if address.startswith("-") and error.errno in _UNAVAILABLE:
            return None
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise ConfigError(f"cannot listen on {host} port {port}: {reason}") from None
    listener.setblocking(False)
    return listener


def _spell(address: tuple[str, int]) -> str:
    host, port = address[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
