"""The real network: TCP, with TLS if `tls-replication` is on."""

import errno
import os
import selectors
import socket
import ssl
from collections.abc import Callable

from keydbpy.config.settings.replication import Address
from keydbpy.replication.network import Wire

MOMENT_SECONDS = 0.05
_SEND_SECONDS = 10.0
# One read is applied in one turn at the script lock, so this bounds how long others wait.
_READ_SIZE = 64 * 1024


class SocketWire:
    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        host, port = sock.getsockname()[:2]
        self.local_address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    def send(self, data: bytes) -> None:
        self._socket.settimeout(_SEND_SECONDS)
        self._socket.sendall(data)
        self._socket.settimeout(MOMENT_SECONDS)

    def receive(self) -> bytes | None:
        try:
            return self._socket.recv(_READ_SIZE)
        except TimeoutError as error:
            if error.errno == errno.ETIMEDOUT:
                raise
            return None

    def close(self) -> None:
        self._socket.close()


def connect(address: Address, tls: ssl.SSLContext | None, check: Callable[[], None]) -> Wire:
    sock = _connect_to_any(address, check)
    try:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(MOMENT_SECONDS)
        if tls is not None:
            sock = tls.wrap_socket(
                sock, server_hostname=address.host, do_handshake_on_connect=False
            )
            _shake_hands(sock, check)
        return SocketWire(sock)
    except BaseException:
        sock.close()
        raise


def _connect_to_any(address: Address, check: Callable[[], None]) -> socket.socket:
    code = errno.EHOSTUNREACH
    # As bytes, so that a malformed name is the resolver's error and not the IDNA codec's.
    places = socket.getaddrinfo(address.host.encode(), address.port, type=socket.SOCK_STREAM)
    for family, kind, _, _, place in places:
        with socket.socket(family, kind) as sock:
            sock.setblocking(False)
            code = sock.connect_ex(place)
            if code == errno.EINPROGRESS:
                code = _await_connection(sock, check)
            if code == 0:
                return sock.dup()
    raise OSError(code, os.strerror(code))


def _await_connection(sock: socket.socket, check: Callable[[], None]) -> int:
    with selectors.DefaultSelector() as selector:
        selector.register(sock, selectors.EVENT_WRITE)
        while not selector.select(MOMENT_SECONDS):
            check()
    return sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)


def _shake_hands(sock: ssl.SSLSocket, check: Callable[[], None]) -> None:
    while True:
        try:
            sock.do_handshake()
            return
        except TimeoutError:
            check()
