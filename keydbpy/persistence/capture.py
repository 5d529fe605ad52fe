"""Keeps a table readable as it was at a mark, while writes go on and without a fork."""

from __future__ import annotations

from typing import Final

from keydbpy.datatypes.value import NO_DEADLINE, Stored, Value, copy_of
from keydbpy.keyspace.buckets import BUCKETS
from keydbpy.keyspace.table import Table

# How much one `take` does under the stripe's lock, in units of about one pointer copied.
_BUDGET: Final = 20_000
_KEY_COST: Final = 10
_VALUE_COST: Final = 100


class Bucket:
    """Keys as they were at the mark. None stands for a key that did not exist."""

    def __init__(self, entries: dict[bytes, Stored | None], deadlines: dict[bytes, int]) -> None:
        self.entries: Final = entries
        self.deadlines: Final = deadlines


class Capture:
    """Guarded by the lock of the table's stripe. It holds each key once at most.

    Buckets are taken in order. Until a bucket is taken, each of its keys is kept just before
    its first change.
    """

    def __init__(self, table: Table) -> None:
        self.done = False
        self._next_bucket = 0
        self._kept: dict[int, Bucket] = {}
        self._spent = 0
        _set_captures(table, _captures_of(table) + [self])

    def keep(self, table: Table, bucket: int, key: bytes) -> None:
        if bucket < self._next_bucket:
            return
        kept = self._kept.get(bucket)
        if kept is None:
            kept = Bucket({}, {})
            self._kept[bucket] = kept
        elif key in kept.entries:
            return
        value = table.get(bucket, key)
        kept.entries[key] = copy_of(value)
        deadline = table.deadlines.get(bucket, key)
        if deadline != NO_DEADLINE:
            kept.deadlines[key] = deadline

    def take(self, table: Table) -> list[Bucket]:
        """The next few buckets, perhaps none. They share nothing mutable with the table."""
        taken: list[Bucket] = []
        self._spent = 0
        while self._next_bucket < BUCKETS and self._spent < _BUDGET:
            bucket = self._next_bucket
            if table.bucket_size(bucket) or bucket in self._kept:
                entries = table.stored_in(bucket)
                if not self._keep_mutable_values(table, bucket, entries):
                    break
                taken.append(self._as_at_mark(table, bucket, entries))
                self._spent += len(entries) * _KEY_COST
            self._next_bucket += 1
        if self._next_bucket == BUCKETS:
            self.done = True
            _set_captures(table, _captures_of(table))
        return taken

    def abandon(self) -> None:
        """Needs no lock: the table drops its guard at its next change."""
        self.done = True
        self._kept = {}

    def _keep_mutable_values(self, table: Table, bucket: int, entries: dict[bytes, Stored]) -> bool:
        """False if the budget ran out first. What was kept so far stays kept."""
        kept = self._kept.get(bucket)
        for key, value in entries.items():
            if isinstance(value, bytes) or (kept is not None and key in kept.entries):
                continue
            if self._spent >= _BUDGET:
                return False
            self.keep(table, bucket, key)
            self._spent += _VALUE_COST + (value.length() if isinstance(value, Value) else 0)
        return True

    def _as_at_mark(self, table: Table, bucket: int, entries: dict[bytes, Stored]) -> Bucket:
        deadlines = table.deadlines.buckets[bucket].copy()
        kept = self._kept.pop(bucket, None)
        if kept is not None:
            entries.update(kept.entries)
            if deadlines:
                for key in kept.entries:
                    deadlines.pop(key, None)
            deadlines.update(kept.deadlines)
        return Bucket(entries, deadlines)


class _Guard:
    """A table has one guard, and any number of snapshots may be reading it."""

    def __init__(self, captures: list[Capture]) -> None:
        self.captures: Final = captures

    def __call__(self, table: Table, bucket: int, key: bytes) -> None:
        for capture in self.captures:
            if capture.done:
                _set_captures(table, _captures_of(table))
            else:
                capture.keep(table, bucket, key)


def _captures_of(table: Table) -> list[Capture]:
    guard = table.guard
    if not isinstance(guard, _Guard):
        return []
    return [capture for capture in guard.captures if not capture.done]


def _set_captures(table: Table, captures: list[Capture]) -> None:
    table.guard = _Guard(captures) if captures else None
