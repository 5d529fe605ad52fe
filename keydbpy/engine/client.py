"""Whoever sends commands: a connection, a script, a job, the AOF or a primary."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeVar, cast

from keydbpy.engine.command import Command
from keydbpy.engine.pending import Pending
from keydbpy.protocol.encoder import encode_reply
from keydbpy.protocol.replies import ErrorReply, Reply

T = TypeVar("T")

MUTED: Final = -1


class User:
    """Whose rights a client has. This base may do anything."""

    def __init__(self, name: bytes) -> None:
        self.name = name
        # While true, `refusal` is not asked.
        self.unrestricted = True

    def refusal(self, client: Client, command: Command, args: list[bytes]) -> ErrorReply | None:
        return None


class Link:
    """The way back to a client, usable from any thread. This base leads nowhere."""

    def push(self, data: bytes) -> None:
        """Send bytes between two replies. They leave after the journal is committed."""

    def resume(self, reply: Reply) -> None:
        """Give the reply that a `Pending` stood for, and go on with the next request."""

    def retry(self) -> None:
        """Try again the request that a gate postponed."""

    def hang_up(self, drain: bool = False) -> None:
        """Run no more requests, and close: after one more write, or once all output is sent."""

    def when_drained(self, task: Callable[[], None]) -> None:
        """Run `task`, on the client's worker, once all output so far has been sent."""

    def has_left(self) -> bool:
        """Whether the peer is known to be gone, even if its worker has not noticed yet."""
        return False

    def input_bytes(self) -> int:
        return 0

    def output_bytes(self) -> int:
        return 0


class Transaction:
    """The commands queued since `MULTI`. Its size counts against the client's input limit."""

    def __init__(self) -> None:
        self.queued: Final[list[tuple[Command, list[bytes]]]] = []
        self.size = 0
        self.doomed = False


class Client:
    """Changed by its own worker, or while it is blocked by whoever serves it."""

    def __init__(self, client_id: int, user: User, link: Link) -> None:
        self.id: Final = client_id
        self.link = link
        self.user = user
        self.authenticated = True
        self.db = 0
        self.protocol = 2
        # "normal", "replica" or "master" for connections; otherwise "script", "job" or "module".
        self.kind = "normal"
        # Applies records from the AOF or a primary: no gates, ACLs, expiry or blocking.
        self.replaying = False
        # Copies writes from another server, whose deadlines are that server's to enforce.
        self.importing = False
        self.name = b""
        self.address = ""
        self.local_address = ""
        self.fd = -1
        self.uses_tls = False
        self.created = 0.0
        self.last_active = 0.0
        self.last_command = -1
        # Set and cleared together.
        self.in_transaction = False
        self.transaction: Transaction | None = None
        # By (database, key): whether the key existed when it was watched.
        self.watched: dict[tuple[int, bytes], bool] = {}
        self.watch_broken = False
        self.pending: Pending | None = None
        self.subscriptions = 0
        # How many replies to leave out, or MUTED for all.
        self.replies_skipped = 0
        self.no_touch = False
        # It has sent ASKING for its next command, and READONLY.
        self.asking = False
        self.reads_here = False
        # The journal's offset after this client's latest write.
        self.write_offset = 0
        self._extensions: Final[dict[type, object]] = {}

    def stand_for(self, name: bytes, db: int, user: User) -> None:
        """For the client that serves all of a thread's scripts, or its jobs."""
        self.name = name
        self.db = db
        self.user = user

    def begin_transaction(self) -> None:
        self.transaction = Transaction()
        self.in_transaction = True

    def end_transaction(self) -> None:
        self.in_transaction = False
        self.transaction = None

    def push(self, reply: Reply) -> None:
        self.link.push(encode_reply(reply, self.protocol))

    def extension(self, kind: type[T]) -> T:
        """State that a feature keeps for this client, made on first use."""
        if kind not in self._extensions:
            self._extensions[kind] = kind()
        return cast(T, self._extensions[kind])

    def existing_extension(self, kind: type[T]) -> T | None:
        return cast("T | None", self._extensions.get(kind))

    def drop_extensions(self) -> None:
        self._extensions.clear()
