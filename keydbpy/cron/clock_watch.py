"""Jobs that wait for a far slot because the clock was ahead, and has been set back.

No run is repeated unless someone asks, so these are only counted and logged until JOB REWIND.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Final

from keydbpy.cron.slots import CLOCK_SLACK_MS, is_held_by_clock
from keydbpy.datatypes.job import Job
from keydbpy.engine.call import Call
from keydbpy.keyspace.entries import POSITIONS
from keydbpy.keyspace.table import Table
from keydbpy.log import log
from shards.clock import Clock
from shards.routing import STRIPES

ADVICE: Final = "JOB REWIND puts jobs back on schedule"
_RECOUNT_SECONDS: Final = 60
_JOBS_PER_SLICE: Final = 256

# Has a worker call the function soon, with the lock of the given stripe.
InStripe = Callable[[int, Callable[[Call], None]], None]


def _held_among(table: Table, names: list[bytes], now: int) -> Iterator[tuple[bytes, Job]]:
    for name in names:
        job = table.get(name)
        if isinstance(job, Job) and is_held_by_clock(job, now):
            yield name, job


class ClockWatch:
    """Counts held jobs, a slice at a time, when there is reason to think that there are any.

    `tick` belongs to one thread, and starts a count only when none is under way. The slices of a
    count follow one another, so nothing here needs a lock.
    """

    def __init__(self, clock: Clock) -> None:
        # As of the last count.
        self.held = 0
        self._clock: Final = clock
        self._wanted = True
        self._counting = False
        self._counted_at = 0.0
        # The greatest lead of the wall clock over the steady one since the last count.
        self._lead = float("-inf")

    def recount(self) -> None:
        """From any thread."""
        self._wanted = True

    def tick(self, jobs_run_here: bool, in_stripe: InStripe) -> None:
        elapsed = self._clock.monotonic()
        lead = self._clock.now_ms() - elapsed * 1000
        if not jobs_run_here or lead < self._lead - CLOCK_SLACK_MS:
            self._wanted = True
        self._lead = max(self._lead, lead)
        is_stale = self.held > 0 and elapsed > self._counted_at + _RECOUNT_SECONDS
        if jobs_run_here and not self._counting and (self._wanted or is_stale):
            self._wanted, self._counting = False, True
            self._lead, self._counted_at = lead, elapsed
            in_stripe(0, partial(self._count, in_stripe, 0, 0, 0))

    def _count(self, in_stripe: InStripe, stripe: int, cursor: int, held: int, call: Call) -> None:
        """`cursor` is a database and a position in it."""
        tables, left = call.stripe(stripe).tables, _JOBS_PER_SLICE
        while left > 0 and cursor < len(tables) * POSITIONS:
            table = tables[cursor // POSITIONS]
            names, cursor = table.page_of_jobs(cursor, left)
            left -= len(names)
            held += sum([not job.paused for _, job in _held_among(table, names, call.now())])
        if left > 0:
            stripe, cursor = stripe + 1, 0
        if stripe < STRIPES:
            in_stripe(stripe, partial(self._count, in_stripe, stripe, cursor, held))
            return
        if held > self.held:
            log.warning("%d job(s) are held by a clock that has gone back. %s", held, ADVICE)
        self.held, self._counting = held, False
