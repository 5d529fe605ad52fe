"""A module's context: whom a callback is for, what it has made, and its way to the data."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Final, Self

from keydbpy.engine.client import Client, User
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.pending import Pending
from keydbpy.modules import turns
from keydbpy.modules.faults import FaultError
from keydbpy.modules.handles import H, Handle, Text
from keydbpy.modules.host import current_dispatcher
from keydbpy.modules.replies import Replies
from keydbpy.modules.roster import Module


class Context(Handle):
    """As a context manager, it lasts for one callback."""

    def __init__(
        self, module: Module, client: Client | None = None, db: int = 0, number: int = 0
    ) -> None:
        super().__init__(number)
        self.module: Final = module
        self.client: Final = client
        self.db = db
        # For a command: its name and its request.
        self.command = b""
        self.request: list[bytes] = []
        # None where there is no one to answer.
        self.replies: Replies | None = None
        # Set by a command that blocks its client.
        self.pending: Pending | None = None
        # Whose rights `Call` checks, in place of the client's.
        self.user: User | None = None
        self.frees_by_itself = False
        # What ends with the context, in the order of its making.
        self.owned: Final[dict[Handle, None]] = {}
        self.at_end: Final[list[Callable[[], None]]] = []

    def __enter__(self) -> Self:
        dispatcher = current_dispatcher()
        if dispatcher is not None:
            # The command around this callback goes on in its own database.
            call = dispatcher.call
            self.at_end.append(partial(_go_back, dispatcher, call.db, call.writing))
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def text(self, data: bytes) -> Text:
        """A string for the callback to borrow."""
        lent = Text(data)
        self.at_end.append(lent.release)
        return lent

    def own(self, handle: H) -> H:
        self.owned[handle] = None
        return handle

    def release(self) -> None:
        while self.owned:
            with suppress(FaultError):
                self.owned.popitem()[0].release()
        while self.at_end:
            self.at_end.pop()()
        super().release()


def made_in(context: Context | None, handle: H) -> H:
    """For what the module must free, unless it has asked for automatic memory."""
    return context.own(handle) if context is not None and context.frees_by_itself else handle


def free_in(context: Context | None, handle: Handle) -> None:
    if context is not None:
        context.owned.pop(handle, None)
    handle.release()


def locked() -> Dispatcher:
    dispatcher = current_dispatcher()
    if dispatcher is None:
        raise FaultError("needs the server's lock, which this thread or callback does not have")
    return dispatcher


def reach(needs: int, keys: list[bytes]) -> Dispatcher:
    """Add locks to the turn's unit. Its worker serves others while it waits."""
    dispatcher = locked()
    if not dispatcher.entrance.has_all(needs):
        with turns.set_aside():
            dispatcher.entrance.extend(needs, keys, partial(_pause, dispatcher))
    return dispatcher


def _pause(dispatcher: Dispatcher) -> bool:
    dispatcher.unit.waiting.pause()
    return True


def _go_back(dispatcher: Dispatcher, db: int, writing: bool) -> None:
    dispatcher.call.db = db
    dispatcher.call.writing = writing
