"""Answers servers that ask to be replicas, and keeps their links alive."""

from keydbpy.config.settings.replication import REPL_BACKLOG_TTL, REPL_PING_PERIOD
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.engine import Engine
from keydbpy.log import Throttle, log
from keydbpy.persistence.dataset import Dataset
from keydbpy.persistence.rdb.format import Audience
from keydbpy.persistence.snapshot import Snapshot
from keydbpy.protocol.replies import CommandError
from keydbpy.replication import foreign
from keydbpy.replication.feed import Feed
from keydbpy.replication.replica import Introduction
from keydbpy.replication.upload import Background, Upload


class Downstream:
    def __init__(
        self, engine: Engine, dataset: Dataset, feed: Feed, background: Background
    ) -> None:
        self.full_syncs = 0
        self.resumed = 0
        self.not_resumed = 0
        self._engine = engine
        self._dataset = dataset
        self._feed = feed
        self._background = background
        # By client id. An entry is added and removed on that client's worker.
        self._uploads: dict[int, Upload] = {}
        self._last_ping = self._last_needed = engine.clock.monotonic()
        self._refusal_lines = Throttle(1, 60.0)
        engine.hooks.client_closed.listen(self._note_closed)

    def serve(self, call: Call, history: bytes, offset: int) -> None:
        """Make the caller a replica, which has `offset` bytes of `history`. Exclusive."""
        client = call.client
        self.check_fit(client)
        self._feed.start_if_needed()
        self._last_needed = self._engine.clock.monotonic()
        if not self._engine.journal.commit():
            raise CommandError("NOMASTERLINK Can't SYNC while the AOF cannot be written")
        if self._feed.resume(client, history, offset):
            self.resumed += 1
            return
        self.full_syncs += 1
        self.not_resumed += history != b"?"
        replica = self._feed.join(client)
        snapshot = self._snapshot_for(replica.traits)
        upload = Upload(self._feed, replica, snapshot, self._background, self._engine.clock)
        self._uploads[client.id] = upload
        upload.start()

    def ping_if_due(self) -> None:
        now = self._engine.clock.monotonic()
        if not self._feed.replicas:
            self._last_ping = now
        elif now - self._last_ping >= self._engine.config[REPL_PING_PERIOD]:
            self._last_ping = now
            self._engine.journal.announce([b"PING"])

    def backlog_is_unused(self, is_replica: bool) -> bool:
        """A replica keeps its backlog, because it may be promoted."""
        now = self._engine.clock.monotonic()
        if is_replica or self._feed.replicas or self._feed.backlog is None:
            self._last_needed = now
        return 0 < self._engine.config[REPL_BACKLOG_TTL] < now - self._last_needed

    def reset_counts(self) -> None:
        self.full_syncs = self.resumed = self.not_resumed = 0

    def check_fit(self, client: Client) -> None:
        traits = client.extension(Introduction)
        if traits.is_keydbpy or traits.wants_snapshot_only:
            return
        obstacle = foreign.obstacle_at(self._engine.keyspace) if traits.wants_keys else None
        reason = foreign.TOO_OLD if traits.is_keydb else obstacle
        if reason is not None:
            if self._refusal_lines.allows(self._engine.clock.monotonic()):
                log.warning("Refusing replica %s: %s", client.address, reason)
            raise CommandError(f"ERR replica refused: {reason}")

    def _snapshot_for(self, traits: Introduction) -> Snapshot:
        if not traits.wants_keys:
            return self._dataset.snapshot_without_keys(traits.wants_functions)
        return self._dataset.snapshot({}, None if traits.wants_snapshot_only else Audience.REPLICA)

    def _note_closed(self, client: Client) -> None:
        if client.kind != "replica":
            return
        replica = self._feed.find(client.id)
        if replica is not None:
            self._feed.note_gone(replica)
        upload = self._uploads.pop(client.id, None)
        if upload is not None:
            upload.abandon()
