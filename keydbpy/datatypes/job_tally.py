"""How a job's runs have gone: its counters, its history and any retry that is pending."""

from __future__ import annotations

from struct import Struct
from typing import Final

from keydbpy.datatypes.job_plan import MAX_RETRIES, Field

HISTORY_LENGTH: Final = 10
MAX_ERROR: Final = 512

SUCCEEDED: Final = 0
FAILED: Final = 1
# The server's state stopped it before its first write, so its slot is still to be served.
REFUSED: Final = 2
# A one-shot that was too late to run.
SKIPPED: Final = 3
STATUS_NAMES: Final = [b"ok", b"failed", b"refused", b"skipped"]

# The attempt of a run that JOB RUN asked for.
BY_HAND: Final = 0

# A run in 20 bytes: due and status, start and attempt, duration.
RUN: Final = Struct("<QQI")
RUN_SIZE: Final = 20
_OLDER_RUNS: Final = (HISTORY_LENGTH - 1) * RUN_SIZE
_MAX_DURATION: Final = 2**32 - 1

# Counters are capped, not refused: a forged one must leave room to count on and be read again.
MAX_COUNT: Final = 2**61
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


class Run:
    """One entry of a history, unpacked. `error` is empty unless it failed or was refused."""

    def __init__(self, history: bytes, offset: int) -> None:
        first, second, duration = RUN.unpack_from(history, offset)
        self.due: Final[int] = first >> 2
        self.status: Final[int] = first & 3
        self.started: Final[int] = second >> 10
        self.attempt: Final[int] = second & 1023
        self.microseconds: Final[int] = duration
        self.error = b""


def pack_run(due: int, status: int, started: int, attempt: int, microseconds: int) -> bytes:
    return RUN.pack(due << 2 | status, started << 10 | attempt, min(microseconds, _MAX_DURATION))


def unpack_runs(history: bytes, errors: tuple[bytes, ...]) -> list[Run]:
    """Newest first."""
    runs = [Run(history, offset) for offset in range(0, len(history), RUN_SIZE)]
    failed = [run for run in runs if run.status in (FAILED, REFUSED)]
    for run, error in zip(failed, errors, strict=False):
        run.error = error
    return runs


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


class _Blank(Tally):
    def __setattr__(self, name: str, value: object) -> None:
        if value:
            raise AttributeError("many jobs share this tally: change `job.own_tally()`")
        super().__setattr__(name, value)


# Of every job that has yet to run, which is most of them where there are millions.
BLANK: Final[Tally] = _Blank()
