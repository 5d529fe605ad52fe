"""What only some jobs have: open runs, a backfill, and rows that outlast the latest ten runs.

Every change to a dossier is an *edit*: a letter for its kind, then fixed fields. The journal
holds edits, and a whole dossier is stored as the edits that build it.
"""

from __future__ import annotations

import sys
from struct import Struct
from struct import error as StructError
from typing import Final

from keydbpy.datatypes.job_plan import MAX_COUNT, MAX_HISTORY, MAX_TIME, NEVER
from keydbpy.datatypes.job_rows import (
    FAILED,
    IN_BACKFILL,
    MISSED,
    SUCCEEDED,
    TRIGGER_NAMES,
    is_valid_row,
    unpack_row,
)

MAX_OPEN_RUNS: Final = 1000
# Far above the retries and lost leases that a slot can have.
_MAX_ATTEMPT: Final = 2**15

WAITING: Final = 0
RUNNING: Final = 1
RETRYING: Final = 2
CLOSED: Final = 3

ROW: Final = b"H"
_RUN: Final = Struct("<cqqBQBHHHqqqq")
_CLOSE: Final = Struct("<cq")
_BACKFILL: Final = Struct("<cqqqqQHq?")
_NO_BACKFILL: Final = b"b"
_TALLY: Final = Struct("<cqqq")

_DAMAGED: Final = "the job's data is damaged"
_OPEN_RUN_BYTES: Final = 400
# Shared by the dossiers that have never had a run.
_NO_RUNS: Final[dict[int, OpenRun]] = {}

# A waiting run's entry in its queue: due, arrival, since when, stripe, the job's name, serial.
Place = tuple[int, int, int, int, bytes, int]


class OpenRun:
    """A task's slot, from the time it comes until it has an outcome."""

    def __init__(self, serial: int, due: int, trigger: int, stamp: int, since: int) -> None:
        self.serial: Final = serial
        self.due = due
        self.trigger = trigger
        # With `due`, this makes its id.
        self.stamp = stamp
        self.state = WAITING
        # How often it has been taken, and how those attempts ended.
        self.attempt = 0
        self.failures = 0
        self.losses = 0
        # When it entered its state, and when its lease or its backoff ends.
        self.since = since
        self.until = 0
        self.lease = 0
        self.secret = 0
        # These three are this node's index, and are not stored.
        self.place: Place | None = None
        self.is_counted = False
        self.is_untaken = False

    def id(self) -> bytes:
        return b"%016x-%d" % (self.stamp, self.due)

    def token(self) -> bytes:
        return b"%016x%x" % (self.secret, self.serial)

    def edit(self) -> bytes:
        if self.state == CLOSED:
            return _CLOSE.pack(b"C", self.serial)
        return _RUN.pack(
            b"R", self.serial, self.due, self.trigger, self.stamp, self.state, self.attempt,
            self.failures, self.losses, self.since, self.until, self.lease, self.secret,
        )  # fmt: skip


def read_token(token: bytes) -> tuple[int, int]:
    """Its secret and its run's serial. Zeros for what `OpenRun.token` cannot have given."""
    length = len(token)
    if not 16 < length <= 32 or token[16] == ord("0"):
        return 0, 0
    secret = serial = 0
    for position in range(length):
        digit = token[position]
        if ord("0") <= digit <= ord("9"):
            digit -= ord("0")
        elif ord("a") <= digit <= ord("f"):
            digit -= ord("a") - 10
        else:
            return 0, 0
        if position < 16:
            secret = secret << 4 | digit
        else:
            serial = serial << 4 | digit
    return secret, serial


class Backfill:
    """The slots from `first` to `last`, of which `left` are still to run, starting at `next`."""

    def __init__(self, first: int, last: int, slot: int, left: int, stamp: int) -> None:
        self.first: Final = first
        self.last: Final = last
        self.next = slot
        self.left = left
        self.stamp: Final = stamp
        # A script's failed attempts at `next`, and the end of its backoff.
        self.failures = 0
        self.not_before = 0
        # The job was paused after this began.
        self.is_held = False


class Dossier:
    """Guarded by the lock of its job's stripe."""

    def __init__(self) -> None:
        # Packed rows, newest first. They are apart so that no kind pushes another out.
        self.successes: tuple[bytes, ...] = ()
        self.failures: tuple[bytes, ...] = ()
        self.misses: tuple[bytes, ...] = ()
        self.others: tuple[bytes, ...] = ()
        # As of the latest run that did not succeed, or 0.
        self.last_success = 0
        # Failures in a row, when the job's count of runs was `streak_at`.
        self.streak = 0
        self.streak_at = 0
        # By serial, oldest first.
        self.runs = _NO_RUNS
        self.backfill: Backfill | None = None

        # The rest is this node's, and is not stored. The queue that has counted the job in:
        self.queue = b""
        # How many of its runs are in that queue, have been for too long, and are leased.
        self.offered = 0
        self.untaken = 0
        self.running = 0
        # No later than the next end of a lease or a backoff, or of the patience for a taker.
        self.attention = NEVER
        self.put_off_until = 0
        # Its user is gone or has lost the right, so its runs are not offered.
        self.is_withheld = False

    def next_chore(self, runs_may_overlap: bool) -> int:
        """When the scheduler is next to look at its runs or its backfill."""
        if self.is_withheld:
            return self.put_off_until
        return max(min(self.attention, self.backfill_time(runs_may_overlap)), self.put_off_until)

    def backfill_time(self, runs_may_overlap: bool) -> int:
        """When the backfill's next slot is to start. It gives way to other runs."""
        backfill = self.backfill
        if backfill is None or backfill.is_held or len(self.runs) >= MAX_OPEN_RUNS:
            return NEVER
        for run in self.runs.values():
            if run.trigger == IN_BACKFILL or not runs_may_overlap:
                return NEVER
        return backfill.not_before

    def open(self, due: int, trigger: int, stamp: int, now: int) -> OpenRun:
        serial = next(reversed(self.runs)) + 1 if self.runs else 1
        return self._add(OpenRun(serial, due, trigger, stamp, now))

    def close(self, run: OpenRun) -> None:
        run.state = CLOSED
        del self.runs[run.serial]

    def keep(self, row: bytes, limit: int) -> None:
        """A missed range that has grown takes its own place."""
        if row[0] == SUCCEEDED:
            self.successes = (row,) + self.successes[: limit - 1]
        elif row[0] == FAILED:
            self.failures = (row, *self.failures[: limit - 1])
        elif row[0] == MISSED:
            has_grown = len(self.misses) > 0 and _is_same_range(self.misses[0], row)
            self.misses = (row, *(self.misses[1:] if has_grown else self.misses[: limit - 1]))
        else:
            self.others = (row, *self.others[: limit - 1])

    def rows(self) -> tuple[bytes, ...]:
        return self.successes + self.failures + self.misses + self.others

    def tally_edit(self) -> bytes:
        return _TALLY.pack(b"T", self.last_success, self.streak, self.streak_at)

    def backfill_edit(self) -> bytes:
        it = self.backfill
        if it is None:
            return _NO_BACKFILL
        return _BACKFILL.pack(
            b"B", it.first, it.last, it.next, it.left, it.stamp, it.failures, it.not_before,
            it.is_held,
        )  # fmt: skip

    def edits(self) -> tuple[bytes, ...]:
        """Those that make an equal dossier of an empty one."""
        edits = [ROW + row for row in reversed(self.rows())]
        edits += [run.edit() for run in self.runs.values()]
        if self.backfill is not None:
            edits.append(self.backfill_edit())
        if self.last_success or self.streak or self.streak_at:
            edits.append(self.tally_edit())
        return tuple(edits)

    def apply(self, edit: bytes, rows_kept: int) -> OpenRun | None:
        """Returns the run that changed, if one did. Safe for any bytes: raises `ValueError`."""
        kind = edit[:1]
        try:
            if kind == b"R":
                return self._apply_run(edit)
            if kind == b"C":
                run = self.runs[_CLOSE.unpack(edit)[1]]
                self.close(run)
                return run
            if kind == ROW and is_valid_row(edit[1:]):
                self.keep(edit[1:], rows_kept)
            elif kind == b"B" or edit == _NO_BACKFILL:
                self.backfill = _backfill_of(edit) if kind == b"B" else None
            elif kind == b"T":
                tally = _TALLY.unpack(edit)[1:]
                _check(min(tally) >= 0 and max(tally) <= 2 * MAX_COUNT)
                self.last_success, self.streak, self.streak_at = tally
            else:
                raise ValueError(_DAMAGED)
        except (StructError, KeyError):
            raise ValueError(_DAMAGED) from None
        return None

    def past(self, rows: int) -> Dossier:
        """A copy without the work to come, and with no more rows of each kind than that."""
        copy = Dossier()
        copy.successes, copy.failures = self.successes[:rows], self.failures[:rows]
        copy.misses, copy.others = self.misses[:rows], self.others[:rows]
        copy.last_success = self.last_success
        copy.streak, copy.streak_at = self.streak, self.streak_at
        return copy

    def copy(self) -> Dossier:
        copy = self.past(MAX_HISTORY)
        for run in self.runs.values():
            copy._apply_run(run.edit())
        if self.backfill is not None:
            copy.backfill = _backfill_of(self.backfill_edit())
        return copy

    def memory_usage(self) -> int:
        own = sys.getsizeof(self) + len(self.runs) * _OPEN_RUN_BYTES
        return own + sum([sys.getsizeof(row) + 8 for row in self.rows()])

    def _add(self, run: OpenRun) -> OpenRun:
        if self.runs is _NO_RUNS:
            self.runs = {}
        self.runs[run.serial] = run
        return run

    def _apply_run(self, edit: bytes) -> OpenRun:
        _, serial, due, trigger, stamp, state, *counts, since, until, lease, secret = _RUN.unpack(
            edit
        )
        _check(trigger < len(TRIGGER_NAMES) and state < CLOSED and max(counts) < _MAX_ATTEMPT)
        _check(min(due, since, until, lease, secret) >= 0)
        _check(max(due, since, until, lease) <= MAX_TIME)
        run = self.runs.get(serial)
        if run is None:
            _check(next(reversed(self.runs), 0) < serial <= MAX_COUNT)
            _check(len(self.runs) < MAX_OPEN_RUNS)
            run = self._add(OpenRun(serial, due, trigger, stamp, since))
        run.state, run.since, run.until, run.lease, run.secret = state, since, until, lease, secret
        run.attempt, run.failures, run.losses = counts
        return run


def _is_same_range(older: bytes, newer: bytes) -> bool:
    return unpack_row(older).due == unpack_row(newer).due


def _backfill_of(edit: bytes) -> Backfill:
    _, first, last, slot, left, stamp, failures, not_before, is_held = _BACKFILL.unpack(edit)
    _check(0 <= first <= slot <= last <= MAX_TIME and 0 <= not_before <= MAX_TIME)
    _check(left > 0 and failures < _MAX_ATTEMPT)
    backfill = Backfill(first, last, slot, left, stamp)
    backfill.failures, backfill.not_before, backfill.is_held = failures, not_before, is_held
    return backfill


def _check(is_sound: bool) -> None:
    if not is_sound:
        raise ValueError(_DAMAGED)
