"""How a job's runs have gone: its counters, its history and any retry that is pending."""

from __future__ import annotations

from struct import Struct
from typing import Final

from keydbpy.datatypes.job_dossier import Dossier
from keydbpy.datatypes.job_plan import HISTORY_LENGTH, MAX_COUNT, MAX_RETRIES, Field
from keydbpy.datatypes.job_rows import FAILED, ON_REQUEST, ON_SCHEDULE, REFUSED, SUCCEEDED, Row

# The attempt of a run that JOB RUN asked for.
BY_HAND: Final = 0
MAX_ATTEMPT: Final = 1023

# A run in 20 bytes: due and status, start and attempt, duration.
RUN: Final = Struct("<QQI")
RUN_SIZE: Final = 20
_OLDER_RUNS: Final = (HISTORY_LENGTH - 1) * RUN_SIZE
_MAX_DURATION: Final = 2**32 - 1

TALLY: Final = (
    Field("retry_slot", "retry-slot", 0),
    Field("attempts", "attempts", 0, high=MAX_RETRIES),
    Field("slots_run", "slots-run", 0, high=MAX_COUNT),
    Field("missed", "missed", 0, high=MAX_COUNT),
    Field("runs", "runs", 0, high=MAX_COUNT),
    Field("failures", "failures", 0, high=MAX_COUNT),
    Field("total_microseconds", "usec", 0, high=MAX_COUNT),
    Field("history", "history", b""),
    Field("errors", "errors", ()),
)


def pack_run(due: int, status: int, started: int, attempt: int, microseconds: int) -> bytes:
    return RUN.pack(due << 2 | status, started << 10 | attempt, min(microseconds, _MAX_DURATION))


class Tally:
    def __init__(self) -> None:
        # While a retry is pending, the slot that failed and how often; otherwise 0 attempts.
        self.retry_slot = 0
        self.attempts = 0
        self.slots_run = 0
        self.missed = 0
        self.runs = 0
        self.failures = 0
        self.total_microseconds = 0
        # Packed runs, and the errors of those that have one. Both are newest first.
        self.history = b""
        self.errors: tuple[bytes, ...] = ()
        self.dossier: Dossier | None = None

    def copy(self, dossier: Dossier | None) -> Tally:
        tally = Tally()
        tally.retry_slot, tally.attempts = self.retry_slot, self.attempts
        tally.slots_run, tally.missed = self.slots_run, self.missed
        tally.runs, tally.failures = self.runs, self.failures
        tally.total_microseconds = self.total_microseconds
        tally.history, tally.errors, tally.dossier = self.history, self.errors, dossier
        return tally

    def last_status(self) -> int:
        """SUCCEEDED too for a job that has not run."""
        return self.history[0] & 3 if self.history else SUCCEEDED

    def note_run(self, run: bytes, microseconds: int, error: bytes) -> None:
        """Count a packed run and put it in the history."""
        status = run[0] & 3
        self.history = run + self.history[:_OLDER_RUNS]
        self.total_microseconds += microseconds
        if status in (SUCCEEDED, FAILED):
            self.runs += 1
        if status in (FAILED, REFUSED):
            self.failures += 1
            repeated = len(self.errors) > 0 and self.errors[0] == error
            newest = self.errors[0] if repeated else error
            self.errors = tuple([newest] + list(self.errors[: HISTORY_LENGTH - 1]))


def latest_runs(tally: Tally) -> list[Row]:
    """Newest first."""
    rows = []
    runs, errors = tally.runs, iter(tally.errors)
    for first, second, duration in RUN.iter_unpack(tally.history):
        status, attempt = first & 3, second & MAX_ATTEMPT
        trigger = ON_REQUEST if attempt == BY_HAND else ON_SCHEDULE
        error = next(errors, b"") if status in (FAILED, REFUSED) else b""
        rows.append(
            Row(status, runs, first >> 2, second >> 10, duration, attempt, trigger, text=error)
        )
        runs -= status in (SUCCEEDED, FAILED)
    return rows


class _Blank(Tally):
    def __setattr__(self, name: str, value: object) -> None:
        if value:
            raise AttributeError("many jobs share this tally: change `job.own_tally()`")
        super().__setattr__(name, value)


# Of every job that has yet to run, which is most of them where there are millions.
BLANK: Final[Tally] = _Blank()
