"""A connection's unsent bytes."""

from collections import deque
from itertools import islice
from typing import Final

from keydbpy.connections.transport import Transport
from keydbpy.protocol.wire import Buffer
from shards.native import Lock

# Mail is copied behind the replies while they come to less than this, so that one write does.
_COPIED_MAIL: Final = 16 * 1024
# How many pieces are offered to a socket that may well be full, and to one that is not.
_FEW_PIECES: Final = 8
_MANY_PIECES: Final = 512


class Outbox:
    """Replies are written by the connection's worker; other threads leave mail.

    What cannot be sent at once is held by reference, so many outboxes can share one message.
    `_mutex` guards `_mail`, `_mail_bytes` and `has_mail`, and nothing else is taken while it
    is held. The connection bounds `size()`.
    """

    def __init__(self) -> None:
        self.fresh: Final = Buffer(in_pieces=True)
        self.has_mail = False
        self.backlog_bytes = 0
        self._backlog: deque[bytes | memoryview] | None = None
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
        fresh = self.fresh
        for data in mail:
            if self.backlog_bytes or fresh.size() + len(data) > _COPIED_MAIL:
                fresh.attach(data)
            else:
                fresh.write(data)

    def drop_fresh(self) -> None:
        self.fresh.take_pieces()

    def send(self, transport: Transport) -> int:
        """Write what the socket will take. Returns how many bytes that was."""
        fresh = self.fresh
        if self.backlog_bytes or fresh.has_pieces():
            size = fresh.size()
            self._keep(size, fresh.take_pieces())
            return self._send_backlog(transport)
        sent = transport.write(fresh) if fresh.size() else 0
        rest = fresh.take(sent)
        if rest:
            self._keep(len(rest), [rest])
        return sent

    def _keep(self, size: int, pieces: list[bytes]) -> None:
        if self._backlog is None:
            self._backlog = deque()
        self._backlog.extend(pieces)
        self.backlog_bytes += size

    def _send_backlog(self, transport: Transport) -> int:
        backlog = self._backlog
        before = self.backlog_bytes
        count = _FEW_PIECES
        while backlog:
            offered = list(islice(backlog, count))
            sent = transport.write_pieces(offered)
            self.backlog_bytes -= sent
            for piece in offered:
                if sent < len(piece):
                    backlog[0] = memoryview(piece)[sent:]
                    return before - self.backlog_bytes
                sent -= len(piece)
                backlog.popleft()
            count = _MANY_PIECES
        self._backlog = None
        return before
