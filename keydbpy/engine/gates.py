"""States of the server that refuse commands or hold them back."""

from collections.abc import Callable
from enum import IntEnum
from typing import Final, NamedTuple

from keydbpy.engine.client import Client
from keydbpy.protocol.replies import ErrorReply, Reply
from shards.native import Lock


class NotYet:
    """The request has not run, and is to be sent to the dispatcher again."""


# Until its locks can be had.
PARKED: Final = NotYet()
# Until the gates change.
POSTPONED: Final = NotYet()

# Given the client and the command's flags: None, an `ErrorReply` or `POSTPONED`.
Gate = Callable[[Client, int], Reply]


class Cause(IntEnum):
    """Gates are asked in this order, which is the order of Redis's errors."""

    REDIRECT = -1
    OUT_OF_MEMORY = 0
    DISK = 1
    TOO_FEW_REPLICAS = 2
    READ_ONLY = 3
    STALE = 4
    LOADING = 5
    BUSY = 6
    PAUSE = 7


class Refusal(NamedTuple):
    cause: Cause
    # None if the command is only postponed.
    error: ErrorReply | None


class Gates:
    """A command passes the gates before it takes its locks, and again if `version` has moved.

    So once a gate is closed with every lock held, no command that it stops is running or will
    run. `_mutex` guards changes, and nothing else is taken while it is held.
    """

    def __init__(self) -> None:
        self.any_closed = False
        self.version = 0
        self._mutex: Final = Lock()
        self._gates: Final[dict[tuple[Cause, str], Gate]] = {}
        self._closed: list[tuple[Cause, Gate]] = []
        self._held: dict[object, Callable[[], None]] = {}

    def close(self, cause: Cause, gate: Gate, owner: str = "") -> None:
        """Each owner closes and opens a gate of its own."""
        with self._mutex:
            self._gates[cause, owner] = gate
            self._publish()
        self._release_held()

    def refuse(self, cause: Cause, error: str, having: int = 0, unless: int = 0) -> None:
        """Close a gate to commands with any flag of `having` (0: all) and none of `unless`."""
        reply = ErrorReply(error)

        def gate(client: Client, flags: int) -> Reply:
            return reply if (not having or flags & having) and not flags & unless else None

        self.close(cause, gate)

    def open(self, cause: Cause, owner: str = "") -> None:
        with self._mutex:
            if self._gates.pop((cause, owner), None) is None:
                return
            self._publish()
        self._release_held()

    def stir(self) -> None:
        """Something else that admission or a command's locks depend on has changed."""
        with self._mutex:
            self.version += 1
        self._release_held()

    def is_closed(self, cause: Cause, owner: str = "") -> bool:
        return (cause, owner) in self._gates

    def refusal(self, client: Client, flags: int) -> Refusal | None:
        for cause, gate in self._closed:
            verdict = gate(client, flags)
            if verdict is not None:
                return Refusal(cause, verdict if isinstance(verdict, ErrorReply) else None)
        return None

    def hold(self, owner: object, version: int, retry: Callable[[], None]) -> None:
        """Call `retry`, on any thread, once the gates differ from those of `version`."""
        with self._mutex:
            if version == self.version:
                self._held[owner] = retry
                return
        retry()

    def forget(self, owner: object) -> None:
        with self._mutex:
            self._held.pop(owner, None)

    def _publish(self) -> None:
        self._closed = [(name[0], self._gates[name]) for name in sorted(self._gates)]
        self.any_closed = len(self._gates) > 0
        self.version += 1

    def _release_held(self) -> None:
        with self._mutex:
            held = self._held
            self._held = {}
        for retry in held.values():
            retry()
