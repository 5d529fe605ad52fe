"""Where features listen to the engine."""

from collections.abc import Callable
from typing import Final

from keydbpy.engine.call import Call, KeyHooks
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.engine.hook import Hook
from keydbpy.protocol.replies import Reply


class Hooks(KeyHooks):
    """Listeners that get a `Call` run with its locks held, and `call.db` is the database."""

    def __init__(self) -> None:
        super().__init__()
        # Before a request's gates and locks. It may start a unit, which the dispatcher finishes.
        # Returns None, or PARKED if that unit's locks were refused.
        self.before_request: Final[Hook[Callable[[Call, Command], Reply]]] = Hook()
        # Around every command, nested ones too. The second gets the reply.
        self.before_command: Final[Hook[Callable[[Call, Command, list[bytes]], None]]] = Hook()
        self.after_command: Final[Hook[Callable[[Call, Command, list[bytes], Reply], None]]] = (
            Hook()
        )
        # A command took at least `slow_microseconds`; the last argument is how many.
        self.slow_command: Final[Hook[Callable[[Call, Command, list[bytes], int], None]]] = Hook()
        self.slow_microseconds = 2**61
        # An admitted request needs what a long script holds. Returns a reply, if it can do
        # without locks after all, or else None.
        self.behind_script: Final[Hook[Callable[[Call, Command, list[bytes]], Reply]]] = Hook()
        # With no lock held: a connection's request or its reply, of so many bytes, may be large.
        self.maybe_large: Final[Hook[Callable[[Client, list[bytes], int], None]]] = Hook()
        # A new connection, before its first request. Returns None, or an error that ends it.
        self.client_opened: Final[Hook[Callable[[Client], Reply]]] = Hook()
        # On its own worker: a login, RESET, and its end.
        self.client_logged_in: Final[Hook[Callable[[Client], None]]] = Hook()
        self.client_reset: Final[Hook[Callable[[Client], None]]] = Hook()
        self.client_closed: Final[Hook[Callable[[Client], None]]] = Hook()
