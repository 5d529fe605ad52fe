"""A replica's bond with one primary, through any number of connections."""

from keydbpy.config.settings.replication import Address
from keydbpy.cron.handover import count_as_served
from keydbpy.cron.ledger import Ledger
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.log import log
from keydbpy.persistence.disk import reason
from keydbpy.persistence.persistence import Persistence
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.vintage import Vintage
from keydbpy.protocol.parser import ProtocolError
from keydbpy.replication.applier import Diverged
from keydbpy.replication.feed import Feed
from keydbpy.replication.network import LinkError, Network
from keydbpy.replication.script_failures import ScriptFailures
from keydbpy.replication.session import Session

_RETRY_SECONDS = 1.0
# Data that cannot be taken costs the primary a snapshot at each try, so those tries slow down.
_MAX_RETRY_SECONDS = 60.0
# A KeyDB that is there says something this often. After more silence, it was not there.
_KEYDB_PING_SECONDS = 11.0


class Upstream:
    """`step` is for the link's thread. Others only read it, or `cancel` it."""

    def __init__(
        self,
        address: Address,
        network: Network,
        persistence: Persistence,
        feed: Feed,
        ledger: Ledger,
        script_failures: ScriptFailures,
        failover: bool,
    ) -> None:
        self.address = address
        self.session: Session | None = None
        self.cancelled = False
        # When the link was last up, by the monotonic clock.
        self.down_since: float | None = None
        self.last_error = ""
        # For a FAILOVER: None until the primary-to-be has agreed, or the attempt has failed.
        self.took_over: bool | None = None
        # The data came from a KeyDB, whose stream does not say which slots of jobs have run.
        self.is_keydb = False
        self._failover = failover
        self._network = network
        self._persistence = persistence
        self._feed = feed
        self._ledger = ledger
        self._script_failures = script_failures
        # Only a full sync tells it, so it outlasts the session.
        self._vintage = Vintage()
        self._retry_at = float("-inf")
        self._patience = _RETRY_SECONDS
        self._heard_ms = 0

    @property
    def is_up(self) -> bool:
        session = self.session
        return session is not None and session.streaming

    def cancel(self) -> None:
        self.cancelled = True

    def step(self, dispatcher: Dispatcher) -> bool:
        """Connect, or serve the connection for a moment. False while waiting to try again."""
        clock = dispatcher.engine.clock
        if self.session is None and (self.cancelled or clock.monotonic() < self._retry_at):
            return False
        try:
            self._advance(dispatcher)
        except (Diverged, RdbError, ProtocolError) as error:
            log.error("Cannot take the data of the primary %s: %s", self.address, error)
            self.last_error = str(error)
            self._lose(dispatcher, self.last_error, self._next_wait(clock.monotonic()))
        except LinkError as error:
            self._lose(dispatcher, str(error), 0.0 if self.is_up else _RETRY_SECONDS)
        except OSError as error:
            self._lose(dispatcher, reason(error), 0.0 if self.is_up else _RETRY_SECONDS)
        except Exception:
            log.exception("Internal error on the link to the primary")
            self._lose(dispatcher, "an internal error", _MAX_RETRY_SECONDS)
        return True

    def settle_jobs(self, call: Call) -> None:
        """Count the slots that were due while a KeyDB primary was there as served by it."""
        if self.is_keydb and self._heard_ms:
            count_as_served(self._ledger, call, self._heard_ms)

    def close(self) -> None:
        session, self.session = self.session, None
        if session is not None:
            session.close()

    def _advance(self, dispatcher: Dispatcher) -> None:
        session = self.session
        if session is None:
            self.session = session = Session(
                dispatcher,
                self._persistence,
                self._feed,
                self._script_failures,
                self._vintage,
                lambda: not self.cancelled,
            )
            session.open(self._network, self.address, self._failover and self.took_over is None)
        session.step()
        handshake = session.handshake
        if handshake is not None and handshake.accepted:
            self.took_over = True
        if handshake is not None and session.streaming:
            self.is_keydb = handshake.primary_is_keydb
            self.last_error = ""
            clock = dispatcher.engine.clock
            silence = clock.monotonic() - session.last_heard
            was_cut = silence > _KEYDB_PING_SECONDS
            self._heard_ms = clock.now_ms() - (int(silence * 1000) if was_cut else 0)

    def _next_wait(self, now: float) -> float:
        recent = now - self._retry_at < 10 * _MAX_RETRY_SECONDS
        self._patience = min(2 * self._patience, _MAX_RETRY_SECONDS) if recent else _RETRY_SECONDS
        return self._patience

    def _lose(self, dispatcher: Dispatcher, why: str, wait: float) -> None:
        session = self.session
        assert session is not None
        now = dispatcher.engine.clock.monotonic()
        was_up = session.streaming
        if self.took_over is None:
            self.took_over = session.handshake is not None and session.handshake.accepted
        self.close()
        self._retry_at = now + wait
        if was_up:
            self.down_since = now
        if self.cancelled:
            return
        if was_up and self.is_keydb:
            dispatcher.exclusively(lambda call: None if self.cancelled else self.settle_jobs(call))
        if why != self.last_error:
            log.warning("No link to the primary %s: %s", self.address, why)
        self.last_error = why
