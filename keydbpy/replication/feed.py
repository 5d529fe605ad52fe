"""The stream that this server offers: its history, its backlog and the replicas that read it."""

from collections.abc import Callable
from random import Random
from threading import Lock

from keydbpy.config.settings.replication import (
    MIN_REPLICAS_MAX_LAG,
    REPL_BACKLOG_SIZE,
    REPL_TIMEOUT,
)
from keydbpy.engine.client import MUTED, Client
from keydbpy.engine.engine import Engine
from keydbpy.engine.position import Position
from keydbpy.log import log
from keydbpy.replication import foreign
from keydbpy.replication.backlog import Backlog
from keydbpy.replication.history import History, random_id
from keydbpy.replication.replica import Introduction, Replica, Stage
from keydbpy.replication.traffic import Traffic


class Feed:
    """The journal's follower. It only ever queues bytes, so no replica can stall a write.

    `_mutex` guards the backlog and the replicas, so a replica that joins misses no byte and
    gets none twice. It is taken after the journal's commit lock, and only links are used
    while it is held. `replicas` is replaced, never changed, so it may be read without.
    """

    def __init__(self, engine: Engine, chance: Random, held_limit: Callable[[], int]) -> None:
        self.history = History(random_id(chance))
        self.backlog: Backlog | None = None
        self.replicas: list[Replica] = []
        # The most that may wait in memory for one replica; 0 is no limit.
        self.held_limit = held_limit
        self.traffic = Traffic(engine.clock)
        self._engine = engine
        self._journal = engine.journal
        self._clock = engine.clock
        self._chance = chance
        self._mutex = Lock()
        engine.config.watch(REPL_BACKLOG_SIZE, self._resize)

    # The history. These are called with every lock held.

    def start_at(self, start: Position) -> None:
        """The data now stands at `start`, and nothing before that can be served."""
        self._journal.set_follower(None, start)
        self.drop_all("this server's data was replaced")
        self.history.replace(start.history)
        with self._mutex:
            self.backlog = Backlog(start.offset, self._engine.config[REPL_BACKLOG_SIZE])
        self._journal.set_follower(self._take, start)

    def start_if_needed(self) -> None:
        if self.backlog is None:
            self.start_at(Position(self.new_id(), self._journal.stream_offset(), 0))
            # The AOF learns of the new history with its next batch, so let there be one.
            self._journal.announce([b"PING"])

    def forget(self, reason: str) -> None:
        """Stop keeping a stream. From here on the data shares no history with any other."""
        self.history.replace(self.new_id())
        self._journal.set_follower(None, Position(b"", self._journal.stream_offset(), 0))
        self.drop_all(reason)
        with self._mutex:
            self.backlog = None

    def branch(self, new_id: bytes) -> None:
        """Go on under another id. Replicas learn of it by reconnecting."""
        self.history.branch(new_id, self._journal.stream_offset())
        self._journal.rename_history(new_id)
        self.drop_all("the replication id has changed")

    def new_id(self) -> bytes:
        return random_id(self._chance)

    # Replicas joining. These too are called with every lock held, and the journal committed.

    def resume(self, client: Client, history: bytes, offset: int) -> bool:
        """Serve a replica from the backlog, if that has all that it lacks."""
        traits = client.extension(Introduction)
        if not self.history.passes_through(history, offset):
            return False
        with self._mutex:
            missing = None if self.backlog is None else self.backlog.since(offset)
            if missing is None or (not traits.is_keydbpy and foreign.obstacle_in(missing)):
                return False
            new_id = b" " + self.history.id if traits.takes_new_id else b""
            answer = b"+CONTINUE%b\r\n%b" % (new_id, missing)
            # It would be dropped for that much output, and come back for the same.
            if 0 < self.held_limit() <= len(answer):
                return False
            replica = self._add(client, Stage.ONLINE)
            replica.send(answer)
            self.traffic.sent += len(answer)
        log.info("Replica %s resumes, %d bytes behind", replica, len(missing))
        return True

    def join(self, client: Client) -> Replica:
        """Hold the stream for a replica that is to get a snapshot of this moment."""
        assert self.backlog is not None
        self._journal.forget_selection()
        with self._mutex:
            replica = self._add(client, Stage.RECEIVING_SNAPSHOT)
            if replica.traits.acknowledges:
                client.link.push(b"+FULLRESYNC %b %d\r\n" % (self.history.id, self.backlog.end))
        log.info("Replica %s needs a full sync", replica)
        return replica

    # From any thread.

    def find(self, client_id: int) -> Replica | None:
        return next((one for one in self.replicas if one.client_id == client_id), None)

    def send_snapshot(self, replica: Replica, part: bytes) -> None:
        with self._mutex:
            replica.link.push(part)
            self.traffic.sent += len(part)

    def end_snapshot(self, replica: Replica, last_bytes: bytes) -> None:
        with self._mutex:
            replica.link.push(last_bytes)
            self.traffic.sent += len(last_bytes)
            replica.last_heard = self._clock.monotonic()
            if replica.traits.wants_snapshot_only:
                replica.link.hang_up(drain=True)
            elif replica.traits.takes_end_mark:
                replica.stage = Stage.LOADING_SNAPSHOT
            else:
                replica.go_online()

    def acknowledge(self, replica: Replica, offset: int, durable: int) -> None:
        with self._mutex:
            replica.acknowledged = max(replica.acknowledged, offset)
            replica.durable = max(replica.durable, durable)
            replica.last_heard = self._clock.monotonic()
            if replica.stage is not Stage.LOADING_SNAPSHOT:
                return
            replica.go_online()
        log.info("Replica %s is in sync", replica)

    def good_count(self) -> int:
        now = self._clock.monotonic()
        max_lag = self._engine.config[MIN_REPLICAS_MAX_LAG]
        return sum(one.online and one.lag(now) <= max_lag for one in self.replicas)

    def behind(self, offset: int) -> int:
        """How many replicas are expected to report this offset and have not."""
        return sum(one.reports and one.acknowledged < offset for one in self.replicas)

    def drop_silent(self) -> None:
        now = self._clock.monotonic()
        for replica in self.replicas:
            # Loading takes as long as it takes; the limit on held bytes bounds the wait.
            expected = replica.stage is Stage.RECEIVING_SNAPSHOT or replica.reports
            if expected and now - replica.last_heard > self._engine.config[REPL_TIMEOUT]:
                self.drop(replica, "no sign of life within repl-timeout")

    def drop(self, replica: Replica, reason: str) -> None:
        if self._remove(replica):
            log.warning("Dropping replica %s: %s", replica, reason)
            replica.link.hang_up()

    def drop_all(self, reason: str) -> None:
        for replica in self.replicas:
            self.drop(replica, reason)

    def note_gone(self, replica: Replica) -> None:
        if self._remove(replica):
            log.info("Replica %s has disconnected", replica)

    def _take(self, data: bytes) -> None:
        unfit: list[tuple[Replica, str]] = []
        with self._mutex:
            assert self.backlog is not None
            self.backlog.add(data)
            for replica in self.replicas:
                reason = self._obstacle(replica, data)
                if reason is None:
                    replica.send(data)
                    self.traffic.sent += len(data)
                else:
                    unfit.append((replica, reason))
        for replica, reason in unfit:
            self.drop(replica, reason)

    def _obstacle(self, replica: Replica, data: bytes) -> str | None:
        if replica.stage is not Stage.ONLINE and 0 < self.held_limit() < replica.held_bytes:
            return "writes during its full sync passed client-output-buffer-limit"
        if replica.traits.is_keydbpy or replica.traits.wants_snapshot_only:
            return None
        return foreign.obstacle_in(data)

    def _add(self, client: Client, stage: Stage) -> Replica:
        self._engine.clients.make_replica(client)
        client.replies_skipped = MUTED
        replica = Replica(client, stage, self._clock.monotonic())
        self.replicas = [*self.replicas, replica]
        return replica

    def _remove(self, replica: Replica) -> bool:
        with self._mutex:
            present = replica in self.replicas
            self.replicas = [other for other in self.replicas if other is not replica]
            return present

    def _resize(self, size: int) -> None:
        with self._mutex:
            if self.backlog is not None:
                self.backlog.resize(size)
