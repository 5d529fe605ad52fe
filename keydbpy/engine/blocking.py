"""Suspended clients, and who waits for which key."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Final

from keydbpy.engine.client import Client
from keydbpy.engine.command import BY_INDEX, Command
from keydbpy.engine.flags import WAITS_FOR_DATA
from keydbpy.engine.pending import Pending
from keydbpy.protocol.replies import Reply
from shards.locks import ALL_STRIPES
from shards.native import Lock
from shards.routing import lock_of, locks_of

# A database, the type that is awaited there, and what its waiters have in common.
LineName = tuple[int, type, Hashable]


class Waiter:
    """A blocked command. It is run again, with `args`, when one of its keys holds a `kind`."""

    def __init__(
        self,
        client: Client,
        command: Command,
        args: list[bytes],
        lines: dict[bytes, LineName],
        wake_on_removal: bool,
    ) -> None:
        self.client: Final = client
        self.command: Final = command
        self.args: Final = args
        self.lines: Final = lines
        self.wake_on_removal: Final = wake_on_removal
        self.keys: Final = command.keys(args)
        self.needs: Final = locks_of(self.keys)
        # The stripes of keys that it will write to but does not await.
        self.onward: Final = locks_of([key for key in self.keys if key not in lines])


class Awaited:
    """One key's waiters, in all databases. If a line's first cannot be served, none of it can."""

    def __init__(self) -> None:
        self.lines: Final[dict[LineName, OrderedDict[Waiter, Pending]]] = {}
        # No less than the unions of its waiters' `needs` and `onward`.
        self.needs = 0
        self.onward = 0
        self.waking_on_removal = 0


class Blocking:
    """Waiters are first come, first served. A client has one at most.

    A waiter is added with its keys' stripes held, so a writer that holds a key's stripe cannot
    miss it. A unit that names an awaited key takes the waiters' stripes too, and serves them
    before it lets go, so no other command comes between. A line that it cannot reach is deferred.
    `_mutex` guards the tables and counts, and nothing else is taken while it is held.
    """

    def __init__(self) -> None:
        # Awaited keys, and those of them that someone wants to hear the removal of.
        self.count = 0
        self.count_for_removal = 0
        # The stripes with a key whose waiters need more than that stripe.
        self.spread = 0
        # Each suspended client, and those that have a timeout.
        self.suspended: Final[set[Client]] = set()
        self.timed: Final[set[Client]] = set()
        # Awaited keys, each with its database, whose waiters the next tick is to serve.
        self.deferred: set[tuple[int, bytes]] = set()
        self._mutex: Final = Lock()
        self._awaited: Final[dict[bytes, Awaited]] = {}
        self._spread_keys: Final[Counter[int]] = Counter()

    def suspend(
        self,
        client: Client,
        timeout_ms: int,
        on_timeout: Callable[[], Reply],
        cleanup: Callable[[], None] | None = None,
    ) -> Pending:
        self.suspended.add(client)
        if timeout_ms:
            self.timed.add(client)
        on_end = partial(self._end_suspension, client, cleanup)
        pending = client.pending = Pending(timeout_ms, on_timeout, on_end, client.link.resume)
        return pending

    def add(self, waiter: Waiter, timeout_ms: int, timeout_reply: Reply) -> Pending:
        # Held throughout, so that whoever ends the wait at once finds the waiter in its lines.
        with self._mutex:
            cleanup = partial(self.remove, waiter)
            pending = self.suspend(waiter.client, timeout_ms, lambda: timeout_reply, cleanup)
            for key, name in waiter.lines.items():
                awaited = self._awaited.setdefault(key, Awaited())
                self._tally(key, awaited, -1)
                awaited.lines.setdefault(name, OrderedDict())[waiter] = pending
                awaited.needs |= waiter.needs
                awaited.onward |= waiter.onward
                awaited.waking_on_removal += waiter.wake_on_removal
                self._tally(key, awaited, 1)
        return pending

    def remove(self, waiter: Waiter) -> None:
        """Doing it twice is harmless."""
        with self._mutex:
            for key, name in waiter.lines.items():
                awaited = self._awaited.get(key)
                if awaited is None or waiter not in awaited.lines.get(name, ()):
                    return
                self._tally(key, awaited, -1)
                del awaited.lines[name][waiter]
                awaited.waking_on_removal -= waiter.wake_on_removal
                if not awaited.lines[name]:
                    del awaited.lines[name]
                if not awaited.lines:
                    del self._awaited[key]
                self._tally(key, awaited, 1)

    def defer(self, db: int, key: bytes) -> None:
        with self._mutex:
            self.deferred.add((db, key))

    def take_deferred(self) -> list[tuple[int, bytes]]:
        with self._mutex:
            deferred, self.deferred = self.deferred, set()
        return sorted(deferred)

    def is_awaited(self, key: bytes) -> bool:
        return key in self._awaited

    def needs_of(self, keys: list[bytes]) -> int:
        """With the keys' stripes held: all that serving their waiters could take."""
        needs = 0
        for key in keys:
            awaited = self._awaited.get(key)
            if awaited is not None:
                # An element that a waiter moves on can wake the next, and so on.
                needs |= ALL_STRIPES if awaited.onward & self.spread else awaited.needs
        return needs

    def lines_at(self, db: int, key: bytes) -> list[LineName]:
        with self._mutex:
            awaited = self._awaited.get(key)
            return [] if awaited is None else [name for name in awaited.lines if name[0] == db]

    def first_in(self, key: bytes, name: LineName) -> tuple[Waiter, Pending] | None:
        with self._mutex:
            awaited = self._awaited.get(key)
            line = None if awaited is None else awaited.lines.get(name)
            return None if line is None else next(iter(line.items()))

    def waiters_at(self, key: bytes) -> list[tuple[Waiter, Pending]]:
        with self._mutex:
            lines = self._awaited[key].lines.values() if key in self._awaited else ()
            return [entry for line in lines for entry in line.items()]

    def awaited_keys(self) -> list[bytes]:
        with self._mutex:
            return list(self._awaited)

    def pendings(self) -> list[Pending]:
        """Of all who wait for data, whether under a key or not."""
        clients = [
            c for c in list(self.suspended) if BY_INDEX[c.last_command].flags & WAITS_FOR_DATA
        ]
        return [pending for client in clients if (pending := client.pending) is not None]

    def _tally(self, key: bytes, awaited: Awaited, sign: int) -> None:
        """Count a key in as it is now, or out."""
        self.count = len(self._awaited)
        self.count_for_removal += sign * (awaited.waking_on_removal > 0)
        own = lock_of(key)
        if awaited.lines and awaited.needs & ~own:
            self._spread_keys[own] += sign
        # Only on the way in, so that those who read it without the mutex never see a gap.
        if sign > 0:
            self.spread = self.spread | own if self._spread_keys[own] else self.spread & ~own

    def _end_suspension(self, client: Client, cleanup: Callable[[], None] | None) -> None:
        client.pending = None
        self.suspended.discard(client)
        self.timed.discard(client)
        if cleanup is not None:
            cleanup()
