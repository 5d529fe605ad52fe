"""Clients in `WAIT` and `WAITAOF`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import Lock

from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.engine import Engine
from keydbpy.engine.pending import Pending
from keydbpy.persistence.persistence import Persistence
from keydbpy.protocol.replies import Reply
from keydbpy.replication.feed import Feed

REQUEST_ACKS = [b"REPLCONF", b"GETACK", b"*"]


@dataclass(frozen=True)
class Goal:
    """How many copies a client wants of the journal up to `offset`."""

    offset: int
    replicas: int
    # For WAITAOF: only copies in a synced AOF count, and `local` of them must be this server's.
    durable: bool = False
    local: int = 0


class Waits:
    """A client has one wait at most. `_mutex` guards `_goals`; nothing is taken under it."""

    def __init__(self, engine: Engine, persistence: Persistence, feed: Feed) -> None:
        # Called at each `review`.
        self.on_review: list[Callable[[], None]] = []
        self._journal = engine.journal
        self._persistence = persistence
        self._feed = feed
        self._mutex = Lock()
        self._goals: dict[Client, tuple[Pending, Goal]] = {}
        self._asked_at = -1

    def wait(self, call: Call, goal: Goal, timeout_ms: int) -> Reply:
        if goal.local:
            # Under `appendfsync always` this is all that a write of the same turn still needs.
            self._journal.commit()
        if self._is_met(goal) or not call.may_block():
            return self._tally(goal)
        tally, forget = partial(self._tally, goal), partial(self._forget, call.client)
        with self._mutex:
            pending = call.blocking.suspend(call.client, timeout_ms, tally, forget)
            self._goals[call.client] = (pending, goal)
        # One request serves all who wrote before it.
        if goal.replicas > 0 and self._asked_at < goal.offset:
            self._asked_at = self._journal.announce(REQUEST_ACKS)
        # The news may have come between the first look and now.
        if self._is_met(goal):
            pending.resolve(self._tally(goal))
        return pending

    def review(self) -> None:
        """Call when a replica has reported, or the AOF was synced. From any thread."""
        for listener in self.on_review:
            listener()
        for pending, goal in self.waiting().items():
            if self._is_met(goal):
                pending.resolve(self._tally(goal))

    def waiting(self) -> dict[Pending, Goal]:
        with self._mutex:
            return dict(self._goals.values())

    def _forget(self, client: Client) -> None:
        with self._mutex:
            self._goals.pop(client, None)

    def _is_met(self, goal: Goal) -> bool:
        return self._remote(goal) >= goal.replicas and self._local(goal) >= goal.local

    def _tally(self, goal: Goal) -> Reply:
        return [self._local(goal), self._remote(goal)] if goal.durable else self._remote(goal)

    def _local(self, goal: Goal) -> int:
        return int(self._persistence.durable_offset() >= goal.offset)

    def _remote(self, goal: Goal) -> int:
        # A write from before this server followed another can fall before the stream's start.
        offset = max(self._journal.in_stream(goal.offset), 0) if goal.offset else 0
        return sum(
            replica.online and (replica.durable if goal.durable else replica.acknowledged) >= offset
            for replica in self._feed.replicas
        )
