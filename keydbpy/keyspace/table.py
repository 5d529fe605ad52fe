"""The keys of one database in one stripe."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Final

from keydbpy.datatypes.disposal import free_in_steps
from keydbpy.datatypes.value import NO_DEADLINE, Scheduled, Stored, Value
from keydbpy.keyspace.entries import KEEP_DEADLINE, POSITIONS, Entries, position_of
from shards.native import Counters
from shards.routing import SLOTS, STRIPES, key_slot

_JOBS_AT_ONCE: Final = 256
# Freeing more keys than this in each stripe would be felt by other clients.
_FREE_INLINE: Final = 300
_KEYS_AT_ONCE: Final = 1024
_STRIPES: Final = STRIPES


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
        # For each of the stripe's hash slots its keys, then its jobs. Kept once they are asked for.
        self._by_slot: Counters | None = None

    def get(self, key: bytes) -> Stored | None:
        """Whatever is stored, expired or not."""
        return self.stored(key)

    def put(
        self, key: bytes, value: Stored, deadline: int = KEEP_DEADLINE, used_at: int = 0
    ) -> bool:
        """Returns whether the key is new."""
        self.before_change(key)
        is_string = type(value) is bytes
        member_deadline = NO_DEADLINE if is_string else _soonest_in(value)
        old = self.store(key, value, deadline, member_deadline, used_at)
        if not is_string or not (old is None or type(old) is bytes):
            self._reindex(key, old, value)
        if self._by_slot is not None and old is None:
            self._by_slot.add(_cell_of(key_slot(key)), 1)
        return old is None

    def remove(self, key: bytes) -> bool:
        """Returns whether the key was there."""
        if not self.has(key):
            return False
        self.before_change(key)
        old = self.discard(key)
        if type(old) is not bytes:
            self._reindex(key, old, None)
        if self._by_slot is not None:
            self._by_slot.add(_cell_of(key_slot(key)), -1)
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

    def count_in_slot(self, slot: int) -> int:
        return self._slot_counts().get(_cell_of(slot)) if self.size else 0

    def jobs_in_slot(self, slot: int) -> int:
        return self._slot_counts().get(_cell_of(slot) + 1) if self.job_count else 0

    def search_slot(self, slot: int, start: int) -> tuple[list[bytes], int]:
        """The slot's keys among the next few from a position on, and the position after those."""
        stop = self.stop_after(start, _KEYS_AT_ONCE)
        found = []
        for key in self.keys_in(start, stop):
            if key_slot(key) == slot:
                found.append(key)
        return found, stop

    def _slot_counts(self) -> Counters:
        if self._by_slot is None:
            counts, start = Counters(_cell_of(SLOTS)), 0
            while start < POSITIONS:
                stop = self.stop_after(start, _KEYS_AT_ONCE)
                for key in self.keys_in(start, stop):
                    counts.add(_cell_of(key_slot(key)), 1)
                start = stop
            for key, _ in self.jobs():
                counts.add(_cell_of(key_slot(key)) + 1, 1)
            self._by_slot = counts
        return self._by_slot

    def _reindex(self, key: bytes, old: Stored | None, new: Stored | None) -> None:
        old_job = old if isinstance(old, Scheduled) else None
        new_job = new if isinstance(new, Scheduled) else None
        if old_job is None and new_job is None:
            return
        self.set_mark(key, new_job is not None)
        change = (new_job is not None) - (old_job is not None)
        self.job_count += change
        if self._by_slot is not None:
            self._by_slot.add(_cell_of(key_slot(key)) + 1, change)
        on_job = self.on_job
        if on_job is not None:
            on_job(self, key, old_job, new_job)


def _cell_of(slot: int) -> int:
    return slot // _STRIPES * 2


def _soonest_in(value: Stored | None) -> int:
    return value.member_deadline if isinstance(value, Value) else NO_DEADLINE


class Lease:
    """A table's keys are freed when its last lease ends. The table itself may be immortal.

    Dropping a lease ends it too, but without the GIL only once the thread that made it next runs.
    """

    def __init__(self, table: Table, turns: list[bool] | None = None) -> None:
        self.table: Final = table
        # One item for each of the table's leases. Whichever ends last pops the true one.
        self._turns = [] if turns is None else turns
        self._turns.append(turns is None)

    def another(self) -> Lease:
        return Lease(self.table, self._turns)

    def end(self) -> None:
        turns, self._turns = self._turns, []
        if not (turns and turns.pop()):
            return
        self.table.guard = self.table.on_job = None
        if self.table.size > _FREE_INLINE:
            free_in_steps(self.table.abandon_some)
        else:
            while self.table.abandon_some():
                pass

    def __del__(self) -> None:
        self.end()


JobListener = Callable[[Table, bytes, Scheduled | None, Scheduled | None], None]
