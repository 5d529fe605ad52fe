"""One server's replication, put together without threads or sockets."""

from collections.abc import Callable
from random import Random

from keydbpy.config.settings.replication import Address
from keydbpy.cron.ledger import Ledger
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.log import log
from keydbpy.observe.pause import Pauses
from keydbpy.persistence.persistence import Persistence
from keydbpy.replication.downstream import Downstream
from keydbpy.replication.failover import Failover
from keydbpy.replication.feed import Feed
from keydbpy.replication.network import Network
from keydbpy.replication.role import Role
from keydbpy.replication.script_failures import ScriptFailures
from keydbpy.replication.upload import Background
from keydbpy.replication.upstream import Upstream
from keydbpy.replication.waits import Waits


class Replication:
    """Its owner calls `tick` ten times a second, and `serve_link` over and over."""

    def __init__(
        self,
        engine: Engine,
        persistence: Persistence,
        pauses: Pauses,
        ledger: Ledger,
        network: Network,
        background: Background,
        chance: Random,
        held_limit: Callable[[], int],
        on_follow: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_follow` is called once there is a new primary for `serve_link` to dial."""

        def dial(address: Address, failover: bool) -> Upstream:
            return Upstream(
                address, network, persistence, self.feed, ledger, self.script_failures, failover
            )

        self.engine = engine
        self.script_failures = ScriptFailures(engine.clock)
        self.feed = Feed(engine, chance, held_limit)
        self.downstream = Downstream(engine, persistence.dataset, self.feed, background)
        self.waits = Waits(engine, persistence, self.feed)
        self.role = Role(engine, self.feed, self.waits, dial, on_follow)
        self.failover = Failover(engine, self.feed, self.role, pauses)
        # Set as the server stops, so that the stream ends where the last snapshot does.
        self.quiet = False
        # Set while a cluster's replica waits to reach this server's offset, which must not move.
        self.is_handing_over = False
        self._served: Upstream | None = None
        persistence.on_durable.append(self.waits.review)

    def is_idle(self) -> bool:
        """Whether `tick` may be left out."""
        return self.feed.backlog is None and self.failover.plan is None

    def tick(self) -> bool:
        """Needs no lock, and a commit afterwards. Returns whether `tend` has work."""
        self.feed.drop_silent()
        self.waits.review()
        if self.failover.plan is not None:
            return True
        if not self.quiet and not self.is_handing_over:
            self.downstream.ping_if_due()
        return self._backlog_is_unused()

    def tend(self, call: Call) -> None:
        """With every lock held."""
        self.failover.advance(call)
        if self._backlog_is_unused():
            log.info("Freeing the replication backlog: no replica within repl-backlog-ttl")
            self.feed.forget("the backlog was freed")

    def serve_link(self, dispatcher: Dispatcher) -> bool:
        """On the link's thread, which may block. False if there is nothing to do just now."""
        upstream = self.role.upstream
        if self._served is not None and self._served is not upstream:
            self._served.close()
        self._served = upstream
        return upstream is not None and upstream.step(dispatcher)

    def _backlog_is_unused(self) -> bool:
        return self.downstream.backlog_is_unused(self.role.upstream is not None)
