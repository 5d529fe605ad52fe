"""`FAILOVER`: a primary hands its role to a replica, and no write is lost."""

from dataclasses import dataclass

from keydbpy.config.settings.replication import Address
from keydbpy.engine.call import Call
from keydbpy.engine.engine import Engine
from keydbpy.log import log
from keydbpy.observe.pause import Pauses
from keydbpy.replication.feed import Feed
from keydbpy.replication.role import Role
from keydbpy.replication.waits import REQUEST_ACKS

_PAUSE = "failover"


@dataclass(frozen=True)
class Plan:
    # None means whichever replica catches up first.
    target: Address | None
    # By the monotonic clock.
    deadline: float
    # At the deadline, go ahead rather than give up.
    force: bool


class Failover:
    """Writes wait from `start` until it ends. Changed with every lock held, between units."""

    def __init__(self, engine: Engine, feed: Feed, role: Role, pauses: Pauses) -> None:
        self.plan: Plan | None = None
        self._engine = engine
        self._feed = feed
        self._role = role
        self._pauses = pauses

    def state(self) -> str:
        if self.plan is None:
            return "no-failover"
        return "waiting-for-sync" if self._role.upstream is None else "failover-in-progress"

    def start(self, call: Call, plan: Plan) -> None:
        if self._role.upstream is not None:
            return
        log.info("FAILOVER to %s requested", plan.target or "any replica")
        self.plan = plan
        self._pauses.begin(_PAUSE)
        self._engine.journal.announce(REQUEST_ACKS)

    def advance(self, call: Call) -> None:
        plan, upstream = self.plan, self._role.upstream
        if plan is None:
            return
        if upstream is None:
            self._hand_over_if_ready(call, plan)
        elif upstream.took_over:
            log.info("FAILOVER to %s is complete", upstream.address)
            self._end()
        elif upstream.took_over is not None:
            self.abort(call, f"{upstream.address} did not take over")

    def abort(self, call: Call, reason: str) -> None:
        upstream = self._role.upstream
        if self.plan is None:
            return
        if upstream is None or not upstream.took_over:
            log.warning("FAILOVER aborted: %s", reason)
            self._role.change(call, None)
        self._end()

    def _hand_over_if_ready(self, call: Call, plan: Plan) -> None:
        target = self._caught_up(plan.target)
        late = self._engine.clock.monotonic() >= plan.deadline
        if target is None and late and plan.force:
            target = plan.target
        if target is not None:
            self._role.change(call, target, failover=True)
        elif late:
            self.abort(call, "no replica caught up in time")

    def _caught_up(self, target: Address | None) -> Address | None:
        offset = self._engine.journal.stream_offset()
        for replica in self._feed.replicas:
            wanted = target in (None, replica.address)
            if wanted and replica.online and replica.acknowledged >= offset:
                return replica.address
        return None

    def _end(self) -> None:
        self.plan = None
        self._pauses.end(_PAUSE)
