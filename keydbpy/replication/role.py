"""Being a primary or a replica, and changing from one to the other."""

from collections.abc import Callable

from keydbpy.config.settings.replication import (
    MIN_REPLICAS_MAX_LAG,
    MIN_REPLICAS_TO_WRITE,
    REPLICA_READ_ONLY,
    REPLICA_SERVE_STALE_DATA,
    REPLICAOF,
    Address,
)
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.engine import Engine
from keydbpy.engine.gates import Cause
from keydbpy.engine.position import Position
from keydbpy.engine.status import Hold
from keydbpy.log import log
from keydbpy.protocol.replies import ErrorReply, Reply
from keydbpy.replication.feed import Feed
from keydbpy.replication.upstream import Upstream
from keydbpy.replication.waits import Waits

_READ_ONLY = "READONLY You can't write against a read only replica."
_STALE = ErrorReply(
    "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
)
_TOO_FEW = ErrorReply("NOREPLICAS Not enough good replicas to write.")
_UNBLOCKED = ErrorReply(
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"
)


class Role:
    """Changed with every lock held, between units."""

    def __init__(
        self,
        engine: Engine,
        feed: Feed,
        waits: Waits,
        dial: Callable[[Address, bool], Upstream],
        on_follow: Callable[[], None],
    ) -> None:
        # None on a primary.
        self.upstream: Upstream | None = None
        self._on_follow = on_follow
        self._engine = engine
        self._feed = feed
        self._waits = waits
        self._dial = dial
        engine.journal.on_recovery.listen(self._recover)
        primary = engine.config[REPLICAOF]
        if primary is not None:
            self._follow(primary, failover=False)
        for switch in (REPLICA_READ_ONLY, REPLICA_SERVE_STALE_DATA):
            engine.config.watch(switch, lambda _: self._set_gates())
        for number in (MIN_REPLICAS_TO_WRITE, MIN_REPLICAS_MAX_LAG):
            engine.config.watch(number, lambda _: self._set_gates())

    def change(self, call: Call, primary: Address | None, failover: bool = False) -> None:
        """Follow `primary`, or with None lead. The unit has every lock, and is committed."""
        self._engine.config.set(REPLICAOF, primary)
        old = self.upstream
        if old is not None:
            old.cancel()
            old.settle_jobs(call)
            call.commit()
            if old.is_keydb:
                self._feed.forget("this server has left its KeyDB primary")
        if primary is not None:
            self._follow(primary, failover)
            if old is None:
                self._unblock_clients()
        elif old is not None:
            self._lead()
        self._set_gates()

    def start_as_replica(self, primary: Address) -> None:
        """Before the data is loaded."""
        self._engine.config.set(REPLICAOF, primary)
        self._follow(primary, failover=False)
        self._set_gates()

    def heard_from_primary(self) -> float | None:
        """When its stream last flowed, by the monotonic clock. None if it never has."""
        upstream = self.upstream
        if upstream is None:
            return None
        session = upstream.session
        return session.last_heard if session and session.streaming else upstream.down_since

    def wants_good_replicas(self) -> bool:
        config = self._engine.config
        return config[MIN_REPLICAS_TO_WRITE] > 0 and config[MIN_REPLICAS_MAX_LAG] > 0

    def _follow(self, primary: Address, failover: bool) -> None:
        log.info("Now a replica of %s", primary)
        self._engine.status.set(Hold.REPLICA, True)
        self._engine.journal.set_relaying(True)
        self.upstream = self._dial(primary, failover)
        self._on_follow()

    def _lead(self) -> None:
        if self._feed.backlog is not None:
            self._feed.branch(self._feed.new_id())
        self._engine.journal.set_relaying(False)
        self.upstream = None
        self._engine.status.set(Hold.REPLICA, False)
        log.info("Now a primary")

    def _recover(self, position: Position | None) -> None:
        if position is None or position.db >= self._engine.keyspace.databases:
            return
        self._feed.start_at(position)
        if self.upstream is None:
            # Replicas may have bytes that this server has lost, so its next ones are a branch.
            self._feed.branch(self._feed.new_id())

    def _unblock_clients(self) -> None:
        for pending in [*self._engine.blocking.pendings(), *self._waits.waiting()]:
            pending.resolve(_UNBLOCKED)

    def _set_gates(self) -> None:
        gates, config = self._engine.gates, self._engine.config
        is_replica = self.upstream is not None
        if is_replica and config[REPLICA_READ_ONLY]:
            gates.refuse(Cause.READ_ONLY, _READ_ONLY, having=flag.WRITE)
        else:
            gates.open(Cause.READ_ONLY)
        for cause, gate, needed in (
            (Cause.STALE, self._while_stale, is_replica and not config[REPLICA_SERVE_STALE_DATA]),
            (
                Cause.TOO_FEW_REPLICAS,
                self._while_too_few,
                not is_replica and self.wants_good_replicas(),
            ),
        ):
            if needed:
                gates.close(cause, gate)
            else:
                gates.open(cause)

    def _while_stale(self, client: Client, flags: int) -> Reply:
        upstream = self.upstream
        return None if flags & flag.STALE or upstream is None or upstream.is_up else _STALE

    def _while_too_few(self, client: Client, flags: int) -> Reply:
        needed = self._engine.config[MIN_REPLICAS_TO_WRITE]
        return _TOO_FEW if flags & flag.WRITE and self._feed.good_count() < needed else None
