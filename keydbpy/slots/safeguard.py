"""Finds out when the journal so far would survive both a power cut and a failover."""

from collections import deque
from collections.abc import Callable
from functools import partial
from threading import Event
from typing import Final, NamedTuple

from keydbpy.cluster.cluster import Cluster
from keydbpy.config.settings.cluster import CLUSTER_NODE_TIMEOUT
from keydbpy.engine.call import Call
from keydbpy.engine.engine import Engine
from keydbpy.protocol.replies import OK, ErrorReply, Reply
from keydbpy.replication.feed import Feed
from keydbpy.replication.waits import REQUEST_ACKS

_NOT_SYNCED: Final = "MISCONF Errors writing to the AOF file: the slot's move is not on disk"
_NOT_REPLICATED: Final = "NOREPLICAS A replica of this node has not confirmed the slot's move"
_DEMOTED: Final = "READONLY This node has become a replica"

# Given an error, or an empty string.
Outcome = Callable[[str], object]


class _Wait(NamedTuple):
    offset: int
    deadline: float
    tell: Outcome


class Safeguard:
    """`step` belongs to one thread, and the rest to any. Every wait ends by its deadline."""

    def __init__(
        self,
        engine: Engine,
        cluster: Cluster,
        feed: Feed,
        sync: Callable[[], bool],
        wake: Callable[[], None],
    ) -> None:
        self._engine: Final = engine
        self._cluster: Final = cluster
        self._feed: Final = feed
        self._sync: Final = sync
        self._wake: Final = wake
        self._new: Final[deque[_Wait]] = deque()
        self._synced: list[_Wait] = []

    def when_safe(self, tell: Outcome, seconds: float | None = None) -> None:
        engine = self._engine
        if seconds is None:
            seconds = 2 * engine.config[CLUSTER_NODE_TIMEOUT] / 1000
        self._new.append(_Wait(engine.journal.appended, engine.clock.monotonic() + seconds, tell))
        self._wake()

    def wait(self, seconds: float) -> str:
        """For a thread that may block, and holds no lock."""
        errors, ended = list[str](), Event()

        def tell(error: str) -> None:
            errors.append(error)
            ended.set()

        self.when_safe(tell, seconds)
        ended.wait()
        return errors[0]

    def reply_when_safe(self, call: Call) -> Reply:
        """A transaction cannot wait."""
        if not call.may_block():
            return OK
        pending = call.suspend(0, lambda: ErrorReply(_NOT_REPLICATED))
        call.after_commit(
            partial(self.when_safe, lambda e: pending.resolve(ErrorReply(e) if e else OK))
        )
        return pending

    def on_acknowledgement(self) -> None:
        if self._synced:
            self._wake()

    def step(self) -> None:
        if self._new:
            self._sync_new()
        if self._synced:
            offsets = self._offsets()
            self._synced = [wait for wait in self._synced if not self._ends(wait, offsets)]

    def _offsets(self) -> list[int]:
        """Of all that could take over. One that is syncing or cut off may already be able to."""
        view = self._cluster.view
        offsets = [
            replica.acknowledged if replica.online else -1
            for replica in self._feed.replicas
            if replica.traits.acknowledges and not replica.traits.wants_snapshot_only
        ]
        listed = [node for node in view.roster.values() if node.primary == view.myself.id]
        return offsets + [-1] * (sum([not node.has_failed for node in listed]) - len(offsets))

    def _sync_new(self) -> None:
        journal = self._engine.journal
        waits = [self._new.popleft() for _ in range(len(self._new))]
        if journal.commit() and self._sync():
            self._synced = self._synced + waits
            # A failover's pause counts on the stream standing still. Replicas report each second.
            if not self._engine.status.is_held:
                journal.announce(REQUEST_ACKS)
                journal.commit()
        else:
            for wait in waits:
                wait.tell(_NOT_SYNCED)

    def _ends(self, wait: _Wait, offsets: list[int]) -> bool:
        engine = self._engine
        wanted = max(engine.journal.in_stream(wait.offset), 0)
        if engine.status.is_replica:
            wait.tell(_DEMOTED)
        elif all(offset >= wanted for offset in offsets):
            wait.tell("")
        elif engine.clock.monotonic() >= wait.deadline:
            wait.tell(_NOT_REPLICATED)
        else:
            return False
        return True
