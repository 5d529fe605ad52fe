"""How a job is stored: in snapshots, in `DUMP` payloads and in the journal.

A whole job is a version byte and a MessagePack array. A step, which is what one run changed,
is a version byte and fixed fields, then the run and its error if there was one.
"""

from struct import Struct
from typing import Any, Final

import msgpack

from keydbpy.datatypes.job import HISTORY_LENGTH, MAX_ERROR, RUN_SIZE, Job
from keydbpy.datatypes.job_plan import ALL, MAX_RETRIES, MAX_TIME, NEVER, UNSET, Plan

VERSION: Final = 1

# The journal's command for both: KEYDBPY.JOB name PUT|STEP data
RECORD: Final = b"KEYDBPY.JOB"
PUT: Final = b"PUT"
STEP: Final = b"STEP"

_STEP: Final = Struct("<BqqqHqq??q")
_DAMAGED: Final = "the job's data is damaged"
_MAX_COUNT: Final = 2**61


def serialize(job: Job) -> bytes:
    fields = (
        job.plan.fields(), job.start, job.keys, job.args, job.user,
        job.slot, job.wake, job.retry_slot, job.attempts,
        job.paused, job.imported, job.pauses_after_run,
        job.slots_run, job.missed, job.runs, job.failures, job.total_microseconds,
        job.history, job.errors,
    )  # fmt: skip
    return bytes([VERSION]) + msgpack.packb(fields)


def deserialize(data: bytes) -> Job:
    """Safe for any bytes: raises `ValueError`, with a reason for the user."""
    _check_version(data)
    try:
        fields = _Fields(msgpack.unpackb(data[1:], use_list=False))
    except (ValueError, TypeError, msgpack.UnpackException):
        raise ValueError(_DAMAGED) from None
    plan = _read_plan(_Fields(fields.take(tuple)))
    job = Job(plan, fields.number(UNSET, MAX_TIME), fields.words(), fields.words(), fields.word())
    job.slot = fields.number(0, NEVER)
    job.wake = fields.number(0, NEVER)
    job.retry_slot = fields.number(0, MAX_TIME)
    job.attempts = fields.number(0, MAX_RETRIES)
    job.paused = fields.flag()
    job.imported = fields.flag()
    job.pauses_after_run = fields.flag()
    job.slots_run = fields.counter()
    job.missed = fields.counter()
    job.runs = fields.counter()
    job.failures = fields.counter()
    job.total_microseconds = fields.counter()
    job.history = fields.word()
    job.errors = fields.words()
    fields.end()
    runs, rest = divmod(len(job.history), RUN_SIZE)
    too_long = any(len(error) > MAX_ERROR for error in job.errors)
    if rest or too_long or max(runs, len(job.errors)) > HISTORY_LENGTH:
        raise ValueError(_DAMAGED)
    return job


def put_record(name: bytes, job: Job) -> list[bytes]:
    """The effect that stores this very job, owner included, and keeps the key's deadline."""
    return [RECORD, name, PUT, serialize(job)]


def pack_step(job: Job, microseconds: int) -> bytes:
    """Where the job stands. The caller adds the packed run and its error, if there was one."""
    return _STEP.pack(
        VERSION, job.slot, job.wake, job.retry_slot, job.attempts, job.slots_run, job.missed,
        job.paused, job.pauses_after_run, microseconds,
    )  # fmt: skip


def apply_step(job: Job, data: bytes) -> None:
    """Raises `ValueError`, and then changes nothing."""
    _check_version(data)
    run_end = _STEP.size + RUN_SIZE
    if len(data) != _STEP.size and not run_end <= len(data) <= run_end + MAX_ERROR:
        raise ValueError(_DAMAGED)
    step = _STEP.unpack_from(data)
    job.slot, job.wake, job.retry_slot, job.attempts, job.slots_run, job.missed = step[1:7]
    job.paused, job.pauses_after_run = step[7:9]
    if len(data) >= run_end:
        job.note_run(data[_STEP.size : run_end], step[9], data[run_end:])


def _check_version(data: bytes) -> None:
    if not data:
        raise ValueError(_DAMAGED)
    if data[0] != VERSION:
        raise ValueError(f"the job is in format {data[0]}, and this server reads format {VERSION}")


class _Fields:
    """Hands out an array's elements in order, each checked."""

    def __init__(self, array: object) -> None:
        if not isinstance(array, tuple):
            raise ValueError(_DAMAGED)
        self._rest: Final[list[object]] = list(reversed(array))

    def take(self, kind: type) -> Any:
        if not self._rest or type(self._rest[-1]) is not kind:
            raise ValueError(_DAMAGED)
        return self._rest.pop()

    def number(self, low: int, high: int) -> int:
        value: int = self.take(int)
        if not low <= value <= high:
            raise ValueError(_DAMAGED)
        return value

    def counter(self) -> int:
        """Capped, not refused: a forged one must leave room to count on and be read again."""
        return min(self.number(0, 2**64), _MAX_COUNT)

    def flag(self) -> bool:
        return bool(self.take(bool))

    def word(self) -> bytes:
        return bytes(self.take(bytes))

    def words(self) -> tuple[bytes, ...]:
        words: tuple[Any, ...] = self.take(tuple)
        if not all(isinstance(word, bytes) for word in words):
            raise ValueError(_DAMAGED)
        return words

    def end(self) -> None:
        if self._rest:
            raise ValueError(_DAMAGED)


def _read_plan(fields: _Fields) -> Plan:
    plan = Plan()
    plan.interval = fields.number(0, MAX_TIME)
    plan.expression = fields.word()
    plan.zone = fields.word()
    plan.until = fields.number(0, NEVER)
    plan.limit = fields.number(1, NEVER)
    plan.jitter = fields.number(0, MAX_TIME)
    plan.misfire = fields.number(0, ALL)
    plan.retries = fields.number(0, MAX_RETRIES)
    plan.backoff = fields.number(0, MAX_TIME)
    plan.timeout = fields.number(UNSET, MAX_TIME)
    plan.starts_paused = fields.flag()
    plan.code = fields.word()
    plan.is_function = fields.flag()
    fields.end()
    if plan.interval and plan.expression:
        raise ValueError(_DAMAGED)
    return plan.shared()
