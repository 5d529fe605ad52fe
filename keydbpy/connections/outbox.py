"""A connection's unsent bytes."""

from collections import deque
from typing import Final

from keydbpy.connections.transport import Transport
from keydbpy.protocol.wire import Buffer
from shards.native import Lock


class Outbox:
    """Replies are written by the connection's worker; other threads leave mail.

    `_mutex` guards `_mail`, `_mail_bytes` and `has_mail`, and nothing else is taken while it
    is held. The connection bounds `size()`.
    """

    def __init__(self) -> None:
        self.fresh: Final = Buffer()
        self.has_mail = False
        self.backlog_bytes = 0
        self._backlog: deque[memoryview] | None = None
        self._mutex: Final = Lock()
        self._mail: list[bytes] = []
        self._mail_bytes = 0

    def size(self) -> int:
        """Safe from any thread. Replies of the turn in progress are not counted."""
        return self.backlog_bytes + self._mail_bytes

    def leave_mail(self, data: bytes) -> bool:
        """Returns whether it is the first since `collect_mail`, so that the owner needs waking."""
        with self._mutex:
            first = not self.has_mail
            self._mail.append(data)
            self._mail_bytes += len(data)
            self.has_mail = True
            return first

    def collect_mail(self) -> None:
        with self._mutex:
            mail = self._mail
            self._mail = []
            self._mail_bytes = 0
            self.has_mail = False
        for data in mail:
            self.fresh.write(data)

    def drop_fresh(self) -> None:
        self.fresh.take()

    def send(self, transport: Transport) -> int:
        """Write what the socket will take. Returns how many bytes that was."""
        if self.backlog_bytes:
            self._keep(self.fresh.take())
            return self._send_backlog(transport)
        sent = transport.write(self.fresh) if self.fresh.size() else 0
        self._keep(self.fresh.take(sent))
        return sent

    def _keep(self, data: bytes) -> None:
        if data:
            if self._backlog is None:
                self._backlog = deque()
            self._backlog.append(memoryview(data))
            self.backlog_bytes += len(data)

    def _send_backlog(self, transport: Transport) -> int:
        backlog = self._backlog
        total = 0
        while backlog:
            sent = transport.write(backlog[0])
            total += sent
            self.backlog_bytes -= sent
            if sent < len(backlog[0]):
                backlog[0] = backlog[0][sent:]
                return total
            backlog.popleft()
        self._backlog = None
        return total
