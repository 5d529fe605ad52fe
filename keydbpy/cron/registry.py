"""Keeps a reminder for every job key, and the little that is known of jobs besides their keys.

The key is the truth and its reminder only a hint. Everything about a table's jobs is guarded
by that table's stripe's lock.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from heapq import nlargest
from typing import Final

from keydbpy.cron.finished import DELETED, EXPIRED, REPLACED
from keydbpy.cron.history import failures_in_a_row
from keydbpy.cron.queues import Queues
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import OpenRun
from keydbpy.datatypes.job_plan import ALLOW
from keydbpy.datatypes.job_rows import FAILED, REFUSED
from keydbpy.datatypes.packed_words import first_word, pack, release
from keydbpy.datatypes.value import Scheduled
from keydbpy.keyspace.keyspace import Keyspace
from keydbpy.keyspace.table import Lease, Table
from shards.alarm import OFF, Alarm, Reminder
from shards.routing import locks_of, owner_of

ACTIVE: Final = 0
PAUSED: Final = 1
FAILING: Final = 2
STATE_NAMES: Final = [b"active", b"paused", b"failing"]

# For each table.
SLOWEST_KEPT: Final = 100
_DISCARDED_AT_ONCE: Final = 256
_LONGEST_LABEL: Final = 256


class Obstacle:
    """Why a job's pending run is refused on this node, and how often it has been."""

    def __init__(self) -> None:
        self.error = b""
        self.refusals = 0


class Home:
    """The jobs of one table. Reminders refer to this, so that a flushed table can be freed."""

    def __init__(self, table: Table) -> None:
        self.table: Table | None = table
        self.paused = 0
        self.failing: Final[dict[bytes, Job]] = {}
        # Those of the paused jobs that had failed as often as their PAUSE-AFTER allows.
        self.stopped: Final[dict[bytes, Job]] = {}
        self.obstacles: Final[dict[bytes, Obstacle]] = {}
        # The longest run of each of the slowest jobs, in microseconds, and the least of those.
        self.slowest: dict[bytes, int] = {}
        self.slow_enough = 0

    def note_slow(self, name: bytes, microseconds: int) -> None:
        self.slowest[name] = max(self.slowest.get(name, 0), microseconds)
        if len(self.slowest) > 2 * SLOWEST_KEPT:
            kept = nlargest(SLOWEST_KEPT, self.slowest.items(), key=lambda entry: entry[1])
            self.slowest = dict(kept)
            self.slow_enough = kept[-1][1]


class Hint(Reminder):
    """It is current while it is its job's `timer` and its home has a table."""

    def __init__(self, home: Home, worker: int, name: bytes, stripes: int) -> None:
        super().__init__(worker)
        self.home: Final = home
        self._name: Final = pack(((name,),))
        # The locks of the job's own key and of those that it declares.
        self.stripes: Final = stripes
        # As its home has counted it.
        self.state = ACTIVE

    def __dealloc__(self) -> None:
        release(self._name)

    @property
    def name(self) -> bytes:
        return first_word(self._name, 0, b"")


def hint_of(job: Job) -> Hint | None:
    """Says where a job is now. None if it is no longer the value of any key."""
    timer = job.timer
    hint = timer if isinstance(timer, Hint) else None
    return None if hint is None or hint.home.table is None else hint


class Registry:
    def __init__(
        self,
        keyspace: Keyspace,
        alarm: Alarm,
        workers: int,
        queues: Queues,
        on_removal: Callable[[int, bytes, Job, bytes], None],
    ) -> None:
        """`on_removal` is told the database, the name, the job, and how its key went."""
        # The jobs that have metrics of their own, first come, first served. Any thread may copy it.
        self.measured: Final[dict[Hint, None]] = {}
        self.most_measured = 0
        self._queues: Final = queues
        self._on_removal: Final = on_removal
        # The databases whose tables are being replaced, one by one.
        self._replacing: Final[set[int]] = set()
        self._keyspace: Final = keyspace
        self._alarm: Final = alarm
        self._workers: Final = workers
        self._homes: Final[list[dict[Table, Home]]] = [{} for _ in keyspace.stripes]
        keyspace.listen_for_jobs(self._on_job, self._on_replace)
        for stripe in keyspace.stripes:
            for table in stripe.tables:
                self._adopt(table)

    def home_of(self, table: Table) -> Home | None:
        """Safe without the lock, for statistics."""
        return self._homes[table.stripe].get(table)

    def arm(self, hint: Hint, job: Job, when: int) -> None:
        """After any change to a job: take note of its state, and be reminded at `when`."""
        status = job.tally.last_status()
        obstacles = hint.home.obstacles
        dossier = job.tally.dossier
        state = ACTIVE
        if dossier is not None:
            when = min(when, dossier.next_chore(job.plan.overlap == ALLOW))
            state = FAILING if dossier.untaken else ACTIVE
        if job.paused:
            state = PAUSED
        elif (
            job.in_transit or status in (FAILED, REFUSED) or (obstacles and hint.name in obstacles)
        ):
            state = FAILING
        if state != hint.state:
            _count_as(hint, job, state)
        self._alarm.set(hint, OFF if job.in_transit else when)

    def follow(self, hint: Hint, job: Job, run: OpenRun) -> None:
        """After a task's run was opened, changed or closed."""
        assert hint.home.table is not None
        self._queues.follow(hint.home.table, hint.name, job, job.own_dossier(), run)

    def on_expiry(self, table: Table, name: bytes) -> None:
        job = table.get(name)
        if isinstance(job, Job):
            self.retire(job)
            self._on_removal(table.db, name, job, EXPIRED)

    def on_tables_replaced(self) -> None:
        self._replacing.clear()

    def _on_job(
        self, table: Table, name: bytes, old: Scheduled | None, new: Scheduled | None
    ) -> None:
        if isinstance(old, Job):
            # A job that is being renamed has its new key already, and its old name has ended.
            hint = hint_of(old)
            if hint is not None and hint.home.table is table and hint.name == name:
                self.retire(old)
                if old is not new:
                    self._on_removal(table.db, name, old, REPLACED if table.has(name) else DELETED)
        if isinstance(new, Job):
            former = hint_of(new)
            if former is not None and former.home.table is not None:
                self.retire(new)
                self._on_removal(former.home.table.db, former.name, new, DELETED)
            self._add(self._homes[table.stripe][table], table, name, new)

    def _on_replace(self, old: Table, new: Table) -> None:
        if old.db not in self._replacing:
            self._replacing.add(old.db)
            self._queues.clear(old.db)
            for hint in list(self.measured):
                if hint.home.table is not None and hint.home.table.db == old.db:
                    del self.measured[hint]
        home = self._homes[old.stripe].pop(old)
        home.table = None
        home.failing.clear()
        home.stopped.clear()
        if old.job_count:
            self._alarm.discard(_hints_in(home, self._keyspace.lease(old)))
        self._adopt(new)

    def _adopt(self, table: Table) -> None:
        home = Home(table)
        self._homes[table.stripe][table] = home
        for name, job in table.jobs():
            if isinstance(job, Job):
                self._add(home, table, name, job)

    def _add(self, home: Home, table: Table, name: bytes, job: Job) -> None:
        self.retire(job)
        stripes = 1 << table.stripe | locks_of(list(job.keys))
        hint = Hint(home, owner_of(table.stripe, self._workers), name, stripes)
        job.timer = hint
        if len(self.measured) < self.most_measured and _deserves_metrics(name, job):
            self.measured[hint] = None
        if job.plan.is_task:
            self._queues.enter(table, name, job, job.own_dossier())
        self.arm(hint, job, job.wake)

    def retire(self, job: Job) -> None:
        """Ahead of its key's removal, this keeps `on_removal` from being told."""
        timer = job.timer
        if not isinstance(timer, Hint):
            return
        hint = timer
        job.timer = None
        if self.measured:
            self.measured.pop(hint, None)
        self._alarm.set(hint, OFF)
        home = hint.home
        if home.table is not None:
            _count_as(hint, job, ACTIVE)
            dossier = job.tally.dossier
            if dossier is not None and dossier.queue:
                self._queues.leave(home.table.db, dossier)
            if home.obstacles:
                home.obstacles.pop(hint.name, None)
            if home.slowest and home.slowest.pop(hint.name, None) is not None:
                home.slow_enough = 0


def _deserves_metrics(name: bytes, job: Job) -> bool:
    """Not one-shots and plain scripts at an interval, which apps make by the thousand."""
    plan = job.plan
    is_notable = plan.expression or (job.interval and (plan.is_task or plan.tags))
    return bool(is_notable) and len(name) <= _LONGEST_LABEL


def _count_as(hint: Hint, job: Job, state: int) -> None:
    home = hint.home
    home.paused += int(state == PAUSED) - int(hint.state == PAUSED)
    if state == FAILING:
        home.failing[hint.name] = job
    elif hint.state == FAILING:
        del home.failing[hint.name]
    if state == PAUSED and failures_in_a_row(job.tally) >= job.plan.pause_after:
        home.stopped[hint.name] = job
    elif hint.state == PAUSED:
        home.stopped.pop(hint.name, None)
    hint.state = state


def _hints_in(home: Home, lease: Lease) -> Iterator[list[Reminder]]:
    """Runs without the lock: no one changes a table that has been replaced."""
    batch: list[Reminder] = []
    for _, job in lease.table.jobs():
        hint = job.timer if isinstance(job, Job) else None
        if isinstance(hint, Hint) and hint.home is home:
            batch.append(hint)
        if len(batch) >= _DISCARDED_AT_ONCE:
            yield batch
            batch = []
    lease.end()
    yield batch
