"""Tells the log and the subscribers of one channel about what goes wrong with jobs."""

import json
from collections import deque
from typing import Final

from keydbpy.datatypes.job_rows import CAUSE_NAMES, LOST, Row
from keydbpy.engine.call import Call
from keydbpy.log import Throttle, log, shown
from keydbpy.pubsub.broker import CHANNEL, PATTERN, Broker
from shards.clock import Clock

NEWS_CHANNEL: Final = b"__keydbpy__:jobs"
_MISSES_KEPT: Final = 1000


class News:
    """For any thread. `call.db` is the job's database, and messages wait for the unit's record."""

    def __init__(self, clock: Clock, broker: Broker) -> None:
        # When, which job and in which database, newest last. Any thread may copy it.
        self.latest_misses: Final[deque[tuple[int, bytes, int]]] = deque(maxlen=_MISSES_KEPT)
        self._clock: Final = clock
        self._broker: Final = broker
        # Apart, so that a job that keeps failing does not hide another's first failure.
        self._first_failures: Final = Throttle(60, 60.0)
        self._later_failures: Final = Throttle(5, 60.0)
        self._misses: Final = Throttle(20, 60.0)
        self._stops: Final = Throttle(60, 60.0)
        self._ends: Final = Throttle(60, 60.0)

    def refused(self, call: Call, name: bytes, error: bytes, is_first: bool) -> None:
        lines = self._first_failures if is_first else self._later_failures
        self._warn(lines, call.db, name, "cannot run yet: %s", error)

    def failed(self, call: Call, name: bytes, row: Row, is_first: bool) -> None:
        lines = self._first_failures if is_first else self._later_failures
        event, what = ("lost", "lost a run: %s") if row.status == LOST else ("failed", "failed: %s")
        self._warn(lines, call.db, name, what, row.text)
        self._publish(call, event, name, due=row.due, attempt=row.attempt, error=row.text)

    def missed(self, call: Call, name: bytes, row: Row) -> None:
        cause = CAUSE_NAMES[row.cause]
        self.latest_misses.append((self._clock.now_ms(), name, call.db))
        if self._misses.allows(self._clock.monotonic()):
            log.warning(
                "Job %s in database %d missed %d slot(s), from %d to %d: %s",
                shown(name), call.db, row.slots, row.due, row.through, cause.decode(),
            )  # fmt: skip
        self._publish(
            call, "missed", name, due=row.due, through=row.through, slots=row.slots, cause=cause
        )

    def paused(self, call: Call, name: bytes, error: bytes) -> None:
        self._warn(self._stops, call.db, name, "is paused, as PAUSE-AFTER asks: %s", error)
        self._publish(call, "paused", name, error=error)

    def died(self, call: Call, name: bytes, due: int, error: bytes) -> None:
        self._warn(self._stops, call.db, name, "is now a dead letter: %s", error)
        self._publish(call, "dead", name, due=due, error=error)

    def ended(self, db: int, name: bytes, how: bytes) -> None:
        if self._ends.allows(self._clock.monotonic()):
            log.info("Job %s in database %d has ended: %s", shown(name), db, how.decode())

    def broke(self) -> None:
        """While an exception is being handled."""
        if self._later_failures.allows(self._clock.monotonic()):
            log.exception("internal error in a job's run")

    def _warn(self, lines: Throttle, db: int, name: bytes, what: str, error: bytes) -> None:
        if lines.allows(self._clock.monotonic()):
            log.warning("Job %s in database %d %s", shown(name), db, what % shown(error))

    def _publish(self, call: Call, event: str, name: bytes, **facts: int | bytes) -> None:
        broker = self._broker
        if broker.subscriber_count(CHANNEL, NEWS_CHANNEL) or broker.name_count(PATTERN):
            fields = {"event": event, "db": call.db, "job": name, **facts}
            broker.publish(
                call, CHANNEL, NEWS_CHANNEL, json.dumps(fields, default=text_of).encode()
            )


def text_of(data: bytes) -> str:
    """For JSON and for labels, which cannot hold bytes that are not UTF-8."""
    return data.decode(errors="backslashreplace")
