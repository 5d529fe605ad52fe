"""Keeps a table readable as it was at a mark, while writes go on and without a fork."""

from __future__ import annotations

from collections import deque
from typing import Final

from keydbpy.datatypes.value import NO_DEADLINE, Stored, Value, copy_of
from keydbpy.keyspace.entries import POSITIONS, position_of
from keydbpy.keyspace.table import Table

# How much one `take` does under the stripe's lock, in units of about one pointer copied.
_BUDGET: Final = 20_000
_KEY_COST: Final = 10
_VALUE_COST: Final = 100
_BYTES_IN_UNIT: Final = 64
_KEYS_IN_BUCKET: Final = 128
# The names of kept keys are held by ranges of positions, so that no one set grows large.
_RANGE: Final = POSITIONS // 256


class Bucket:
    """Some keys as they were at the mark."""

    def __init__(self, entries: dict[bytes, Stored], deadlines: dict[bytes, int]) -> None:
        self.entries: Final = entries
        self.deadlines: Final = deadlines


class Capture:
    """Guarded by the lock of the table's stripe. It holds each key once at most.

    Keys are taken in the order of their positions. One that is still to come is kept just before
    its first change, and is then passed over.
    """

    def __init__(self, table: Table) -> None:
        self.done = False
        self._position = 0
        self._kept: deque[Bucket] = deque()
        self._kept_names: dict[int, set[bytes]] = {}
        self._spent = 0
        _set_captures(table, _captures_of(table) + [self])

    def keep(self, table: Table, key: bytes) -> None:
        position = position_of(key)
        if position < self._position:
            return
        names = self._kept_names.setdefault(position // _RANGE, set())
        if key in names:
            return
        value = table.stored(key)
        if value is not None:
            kept = self._kept
            if not kept or len(kept[-1].entries) >= _KEYS_IN_BUCKET:
                kept.append(Bucket({}, {}))
            _add(kept[-1], table, key, copy_of(value))
        names.add(key)

    def take(self, table: Table) -> list[Bucket]:
        """The next few keys, perhaps none. They share nothing mutable with the table."""
        taken: list[Bucket] = []
        self._spent = 0
        kept = self._kept
        while self._spent < _BUDGET and (kept or self._position < POSITIONS):
            taken.append(kept.popleft() if kept else self._take_unchanged(table))
            self._spent += len(taken[-1].entries) * _KEY_COST
        if self._position == POSITIONS and not kept:
            self.done = True
            _set_captures(table, _captures_of(table))
        return taken

    def abandon(self) -> None:
        """Needs no lock: the table drops its guard at its next change."""
        self.done = True
        self._kept = deque()
        self._kept_names = {}

    def _take_unchanged(self, table: Table) -> Bucket:
        bucket = Bucket({}, {})
        start = previous = self._position
        stop = table.stop_after(start, _KEYS_IN_BUCKET)
        for key in table.keys_in(start, stop):
            position = position_of(key)
            if self._spent >= _BUDGET and position > previous:
                stop = position
                break
            previous = position
            if not self._kept_names or key not in self._kept_names.get(position // _RANGE, ()):
                _add(bucket, table, key, self._copied(table, key))
        self._position = stop
        for passed in range(start // _RANGE, stop // _RANGE):
            self._kept_names.pop(passed, None)
        return bucket

    def _copied(self, table: Table, key: bytes) -> Stored:
        value = table.stored(key)
        if isinstance(value, bytes):
            self._spent += len(value) // _BYTES_IN_UNIT
            return value
        self._spent += _VALUE_COST + (value.length() if isinstance(value, Value) else 0)
        return copy_of(value)


def _add(bucket: Bucket, table: Table, key: bytes, value: Stored) -> None:
    bucket.entries[key] = value
    deadline = table.deadline(key)
    if deadline != NO_DEADLINE:
        bucket.deadlines[key] = deadline


class _Guard:
    """A table has one guard, and any number of snapshots may be reading it."""

    def __init__(self, captures: list[Capture]) -> None:
        self.captures: Final = captures

    def __call__(self, table: Table, key: bytes) -> None:
        for capture in self.captures:
            if capture.done:
                _set_captures(table, _captures_of(table))
            else:
                capture.keep(table, key)


def _captures_of(table: Table) -> list[Capture]:
    guard = table.guard
    if not isinstance(guard, _Guard):
        return []
    return [capture for capture in guard.captures if not capture.done]


def _set_captures(table: Table, captures: list[Capture]) -> None:
    table.guard = _Guard(captures) if captures else None
