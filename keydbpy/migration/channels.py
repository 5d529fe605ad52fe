"""The connections that `MIGRATE` sends keys over."""

import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass

from keydbpy.protocol.encoder import encode_command
from keydbpy.protocol.replies import CommandError, to_text
from shards.clock import Clock

_MAX_IDLE = 64
_IDLE_SECONDS = 10.0
_MAX_REPLY = 64 * 1024
# Replies are read after this many commands, so that neither side's buffers can fill up.
_WINDOW = 128
_PIECE = 64 * 1024

# Gives the context for a new connection, or None for a plain one.
Encryption = Callable[[], ssl.SSLContext | None]


@dataclass(frozen=True)
class Target:
    """The credentials are part of it, so that no one inherits another's login."""

    host: bytes
    port: int
    credentials: tuple[bytes, ...]


class Channel:
    """Its methods block, and raise `CommandError` with IOERR."""

    def __init__(self, target: Target, seconds: float, tls: Encryption) -> None:
        try:
            context, host = tls(), target.host.decode()
            self._socket = socket.create_connection((host, target.port), seconds)
            if context is not None:
                self._socket = context.wrap_socket(self._socket, server_hostname=host)
        except (OSError, ValueError, OverflowError):
            raise CommandError("IOERR error or timeout connecting to the client") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._received = b""
        self.timed_out = False

    def exchange(
        self, commands: list[list[bytes]], seconds: float, errors: list[bytes | None]
    ) -> None:
        """Adds each command's error, or None, to `errors` as its reply arrives."""
        self._socket.settimeout(seconds)
        for start in range(0, len(commands), _WINDOW):
            window = commands[start : start + _WINDOW]
            self._send(b"".join(map(encode_command, window)))
            for _ in window:
                errors.append(self._read_error())

    def close(self) -> None:
        self._socket.close()

    def _send(self, data: bytes) -> None:
        # In pieces, because the timeout is for a stall and not for the whole transfer.
        try:
            for start in range(0, len(data), _PIECE):
                self._socket.sendall(data[start : start + _PIECE])
        except OSError as error:
            self.timed_out = isinstance(error, TimeoutError)
            raise CommandError("IOERR error or timeout writing to target instance") from None

    def _read_error(self) -> bytes | None:
        try:
            while b"\n" not in self._received and len(self._received) < _MAX_REPLY:
                if not (data := self._socket.recv(_PIECE)):
                    break
                self._received += data
        except OSError as error:
            self.timed_out = isinstance(error, TimeoutError)
        line, ended, self._received = self._received.partition(b"\r\n")
        if not ended or not (line == b"+OK" or line.startswith(b"-")):
            raise CommandError("IOERR error or timeout reading to target instance")
        return line[1:] if line.startswith(b"-") else None


class Channels:
    """Keeps connections open between calls. `_mutex` guards `_idle`; nothing is taken under it."""

    def __init__(self, clock: Clock, tls: Encryption) -> None:
        self._tls = tls
        self._clock = clock
        self._mutex = threading.Lock()
        self._idle: dict[Target, tuple[Channel, float]] = {}

    def count(self) -> int:
        return len(self._idle)

    def borrow(self, target: Target, db: bytes, seconds: float) -> Channel:
        """Logged in and with `db` selected, so that no key can land in the wrong place."""
        with self._mutex:
            kept = self._idle.pop(target, None)
        if kept is not None:
            try:
                return _opened(kept[0], target, db, seconds)
            except CommandError:
                # Unless it is silent, the target may just have closed an idle connection.
                if kept[0].timed_out:
                    raise
        return _opened(Channel(target, seconds, self._tls), target, db, seconds)

    def give_back(self, target: Target, channel: Channel) -> None:
        with self._mutex:
            if target not in self._idle and len(self._idle) < _MAX_IDLE:
                self._idle[target] = (channel, self._clock.monotonic())
                return
        channel.close()

    def close_unused(self) -> None:
        if not self._idle:
            return
        oldest = self._clock.monotonic() - _IDLE_SECONDS
        with self._mutex:
            for target in [target for target, kept in self._idle.items() if kept[1] <= oldest]:
                self._idle.pop(target)[0].close()


def raise_first(errors: list[bytes | None]) -> None:
    for error in errors:
        if error is not None:
            raise CommandError(f"ERR Target instance replied with error: {to_text(error)}")


def _opened(channel: Channel, target: Target, db: bytes, seconds: float) -> Channel:
    login = [[b"AUTH", *target.credentials]] if target.credentials else []
    errors: list[bytes | None] = []
    try:
        channel.exchange([*login, [b"SELECT", db]], seconds, errors)
        raise_first(errors)
    except CommandError:
        channel.close()
        raise
    return channel
