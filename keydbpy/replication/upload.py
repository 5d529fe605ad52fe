"""Sends a snapshot to one replica, no faster than the replica takes it."""

from collections.abc import Callable

from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.log import log
from keydbpy.persistence.snapshot import Snapshot
from keydbpy.replication.feed import Feed
from keydbpy.replication.replica import Replica
from shards.clock import Clock

# Runs a task soon, on the one thread that reads snapshots for replicas.
Background = Callable[[Callable[[Dispatcher], None]], None]

_BYTES_PER_STEP = 512 * 1024


class Upload:
    """It has one step queued at most, and one step's bytes in its link.

    A peer that cannot find an end mark needs the length first, so its snapshot is gathered
    in memory, within the feed's limit.
    """

    def __init__(
        self, feed: Feed, replica: Replica, snapshot: Snapshot, background: Background, clock: Clock
    ) -> None:
        self._feed = feed
        self._replica = replica
        self._snapshot: Snapshot | None = snapshot
        self._background = background
        self._clock = clock
        self._end_mark = feed.new_id()
        self._gathered = bytearray()

    def start(self) -> None:
        if self._replica.traits.takes_end_mark:
            self._replica.link.push(b"$EOF:%b\r\n" % self._end_mark)
        self._go_on()

    def abandon(self) -> None:
        self._background(lambda _: self._close())

    def _go_on(self) -> None:
        self._background(self._step)

    def _step(self, dispatcher: Dispatcher) -> None:
        try:
            if self._snapshot is not None:
                self._send_some(self._snapshot, dispatcher)
        except Exception:
            log.exception("A full sync failed")
            self._give_up("its snapshot could not be made")

    def _send_some(self, snapshot: Snapshot, dispatcher: Dispatcher) -> None:
        replica = self._replica
        replica.last_heard = self._clock.monotonic()
        wanted = len(self._gathered) + _BYTES_PER_STEP
        while len(self._gathered) < wanted and (chunk := snapshot.read(dispatcher)):
            self._gathered += chunk
        if len(self._gathered) < wanted:
            self._finish()
        elif replica.traits.takes_end_mark:
            self._feed.send_snapshot(replica, bytes(self._gathered))
            self._gathered.clear()
            replica.link.when_drained(self._go_on)
        elif 0 < self._feed.held_limit() < len(self._gathered):
            self._give_up("without 'capa eof', its snapshot is too large to hold")
        else:
            # Until the length comes, empty lines show that this server is alive.
            replica.link.push(b"\n")
            self._go_on()

    def _finish(self) -> None:
        if self._replica.traits.takes_end_mark:
            data = bytes(self._gathered) + self._end_mark
        else:
            data = b"$%d\r\n%b" % (len(self._gathered), bytes(self._gathered))
        self._close()
        self._feed.end_snapshot(self._replica, data)

    def _give_up(self, reason: str) -> None:
        self._feed.drop(self._replica, reason)
        self._close()

    def _close(self) -> None:
        snapshot, self._snapshot = self._snapshot, None
        self._gathered.clear()
        if snapshot is not None:
            snapshot.close()
