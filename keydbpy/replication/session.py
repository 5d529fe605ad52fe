"""One connection to a primary: the handshake, perhaps a snapshot, then the stream."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import UUID

from keydbpy.config.settings.replication import REPL_TIMEOUT, Address
from keydbpy.engine.call import Call
from keydbpy.engine.client import Link
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.position import Position, position_in_aux
from keydbpy.log import log
from keydbpy.persistence.persistence import Persistence
from keydbpy.persistence.vintage import Vintage, is_from_before_redis_7
from keydbpy.protocol.encoder import encode_command
from keydbpy.protocol.parser import ProtocolError
from keydbpy.replication.applier import Applier
from keydbpy.replication.download import Download
from keydbpy.replication.feed import Feed
from keydbpy.replication.handshake import Handshake, Resumed, SnapshotFollows
from keydbpy.replication.network import LinkError, Network, Wire
from keydbpy.replication.script_failures import ScriptFailures
from shards.locks import EVERYTHING, SCRIPT_LOCK

_ACK_SECONDS = 1.0
_MAX_UNSYNCED = 64


class Cancellation(Link):
    """The link of the primary's client, by which any thread can end the session."""

    def __init__(self) -> None:
        super().__init__()
        self.requested = False

    def hang_up(self, drain: bool = False) -> None:
        self.requested = True


class Session:
    """Driven by the link's thread. Any failure raises, and the owner then calls `close`.

    It changes the data only under the script lock, having checked there that it is still
    wanted. A change of role holds that lock too, so nothing is applied after one.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        persistence: Persistence,
        feed: Feed,
        script_failures: ScriptFailures,
        vintage: Vintage,
        wanted: Callable[[], bool],
    ) -> None:
        self.streaming = False
        self.download: Download | None = None
        self.handshake: Handshake | None = None
        self._dispatcher = dispatcher
        self._engine = engine = dispatcher.engine
        self._persistence = persistence
        self._feed = feed
        self._vintage = vintage
        self._wanted = wanted
        self._wire: Wire | None = None
        self._cancellation = Cancellation()
        self._client = engine.clients.new("master")
        self._client.replaying = True
        self._client.link = self._cancellation
        self._applier = Applier(self._client, script_failures)
        self.last_heard = self._last_ack = engine.clock.monotonic()
        self._reported = (-1, -1)
        # (journal offset, stream offset) of reports that the AOF has not yet synced.
        self._unsynced: deque[tuple[int, int]] = deque(maxlen=_MAX_UNSYNCED)
        self._durable = -1

    def open(self, network: Network, address: Address, failover: bool) -> None:
        engine = self._engine
        self._commit()
        self._wire = network.connect(address, self._check_alive)
        self._client.address = str(address)
        self._client.local_address = self._wire.local_address
        uuid = str(UUID(self._feed.new_id()[:32].decode())).encode()
        position = engine.journal.position()
        self.handshake = Handshake(
            engine.config, network.listening_port(), uuid, position, failover
        )
        self._send(self.handshake.greeting)

    def step(self) -> None:
        """Wait a moment for input, and act on it."""
        data = self._receive()
        if self.streaming:
            if data:
                self._follow(data)
            self._report(idle=not data)
        elif data:
            self._shake_hands(data)

    def close(self) -> None:
        self.streaming = False
        self.download = None
        self._engine.retire(self._client)
        if self._wire is not None:
            self._wire.close()

    def _shake_hands(self, data: bytes) -> None:
        handshake = self.handshake
        assert handshake is not None
        self._send(handshake.feed(data))
        if handshake.outcome is None:
            return
        if isinstance(handshake.outcome, Resumed):
            self._resume(handshake.outcome, handshake.primary_is_keydb)
            rest = handshake.rest
        else:
            rest = self._load(handshake.outcome, handshake.rest, handshake.primary_is_keydb)
        self._client.db = self._engine.journal.stream_db()
        self._client.extension(Vintage).before_redis_7 = self._vintage.before_redis_7
        self._engine.clients.register(self._client)
        self.last_heard = self._engine.clock.monotonic()
        self.streaming = True
        self._follow(rest)
        self._report(idle=True)

    def _resume(self, outcome: Resumed, from_keydb: bool) -> None:
        with self._holding(EVERYTHING):
            if outcome.history is not None and outcome.history != self._feed.history.id:
                self._feed.branch(outcome.history)
            if from_keydb:
                self._keep_no_position()
        log.info("Resumed from the primary's backlog")

    def _load(self, header: SnapshotFollows, first: bytes, from_keydb: bool) -> bytes:
        """Returns what followed the snapshot. Until it is all read, the old data stays."""
        log.info("Receiving a full sync")
        self.download = download = Download(header, first, self._await_data)
        transfer = self._persistence.receive()
        try:
            transfer.load(download.read)
            recorded = position_in_aux(transfer.aux)
            start = Position(header.history, header.offset, recorded.db if recorded else 0)
            with self._holding(EVERYTHING) as call:
                transfer.install(call, lambda: self._adopt(start, from_keydb))
        finally:
            transfer.close()
        self.download = None
        self._vintage.before_redis_7 = from_keydb or is_from_before_redis_7(transfer.aux)
        log.info("Loaded a full sync of %d bytes", download.bytes_read)
        return download.rest

    def _adopt(self, start: Position, from_keydb: bool) -> None:
        self._feed.start_at(start)
        if from_keydb:
            self._keep_no_position()

    def _keep_no_position(self) -> None:
        """A KeyDB's jobs are settled here by the clock, so no offset stands for one data set."""
        self._engine.journal.rename_history(b"")

    def _follow(self, data: bytes) -> None:
        self._dispatcher.stats.bytes_in += len(data)
        try:
            has_unit = self._applier.feed(data)
        except (ProtocolError, MemoryError):
            # From the backlog, the same bytes would only come again.
            with self._holding(EVERYTHING) as call:
                self._forget_history(call)
            raise
        if has_unit:
            with self._holding(SCRIPT_LOCK):
                self._apply()
            self._commit()

    def _apply(self) -> None:
        try:
            self._applier.apply(self._dispatcher)
        except Exception:
            self._dispatcher.exclusively(self._forget_history)
            raise

    def _forget_history(self, call: Call) -> None:
        self._feed.forget("this server must sync again")

    def _report(self, idle: bool) -> None:
        """Send an ACK: when asked, every second, and when the stream has come to rest."""
        now = self._engine.clock.monotonic()
        due = self._applier.ack_wanted or now - self._last_ack >= _ACK_SECONDS
        if not due and not idle:
            return
        offset = self._engine.journal.stream_offset()
        state = (offset, self._durable_offset(offset))
        if due or state != self._reported:
            report = [b"REPLCONF", b"ACK", b"%d" % offset]
            if state[1] >= 0:
                report += [b"FACK", b"%d" % state[1]]
            self._send(encode_command(report))
            self._reported, self._last_ack = state, now
            self._applier.ack_wanted = False

    def _durable_offset(self, offset: int) -> int:
        if not self._persistence.aof_enabled():
            return -1
        if offset != self._reported[0] or (offset != self._durable and not self._unsynced):
            entry = (self._engine.journal.committed, offset)
            # When full, the oldest entries stay, or a slow disk would never reach any.
            if len(self._unsynced) == _MAX_UNSYNCED:
                self._unsynced.pop()
            self._unsynced.append(entry)
        while self._unsynced and self._unsynced[0][0] <= self._persistence.durable_offset():
            self._durable = self._unsynced.popleft()[1]
        return self._durable

    @contextmanager
    def _holding(self, locks: int) -> Iterator[Call]:
        """The script lock stays however many units run, which keeps snapshots and new roles out."""
        dispatcher, unit = self._dispatcher, self._dispatcher.unit
        try:
            dispatcher.entrance.enter(locks)
            unit.holder.end_wait()
            unit.kept = SCRIPT_LOCK
            self._check_wanted()
            dispatcher.call.as_server()
            yield dispatcher.call
        finally:
            unit.kept = 0
            dispatcher.finish()

    def _commit(self) -> None:
        if not self._engine.journal.commit():
            raise LinkError("this server cannot write its AOF")

    def _send(self, data: bytes) -> None:
        assert self._wire is not None
        if data:
            self._wire.send(data)

    def _receive(self) -> bytes | None:
        assert self._wire is not None
        data = self._wire.receive()
        if data == b"":
            syncing = self.handshake is not None and self.handshake.accepted and not self.streaming
            when = " during the full sync; its own log may say why" if syncing else ""
            raise LinkError(f"it closed the connection{when}")
        if data:
            self._feed.traffic.received += len(data)
            self.last_heard = self._client.last_active = self._engine.clock.monotonic()
        self._check_alive()
        return data

    def _await_data(self) -> bytes:
        while not (data := self._receive()):
            pass
        # A primary drops a replica that says nothing for too long, and skips empty lines.
        if self.last_heard - self._last_ack >= _ACK_SECONDS:
            self._last_ack = self.last_heard
            self._send(b"\n")
        return data

    def _check_alive(self) -> None:
        self._check_wanted()
        if self._engine.clock.monotonic() - self.last_heard > self._engine.config[REPL_TIMEOUT]:
            raise LinkError("no sign of life within repl-timeout")

    def _check_wanted(self) -> None:
        if self._cancellation.requested or not self._wanted():
            raise LinkError("this server closed it")
