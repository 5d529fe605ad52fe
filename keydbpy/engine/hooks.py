"""Where features listen to the engine. A hook with no listener costs one test of a flag."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, Generic, TypeVar

from keydbpy.datatypes.value import Value
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.protocol.replies import Reply
from shards.native import Lock

if TYPE_CHECKING:
    from keydbpy.engine.call import Call

F = TypeVar("F")


class Switch:
    def __init__(self) -> None:
        self.active = False


class Hook(Switch, Generic[F]):
    """`listeners` is replaced, never changed, so it is read without `_mutex`."""

    def __init__(self) -> None:
        super().__init__()
        self.listeners: list[F] = []
        self._mutex: Final = Lock()

    def listen(self, listener: F, wanted: bool = True) -> None:
        """Add a listener, or remove it. Doing either twice is harmless."""
        with self._mutex:
            others = [other for other in self.listeners if other != listener]
            self.listeners = others + [listener] if wanted else others
            self.active = len(self.listeners) > 0


class Hooks:
    """Listeners that get a `Call` run with its locks held, and `call.db` is the database."""

    def __init__(self) -> None:
        # Before a request's gates and locks, with nothing held. Returns None or PARKED.
        self.before_request: Final[Hook[Callable[[Call, Command], Reply]]] = Hook()
        # Around every command, nested ones too. The second gets the reply.
        self.before_command: Final[Hook[Callable[[Call, Command, list[bytes]], None]]] = Hook()
        self.after_command: Final[Hook[Callable[[Call, Command, list[bytes], Reply], None]]] = (
            Hook()
        )
        # A command took at least `slow_microseconds`; the last argument is how many.
        self.slow_command: Final[Hook[Callable[[Call, Command, list[bytes], int], None]]] = Hook()
        self.slow_microseconds = 2**61
        self.key_used: Final[Hook[Callable[[Call, bytes], None]]] = Hook()
        # Written, deleted, expired or evicted.
        self.key_changed: Final[Hook[Callable[[Call, bytes], None]]] = Hook()
        # (call, class of event, event, key)
        self.key_event: Final[Hook[Callable[[Call, int, bytes, bytes], None]]] = Hook()
        # The contents of the listed databases were replaced.
        self.flushed: Final[Hook[Callable[[Call, list[int]], None]]] = Hook()
        # Drops a value's members that are past their deadline. Returns what is left to see.
        self.members_due: Callable[[Call, bytes, Value], Value | None] | None = None
        # A new connection, before its first request. Returns None, or an error that ends it.
        self.client_opened: Final[Hook[Callable[[Client], Reply]]] = Hook()
        # RESET. On its own worker, as is the next.
        self.client_reset: Final[Hook[Callable[[Client], None]]] = Hook()
        self.client_closed: Final[Hook[Callable[[Client], None]]] = Hook()
