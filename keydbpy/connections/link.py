"""How other threads reach a connection."""

from collections.abc import Callable
from typing import Final, Protocol

from keydbpy.connections.outbox import Outbox
from keydbpy.connections.transport import Transport
from keydbpy.engine.client import Client, Link
from keydbpy.protocol.parser import RequestParser
from keydbpy.protocol.replies import Reply
from keydbpy.runtime.worker import Worker


class Reachable(Protocol):
    """What a link needs of its connection."""

    hanging_up: bool
    dropped: bool

    @property
    def worker(self) -> Worker: ...
    @property
    def client(self) -> Client: ...
    @property
    def outbox(self) -> Outbox: ...
    @property
    def parser(self) -> RequestParser: ...
    @property
    def transport(self) -> Transport: ...
    def go_on(self) -> None: ...
    def resume(self, reply: Reply) -> None: ...
    def deliver_mail(self) -> None: ...
    def hang_up(self) -> None: ...
    def when_drained(self, task: Callable[[], None]) -> None: ...
    def close_if_idle(self, since: float) -> None: ...


class ConnectionLink(Link):
    """Passes what other threads want of a connection to its worker."""

    def __init__(self, connection: Reachable) -> None:
        self._connection: Final = connection

    def push(self, data: bytes) -> None:
        connection = self._connection
        if not connection.hanging_up and connection.outbox.leave_mail(data):
            connection.worker.post(connection.deliver_mail)

    def resume(self, reply: Reply) -> None:
        self._connection.worker.post(lambda: self._connection.resume(reply))

    def retry(self) -> None:
        self._connection.worker.post(self._connection.go_on)

    def hang_up(self, drain: bool = False) -> None:
        connection = self._connection
        connection.hanging_up = True
        if not drain:
            connection.dropped = True
            connection.worker.engine.clients.unregister(connection.client)
        connection.worker.post(connection.hang_up)

    def when_drained(self, task: Callable[[], None]) -> None:
        self._connection.worker.post(lambda: self._connection.when_drained(task))

    def close_if_idle(self, since: float) -> None:
        self._connection.worker.post(lambda: self._connection.close_if_idle(since))

    def has_left(self) -> bool:
        return self._connection.hanging_up or self._connection.transport.has_ended()

    def input_bytes(self) -> int:
        return self._connection.parser.buffered()

    def output_bytes(self) -> int:
        return self._connection.outbox.size()
