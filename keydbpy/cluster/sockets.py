"""One real connection of the bus: TCP, with TLS if `tls-cluster` is on."""

import errno
import socket
import ssl
from collections import deque
from typing import Final, Protocol

from keydbpy.cluster.links import Wire
from keydbpy.connections.tls import TlsTransport
from keydbpy.connections.transport import Transport
from keydbpy.log import LEVELS, log
from shards.loop import Endpoint, Loop
from shards.poller import READABLE, WRITABLE

_READ_SIZE: Final = 256 * 1024
_PIECES_PER_WRITE: Final = 64


class Owner(Protocol):
    loop: Loop

    def wake(self, wire: "SocketWire") -> None:
        """From any thread: have the wire's `tend` called."""

    def connected(self, wire: Wire) -> None: ...

    def received(self, wire: Wire, data: bytes) -> None: ...

    def lost(self, wire: Wire) -> None: ...


class SocketWire:
    """The bus's methods are called under its mutex, on any thread, and the rest on the loop's.

    `_queue` is appended to by the one side and popped by the other, and each has its own count.
    """

    def __init__(self, owner: Owner, tls: ssl.SSLContext | None, is_inbound: bool) -> None:
        self.local_ip = self.remote_ip = ""
        self._owner: Final = owner
        self._tls: Final = tls
        self._is_inbound: Final = is_inbound
        self._queue: Final[deque[bytes]] = deque()
        self._queued = self._written = 0
        # What is left of packets that were taken from the queue.
        self._pieces: Final[deque[bytes | memoryview]] = deque()
        self._is_closed = False
        self._socket: socket.socket | None = None
        self._watch: _Watch | None = None
        # Once the connection is ready for packets.
        self._transport: Transport | None = None

    def send(self, packet: bytes) -> None:
        self._queued += len(packet)
        self._queue.append(packet)
        self._owner.wake(self)

    def unsent(self) -> int:
        return self._queued - self._written

    def close(self) -> None:
        self._is_closed = True
        self._owner.wake(self)

    def connect(self, family: int, address: tuple[object, ...]) -> None:
        if self._is_closed:
            return
        try:
            sock = socket.socket(family)
            self._attach(sock)
            code = sock.connect_ex(address)
            if code not in (0, errno.EINPROGRESS):
                raise OSError(code, errno.errorcode.get(code, "no such address"))
        except OSError as error:
            self.fail(error)

    def adopt(self, sock: socket.socket) -> None:
        """One that was accepted."""
        try:
            self._attach(sock)
        except OSError as error:
            self.fail(error)

    def tend(self) -> None:
        if self._is_closed:
            self._release()
        elif self._transport is not None:
            self.on_ready(WRITABLE)

    def on_ready(self, events: int) -> None:
        if self._is_closed:
            return
        try:
            if self._transport is None:
                self._open()
                return
            if events & WRITABLE:
                self._write(self._transport)
            if events & ~WRITABLE:
                self._read(self._transport)
        except OSError as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        level = LEVELS["verbose" if isinstance(error, ssl.SSLError) else "debug"]
        log.log(level, "A bus link with %s has ended: %s", self.remote_ip, str(error))
        self._is_closed = True
        self._release()
        self._owner.lost(self)

    def _attach(self, sock: socket.socket) -> None:
        self._socket, self._watch = sock, _Watch(sock.fileno(), self)
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._await(WRITABLE)

    def _await(self, interest: int) -> None:
        assert self._watch is not None
        self._owner.loop.watch(self._watch, interest)

    def _open(self) -> None:
        """One step from a socket that was dialled or accepted to one that is ready."""
        sock = self._socket
        assert sock is not None
        if not self.local_ip:
            self.remote_ip, self.local_ip = sock.getpeername()[0], sock.getsockname()[0]
            if self._tls is not None:
                # A failure to wrap the socket closes it, and a closed one cannot be unwatched.
                self._await(0)
                self._socket = sock = self._tls.wrap_socket(
                    sock, self._is_inbound, do_handshake_on_connect=False
                )
        try:
            if isinstance(sock, ssl.SSLSocket):
                sock.do_handshake()
        except ssl.SSLWantReadError:
            self._await(READABLE)
        except ssl.SSLWantWriteError:
            self._await(WRITABLE)
        else:
            self._transport = (
                TlsTransport(sock) if isinstance(sock, ssl.SSLSocket) else Transport(sock)
            )
            self._write(self._transport)
            if not self._is_inbound:
                self._owner.connected(self)

    def _read(self, transport: Transport) -> None:
        data = transport.read(_READ_SIZE)
        if data == b"":
            raise ConnectionError("the other node closed it")
        if data:
            self._owner.received(self, data)

    def _write(self, transport: Transport) -> None:
        pieces = self._pieces
        while self._queue and len(pieces) < _PIECES_PER_WRITE:
            pieces.append(self._queue.popleft())
        sent = transport.write_pieces(list(pieces)) if pieces else 0
        self._written += sent
        while pieces and sent >= len(pieces[0]):
            sent -= len(pieces.popleft())
        if sent:
            pieces[0] = memoryview(pieces[0])[sent:]
        self._await(READABLE | WRITABLE if pieces or self._queue else READABLE)

    def _release(self) -> None:
        if self._watch is not None:
            self._await(0)
        closing = self._transport or self._socket
        # The watch refers to this wire, and the cycle collector is off.
        self._watch = self._transport = self._socket = None
        if closing is not None:
            closing.close()


class _Watch(Endpoint):
    def __init__(self, fd: int, wire: SocketWire) -> None:
        super().__init__(fd)
        self._wire = wire

    def on_ready(self, events: int) -> None:
        self._wire.on_ready(events)

    def on_fault(self) -> None:
        self._wire.fail(RuntimeError("an internal error"))
