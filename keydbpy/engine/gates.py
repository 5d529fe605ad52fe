"""States of the server that refuse commands or hold them back."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from keydbpy.engine.client import Client
from keydbpy.protocol.replies import ErrorReply, Reply
from shards.native import Lock

if TYPE_CHECKING:
    from keydbpy.engine.call import Call


class NotYet:
    """The request has not run, and is to be sent to the dispatcher again."""


# Until the worker has the script lock.
PARKED: Final = NotYet()
# Until a gate opens.
POSTPONED: Final = NotYet()

# Given the call and the command's flags: None, an `ErrorReply` or `POSTPONED`.
Gate = Callable[["Call", Client, int], Reply]

# Gates are asked in this order, which is the order of Redis's errors.
ORDER: Final = ["oom", "disk", "min-replicas", "readonly", "stale", "loading", "busy", "pause"]


class Gates:
    """A command passes the gates before it takes its locks, and again if `version` has moved.

    So once a gate is closed with every lock held, no command that it stops is running or will
    run. `_mutex` guards changes, and nothing else is taken while it is held.
    """

    def __init__(self) -> None:
        self.any_closed = False
        self.version = 0
        self._mutex: Final = Lock()
        self._by_name: Final[dict[str, Gate]] = {}
        self._closed: list[Gate] = []
        self._held: dict[object, Callable[[], None]] = {}

    def close(self, name: str, gate: Gate) -> None:
        """`name` is from `ORDER`, and may go on with `:anything`."""
        with self._mutex:
            self._by_name[name] = gate
            self._publish()
        self._release_held()

    def refuse(self, name: str, error: str, having: int = 0, unless: int = 0) -> None:
        """Close a gate to commands with any flag of `having` (0: all) and none of `unless`."""
        reply = ErrorReply(error)

        def gate(call: Call, client: Client, flags: int) -> Reply:
            return reply if (not having or flags & having) and not flags & unless else None

        self.close(name, gate)

    def open(self, name: str) -> None:
        with self._mutex:
            if self._by_name.pop(name, None) is None:
                return
            self._publish()
        self._release_held()

    def is_closed(self, name: str) -> bool:
        return name in self._by_name

    def verdict(self, call: Call, client: Client, flags: int) -> Reply:
        for gate in self._closed:
            verdict = gate(call, client, flags)
            if verdict is not None:
                return verdict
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
        names = sorted(self._by_name, key=lambda name: ORDER.index(name.partition(":")[0]))
        self._closed = [self._by_name[name] for name in names]
        self.any_closed = len(names) > 0
        self.version += 1

    def _release_held(self) -> None:
        with self._mutex:
            held = self._held
            self._held = {}
        for retry in held.values():
            retry()
