"""The keys of one database in one stripe."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from keydbpy.datatypes.value import NO_DEADLINE, Scheduled, Stored, Value
from keydbpy.keyspace.entries import KEEP_DEADLINE, POSITIONS, Entries, position_of

# A table's jobs are kept in this many parts, so that they can be listed a part at a time.
JOB_BUCKETS: Final = 256


class Table(Entries):
    """Entries whose changes reach snapshots and the scheduler, if made through these methods.

    A flush replaces a table and `SWAPDB` renumbers it; neither touches its keys.
    """

    def __init__(self, stripe: int, db: int) -> None:
        super().__init__()
        self.stripe: Final = stripe
        self.db = db
        self.job_count = 0
        # Set while the table is part of a keyspace: told (table, key, old job, new job).
        self.on_job: JobListener | None = None
        # Set by a snapshot: called with (table, key) before that key changes.
        self.guard: Callable[[Table, bytes], None] | None = None
        self._jobs: Final[dict[int, dict[bytes, Scheduled]]] = {}

    def get(self, key: bytes) -> Stored | None:
        """Whatever is stored, expired or not."""
        return self.stored(key)

    def put(self, key: bytes, value: Stored, deadline: int = KEEP_DEADLINE) -> bool:
        """Returns whether the key is new."""
        self.before_change(key)
        is_string = type(value) is bytes
        old = self.store(key, value, deadline, NO_DEADLINE if is_string else _soonest_in(value))
        if not is_string or not (old is None or type(old) is bytes):
            self._reindex(key, old, value)
        return old is None

    def remove(self, key: bytes) -> bool:
        """Returns whether the key was there."""
        if not self.has(key):
            return False
        self.before_change(key)
        old = self.discard(key)
        if type(old) is not bytes:
            self._reindex(key, old, None)
        return True

    def set_deadline(self, key: bytes, when: int) -> None:
        self.before_change(key)
        self.store_deadlines(key, when, KEEP_DEADLINE)

    def clear_deadline(self, key: bytes) -> bool:
        if self.deadline(key) == NO_DEADLINE:
            return False
        self.set_deadline(key, NO_DEADLINE)
        return True

    def index_members(self, key: bytes, value: Stored | None) -> None:
        """Take note of a value's `member_deadline`, so that the sweep finds it."""
        self.store_deadlines(key, KEEP_DEADLINE, _soonest_in(value))

    def before_change(self, key: bytes) -> None:
        guard = self.guard
        if guard is not None:
            guard(self, key)

    def jobs_in(self, bucket: int) -> dict[bytes, Scheduled]:
        """One of the `JOB_BUCKETS`. Read it under the lock and do not change it."""
        return self._jobs.get(bucket) or {}

    def is_job(self, key: bytes) -> bool:
        return self.job_count > 0 and key in self.jobs_in(_job_bucket(key))

    def abandon(self) -> None:
        """Free a table that is no longer live, in steps between which other threads can run."""
        while self.abandon_some():
            pass
        while self._jobs:
            self._jobs.popitem()

    def _reindex(self, key: bytes, old: Stored | None, new: Stored | None) -> None:
        old_job = old if isinstance(old, Scheduled) else None
        new_job = new if isinstance(new, Scheduled) else None
        if old_job is None and new_job is None:
            return
        if old_job is not None:
            del self._jobs[_job_bucket(key)][key]
            self.job_count -= 1
        if new_job is not None:
            self._jobs.setdefault(_job_bucket(key), {})[key] = new_job
            self.job_count += 1
        on_job = self.on_job
        if on_job is not None:
            on_job(self, key, old_job, new_job)


def _soonest_in(value: Stored | None) -> int:
    return value.member_deadline if isinstance(value, Value) else NO_DEADLINE


def _job_bucket(key: bytes) -> int:
    return position_of(key) * JOB_BUCKETS // POSITIONS


JobListener = Callable[[Table, bytes, Scheduled | None, Scheduled | None], None]
