"""The keys of one database in one stripe."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Final

from keydbpy.datatypes.disposal import free_in_steps
from keydbpy.datatypes.value import NO_DEADLINE, Scheduled, Stored, Value
from keydbpy.keyspace.entries import KEEP_DEADLINE, POSITIONS, Entries, position_of

_JOBS_AT_ONCE: Final = 256
# Freeing more keys than this in each stripe would be felt by other clients.
_FREE_INLINE: Final = 300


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

    def jobs(self) -> Iterator[tuple[bytes, Scheduled]]:
        """Jobs are the marked keys. The caller may change or remove the one that it was given."""
        start = 0
        while names := self.marked_keys(start, _JOBS_AT_ONCE):
            for name in names:
                job = self.stored(name)
                if isinstance(job, Scheduled):
                    yield name, job
            start = position_of(names[-1]) + 1

    def page_of_jobs(self, cursor: int, count: int) -> tuple[list[bytes], int]:
        """About `count` names, and the next cursor.

        A cursor is the caller's number for this table times `POSITIONS`, plus a position. After
        the last page it is the start of the next table.
        """
        start = cursor % POSITIONS
        names = self.marked_keys(start, count) if self.job_count else []
        stop = POSITIONS if len(names) < count else position_of(names[-1]) + 1
        return names, cursor - start + stop

    def is_job(self, key: bytes) -> bool:
        return self.job_count > 0 and self.is_marked(key)

    def abandon(self) -> None:
        """Have a table that is no longer live freed, in steps and by another thread.

        A snapshot that still reads it frees it when it is done.
        """
        if self.guard is None and self.size > _FREE_INLINE:
            free_in_steps(self.abandon_some)

    def _reindex(self, key: bytes, old: Stored | None, new: Stored | None) -> None:
        old_job = old if isinstance(old, Scheduled) else None
        new_job = new if isinstance(new, Scheduled) else None
        if old_job is None and new_job is None:
            return
        self.set_mark(key, new_job is not None)
        self.job_count += (new_job is not None) - (old_job is not None)
        on_job = self.on_job
        if on_job is not None:
            on_job(self, key, old_job, new_job)


def _soonest_in(value: Stored | None) -> int:
    return value.member_deadline if isinstance(value, Value) else NO_DEADLINE


JobListener = Callable[[Table, bytes, Scheduled | None, Scheduled | None], None]
