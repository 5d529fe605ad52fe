"""Listens, accepts, and deals connections out to the workers."""

import itertools
import os
import socket
import ssl
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import trio

from keydbpy.config.files import ConfigError
from keydbpy.config.settings import network
from keydbpy.config.settings.tls import TLS_PORT, TLS_REPLICATION
from keydbpy.connections import sockets, tls
from keydbpy.connections.addresses import spell
from keydbpy.connections.connection import Connection
from keydbpy.connections.idling import IdlePatrol
from keydbpy.connections.limits import Limits
from keydbpy.connections.transport import Transport
from keydbpy.engine.client import Client
from keydbpy.log import LEVELS, Throttle, log
from keydbpy.runtime.node import Node

_ACCEPTS_PER_TURN = 256
_ACCEPT_RETRY_SECONDS = 0.1
_FULL = b"-ERR max number of clients reached\r\n"

S = TypeVar("S", bound=socket.socket)


class Acceptor:
    """Used on the control thread."""

    def __init__(self, node: Node, limits: Limits) -> None:
        self._node = node
        self._engine = node.engine
        self._config = node.config
        self._limits = limits
        self._workers = itertools.cycle(node.workers)
        self._tls_context: ssl.SSLContext | None = None
        self._handshakes = 0
        self._accepted = self._rejected = 0
        self._log_lines = Throttle(5, 60.0)

    def counters(self) -> dict[str, int]:
        return {
            "total_connections_received": self._accepted,
            "rejected_connections": self._rejected,
        }

    def reset_counters(self) -> None:
        self._accepted = self._rejected = 0

    def load_certificates(self) -> None:
        """New connections use them. Raises `ValueError`, and then the old ones stay."""
        if self._config[TLS_REPLICATION]:
            tls.client_context(self._config)
        if self._config[TLS_PORT]:
            self._tls_context = tls.server_context(self._config)

    async def accept_for_ever(self, listener: socket.socket, encrypted: bool) -> None:
        while True:
            await trio.lowlevel.wait_readable(listener)
            try:
                for _ in range(_ACCEPTS_PER_TURN):
                    self._admit(listener.accept()[0], encrypted)
            except (BlockingIOError, ConnectionAbortedError):
                continue
            except OSError as error:
                if self._log_lines.allows(self._engine.clock.monotonic()):
                    log.warning("Accepting a connection: %s", error.strerror)
                await trio.sleep(_ACCEPT_RETRY_SECONDS)

    def _admit(self, sock: socket.socket, encrypted: bool) -> None:
        sock.setblocking(False)
        if self._engine.clients.count() + self._handshakes >= self._config[network.MAXCLIENTS]:
            self._rejected += 1
            with sock, suppress(OSError):
                if not encrypted:
                    sock.send(_FULL)
        elif encrypted:
            self._handshakes += 1
            self._node.spawn(partial(self._shake_hands, sock))
        else:
            self._adopt(sock, Transport)

    async def _shake_hands(self, sock: socket.socket) -> None:
        assert self._tls_context is not None
        try:
            sock = self._tls_context.wrap_socket(sock, True, do_handshake_on_connect=False)
            await tls.shake_hands(sock)
        except OSError as error:
            log.log(LEVELS["verbose"], "A TLS handshake failed: %s", str(error))
            sock.close()
        else:
            self._adopt(sock, tls.TlsTransport)
        finally:
            self._handshakes -= 1

    def _adopt(self, sock: S, transport_of: Callable[[S], Transport]) -> None:
        try:
            if sock.family == socket.AF_UNIX:
                address = local_address = spell(os.path.abspath(sock.getsockname()), 0)
            else:
                sockets.tune(sock, self._config[network.TCP_KEEPALIVE])
                address = spell(*sock.getpeername()[:2])
                local_address = spell(*sock.getsockname()[:2])
        except OSError:
            sock.close()
            return
        self._accepted += 1
        worker, clients = next(self._workers), self._engine.clients
        client_id = clients.expect()

        def open_connection() -> None:
            """Without the GIL, only the thread that made an object counts its uses cheaply."""
            client = clients.new(expected_id=client_id)
            client.address, client.local_address, client.fd = address, local_address, sock.fileno()
            client.uses_tls = isinstance(sock, ssl.SSLSocket)
            connection = Connection(worker, transport_of(sock), client, self._limits)
            clients.register(client)
            connection.open()

        worker.post(open_connection)


def install(node: Node, monitors: Container[Client]) -> None:
    limits = Limits(node.config)
    acceptor = Acceptor(node, limits)
    _fit_maxclients(node)
    _follow_tls_settings(node, acceptor)
    listeners = _open_listeners(node)
    if not listeners:
        raise ConfigError("there is nothing to listen on: set port, tls-port or unixsocket")
    for listener, encrypted in listeners:
        node.spawn(partial(acceptor.accept_for_ever, listener, encrypted))
    node.on_tick.append(IdlePatrol(node.engine, monitors).tick)
    node.info.add("stats", lambda: acceptor.counters() | limits.counters())
    node.info.add("server", _described(listeners).copy)
    node.info.add("clients", lambda: {"maxclients": node.config[network.MAXCLIENTS]})
    node.info.resetters += [acceptor.reset_counters, limits.reset_counters]


def _open_listeners(node: Node) -> list[tuple[socket.socket, bool]]:
    """Each with whether it speaks TLS."""
    config = node.config
    backlog = config[network.TCP_BACKLOG]
    listeners = [
        (listener, port is TLS_PORT)
        for port in (network.PORT, TLS_PORT)
        if config[port]
        for listener in sockets.listen_on_port(config[network.BIND], config[port], backlog)
    ]
    if path := config[network.UNIXSOCKET]:
        mode = config[network.UNIXSOCKETPERM]
        listeners.append((sockets.listen_on_path(path, mode, backlog), False))
        node.on_stop.append(partial(Path(path).unlink, missing_ok=True))
    return listeners


def _described(listeners: list[tuple[socket.socket, bool]]) -> dict[str, str]:
    """For `INFO`, with Redis's number for each kind."""
    fields = {}
    for number, kind in enumerate(("tcp", "unix", "tls")):
        names = [
            listener.getsockname()
            for listener, encrypted in listeners
            if kind
            == ("tls" if encrypted else "unix" if listener.family == socket.AF_UNIX else "tcp")
        ]
        if names and kind == "unix":
            fields[f"listener{number}"] = f"name=unix,bind={names[0]}"
        elif names:
            binds = ",".join(f"bind={name[0]}" for name in names)
            fields[f"listener{number}"] = f"name={kind},{binds},port={names[0][1]}"
    return fields


def _fit_maxclients(node: Node) -> None:
    workers = len(node.workers)

    def insist(clients: int) -> None:
        if (room := sockets.make_room(clients, workers)) < clients:
            raise ValueError(f"the limit on open files leaves room for {room} clients")

    wanted = node.config[network.MAXCLIENTS]
    room = sockets.make_room(wanted, workers)
    if room < 1:
        raise ConfigError("the limit on open files leaves no room for clients; see ulimit -n")
    if room < wanted:
        log.warning("maxclients is %d, not %d, to fit the limit on open files", room, wanted)
        node.config.set(network.MAXCLIENTS, room)
    node.config.watch(network.MAXCLIENTS, insist)


def _follow_tls_settings(node: Node, acceptor: Acceptor) -> None:
    config = node.config
    settings = [setting for name, setting in config.settings.items() if name.startswith("tls-")]
    try:
        config.watch_together(settings, acceptor.load_certificates)
    except ValueError as error:
        raise ConfigError(str(error)) from None
