"""Who waits for which key."""

from typing import Final

from keydbpy.engine.command import Command
from keydbpy.engine.pending import Pending
from shards.native import Lock


class Waiter:
    """A blocked command. It is run again, with `args`, when one of its keys holds a `kind`."""

    def __init__(
        self,
        pending: Pending,
        command: Command,
        args: list[bytes],
        keys: list[bytes],
        kind: type,
        wake_on_removal: bool,
    ) -> None:
        self.pending: Final = pending
        self.command: Final = command
        self.args: Final = args
        self.places: Final = [(pending.client.db, key) for key in dict.fromkeys(keys)]
        self.kind: Final = kind
        self.wake_on_removal: Final = wake_on_removal


class Blocking:
    """Waiters by (database, key), first come first served. A client has one at most.

    A waiter is added with its keys' shards held, so a writer that holds a key's shard cannot
    miss it. A write to an awaited key runs under the script lock and serves the waiters before
    it lets go, so no other command comes between. `_mutex` guards the dicts and counts, and
    nothing else is taken while it is held.
    """

    def __init__(self) -> None:
        self.count = 0
        self.has_ready = False
        self._mutex: Final = Lock()
        self._queues: Final[dict[tuple[int, bytes], dict[Waiter, None]]] = {}
        self._ready: dict[tuple[int, bytes], None] = {}

    def add(self, waiter: Waiter) -> None:
        with self._mutex:
            self.count += 1
            for place in waiter.places:
                self._queues.setdefault(place, {})[waiter] = None
        waiter.pending.cleanup = lambda: self._remove(waiter)

    def is_awaited(self, db: int, key: bytes) -> bool:
        return (db, key) in self._queues

    def signal(self, db: int, key: bytes) -> None:
        if self.is_awaited(db, key):
            with self._mutex:
                self._ready[(db, key)] = None
                self.has_ready = True

    def take_ready(self) -> list[tuple[int, bytes]]:
        with self._mutex:
            ready = list(self._ready)
            self._ready = {}
            self.has_ready = False
            return ready

    def waiters(self, db: int, key: bytes) -> list[Waiter]:
        with self._mutex:
            return list(self._queues.get((db, key), ()))

    def places(self) -> list[tuple[int, bytes]]:
        with self._mutex:
            return list(self._queues)

    def _remove(self, waiter: Waiter) -> None:
        with self._mutex:
            self.count -= 1
            for place in waiter.places:
                queue = self._queues[place]
                del queue[waiter]
                if not queue:
                    del self._queues[place]
