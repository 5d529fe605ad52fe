"""A scheduled job: its definition, where it is in its schedule, and how its runs went."""

from __future__ import annotations

import sys
from struct import Struct
from typing import Final

from keydbpy.datatypes.job_plan import MAX_RETRIES, MAX_TIME, NEVER, UNSET, Field, Plan
from keydbpy.datatypes.value import NO_DEADLINE, Scheduled
from shards.wheel import Timer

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

DEFAULT_USER: Final = b"default"
# KeyDB's users write a one-shot at an exact time with a delay below this.
KEYDB_ONE_SHOT_DELAY: Final = 1000

# A run in 20 bytes: due and status, start and attempt, duration.
RUN: Final = Struct("<QQI")
RUN_SIZE: Final = 20
_MAX_TIME: Final = MAX_TIME
_OLDER_RUNS: Final = (HISTORY_LENGTH - 1) * RUN_SIZE
_MAX_DURATION: Final = 2**32 - 1
# The object, its timer and its entries in the indexes.
_OVERHEAD: Final = 400
_PLAN: Final = 200
# To a plan or a script, from caches and from whoever is counting.
_OTHER_REFERENCES: Final = 5


# Counters are capped, not refused: a forged one must leave room to count on and be read again.
MAX_COUNT: Final = 2**61
DEFINITION: Final = (
    Field("start", "start", UNSET), Field("keys", "keys", ()), Field("args", "args", ()),
    Field("user", "user", DEFAULT_USER),
)  # fmt: skip
STATE: Final = (
    Field("slot", "slot", NEVER, high=NEVER),
    Field("wake", "wake", NEVER, high=NEVER),
    Field("retry_slot", "retry-slot", 0),
    Field("attempts", "attempts", 0, high=MAX_RETRIES),
    Field("paused", "paused", False),
    Field("imported", "imported", False),
    Field("pauses_after_run", "pauses-after-run", False),
    Field("slots_run", "slots-run", 0, high=MAX_COUNT),
    Field("missed", "missed", 0, high=MAX_COUNT),
    Field("runs", "runs", 0, high=MAX_COUNT),
    Field("failures", "failures", 0, high=MAX_COUNT),
    Field("total_microseconds", "usec", 0, high=MAX_COUNT),
    Field("history", "history", b""),
    Field("errors", "errors", ()),
    Field("in_transit", "in-transit", False),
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


class Job(Scheduled):
    """The rules that move it along its schedule are in `keydbpy.cron.slots`."""

    def __init__(
        self, plan: Plan, start: int, keys: tuple[bytes, ...], args: tuple[bytes, ...], user: bytes
    ) -> None:
        super().__init__()
        self.plan = plan
        # As it was sent, or UNSET.
        self.start = start
        self.keys = keys
        self.args = args
        self.user = user

        # The first slot that is neither run nor missed, or NEVER.
        self.slot = NEVER
        # When the scheduler is next to act: to run it, retry it or remove it.
        self.wake = NEVER
        # While a retry is pending, the slot that failed and how often; otherwise 0 attempts.
        self.retry_slot = 0
        self.attempts = 0
        self.paused = False
        # From KeyDB's file, which says neither what `start` was sent nor whether it repeats.
        self.imported = False
        self.pauses_after_run = False
        # MIGRATE has sent it, and has not heard that it was refused. It may be running elsewhere.
        self.in_transit = False

        self.slots_run = 0
        self.missed = 0
        self.runs = 0
        self.failures = 0
        self.total_microseconds = 0
        # Packed runs, and the errors of those that have one. Both are newest first.
        self.history = b""
        self.errors: tuple[bytes, ...] = ()

        # The scheduler's, while this is the value of a live key.
        self.timer: Timer | None = None

    @property
    def next_run(self) -> int:
        """Unix ms, or NO_DEADLINE if it is paused, in transit or has no run left."""
        if self.paused or self.in_transit or not (self.attempts or self.has_slot()):
            return NO_DEADLINE
        return self.wake

    def has_slot(self) -> bool:
        plan = self.plan
        return self.slot <= _MAX_TIME and self.slot <= plan.until and self.slots_run < plan.limit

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

    def type_name(self) -> bytes:
        return b"cron"

    def length(self) -> int:
        return 1

    def copy(self) -> Job:
        return self.copied_for(self.user)

    def copied_for(self, user_name: bytes) -> Job:
        """An equal job that runs with the rights of another user."""
        job = Job(self.plan, self.start, self.keys, self.args, user_name)
        for field in STATE:
            setattr(job, field.attribute, getattr(self, field.attribute))
        return job

    def memory_usage(self) -> int:
        """Equal scripts are stored once, so a job is charged its share of one."""
        plan = self.plan
        sharers = max(sys.getrefcount(plan) - _OTHER_REFERENCES, 1)
        plans = max(sys.getrefcount(plan.code) - _OTHER_REFERENCES, 1)
        shared = (_PLAN + len(plan.code) // plans) // sharers
        words = self.keys + self.args + self.errors
        own = sum([sys.getsizeof(word) + 8 for word in words]) + sys.getsizeof(self.history)
        return _OVERHEAD + own + shared


def imported_job(
    script: bytes,
    start: int,
    delay: int,
    keys: list[bytes],
    args: list[bytes],
    next_run: int | None,
    now: int,
    mode: str,
) -> Job:
    """A job from KeyDB's file. `mode` is the value of the `cron-import` setting.

    Raises `ValueError` for times that no job can have.
    """
    slot = start + delay if next_run is None else next_run
    if not (0 < delay <= MAX_TIME and 0 <= slot <= MAX_TIME):
        raise ValueError("the job's times are out of range")
    if next_run is None and slot < now:
        slot = now - (now - slot) % delay
    plan = Plan()
    plan.interval = delay
    plan.code = script
    known_start = start if 0 < start <= MAX_TIME else UNSET
    job = Job(plan.shared(), known_start, tuple(keys), tuple(args), DEFAULT_USER)
    job.imported = True
    job.paused = mode == "paused"
    job.pauses_after_run = mode == "auto" and delay < KEYDB_ONE_SHOT_DELAY
    job.slot = slot
    job.wake = NEVER if job.paused else slot
    return job


def import_note(job: Job) -> str:
    """What became of an imported job and why, for the log."""
    reason = "KeyDB's file does not say whether it is SINGLE or REPEAT"
    if job.paused:
        return f"is paused, as cron-import asks: {reason}"
    if job.pauses_after_run:
        return f"will run once and then be paused: {reason}, and its delay is under a second"
    return f"will repeat every {job.plan.interval} ms: {reason}"
