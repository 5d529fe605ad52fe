"""How a job is stored: in snapshots, in `DUMP` payloads and in the journal.

A whole job is a version byte and MessagePack. In version 2 that is a map of the fields that differ
from their defaults, so a field can be added without a new version, and a server that does not
know one refuses it by name. Version 1 was an array.

A step, which is what one run changed, is a version byte and fixed fields, then the run and its
error if there was one. A dossier is stored as its edits, which `job_dossier` describes.
"""

from struct import Struct
from typing import Any, Final

import msgpack

from keydbpy.datatypes import job_plan
from keydbpy.datatypes.job import STATE, WORDS, Job
from keydbpy.datatypes.job_plan import HISTORY_LENGTH, MAX_COUNT, MAX_QUEUE, MAX_TAG, Field, Plan
from keydbpy.datatypes.job_rows import MAX_TEXT
from keydbpy.datatypes.job_tally import BLANK, RUN_SIZE, TALLY

VERSION: Final = 2
STEP_VERSION: Final = 1

# The journal's command: KEYDBPY.JOB name kind data
RECORD: Final = b"KEYDBPY.JOB"
PUT: Final = b"PUT"
STEP: Final = b"STEP"
EDIT: Final = b"EDIT"
# Its data is 0 or 1.
TRANSIT: Final = b"TRANSIT"
# A dead letter comes, with a whole job as its data, or goes.
DEAD_LETTER: Final = b"DEAD"
FORGET: Final = b"FORGET"

_STEP: Final = Struct("<BqqqHqq??q")
_DAMAGED: Final = "the job's data is damaged"
_MAX_TAG_SHOWN: Final = 64
_DOSSIER: Final = Field("dossier", "dossier", ())
# The order of version 1's array, whose first element is an array of the plan's fields.
_PLAN_IN_1: Final = (
    "every", "cron", "tz", "until", "limit", "jitter", "misfire", "retry-attempts", "retry-backoff",
    "timeout", "starts-paused", "code", "is-function",
)  # fmt: skip
_REST_IN_1: Final = (
    "start", "keys", "args", "user", "slot", "wake", "retry-slot", "attempts", "paused", "imported",
    "pauses-after-run", "slots-run", "missed", "runs", "failures", "usec", "history", "errors",
)  # fmt: skip


def serialize(job: Job) -> bytes:
    plan, tally = job.plan, job.tally
    if plan.tagged is None:
        plan.tagged = _differing(plan, job_plan.FIELDS)
    tagged = plan.tagged | _differing(job, WORDS) | _differing(job, STATE)
    if tally is not BLANK:
        tagged |= _differing(tally, TALLY)
        if tally.dossier is not None and (edits := tally.dossier.edits()):
            tagged[_DOSSIER.tag] = edits
    return bytes([VERSION]) + msgpack.packb(tagged)


def deserialize(data: bytes) -> Job:
    """Safe for any bytes: raises `ValueError`, with a reason for the user."""
    _check_version(data, VERSION)
    try:
        stored = msgpack.unpackb(data[1:], use_list=False)
        tagged = _tagged_from_version_1(stored) if data[0] == 1 else stored
    except (ValueError, TypeError, msgpack.UnpackException):
        raise ValueError(_DAMAGED) from None
    if not isinstance(tagged, dict):
        raise ValueError(_DAMAGED)
    plan = Plan()
    _fill(plan, job_plan.FIELDS, tagged)
    words: list[Any] = [_checked(field, tagged.pop(field.tag, field.default)) for field in WORDS]
    job = Job(plan, *words)
    _fill(job, STATE, tagged)
    if tagged:
        _fill(job.own_tally(), TALLY, tagged)
    if tagged:
        for edit in _checked(_DOSSIER, tagged.pop(_DOSSIER.tag, ())):
            job.own_dossier().apply(edit, job_plan.MAX_HISTORY)
    for tag in tagged:
        raise ValueError(f"the job has a field that this server lacks: {tag[:_MAX_TAG_SHOWN]!a}")
    runs, rest = divmod(len(job.tally.history), RUN_SIZE)
    too_long = any(len(error) > MAX_TEXT for error in job.tally.errors)
    if rest or too_long or max(runs, len(job.tally.errors)) > HISTORY_LENGTH:
        raise ValueError(_DAMAGED)
    if not _is_coherent(job):
        raise ValueError(_DAMAGED)
    job.plan = plan.shared()
    return job


def put_record(name: bytes, job: Job) -> list[bytes]:
    """The effect that stores this very job, owner included, and keeps the key's deadline."""
    return [RECORD, name, PUT, serialize(job)]


def pack_step(job: Job, microseconds: int) -> bytes:
    """Where the job stands. The caller adds the packed run and its error, if there was one."""
    tally = job.tally
    return _STEP.pack(
        STEP_VERSION, job.slot, job.wake, tally.retry_slot, tally.attempts, tally.slots_run,
        tally.missed, job.paused, job.pauses_after_run, microseconds,
    )  # fmt: skip


def apply_step(job: Job, data: bytes) -> None:
    """Raises `ValueError`, and then changes nothing."""
    _check_version(data, STEP_VERSION)
    run_end = _STEP.size + RUN_SIZE
    if len(data) != _STEP.size and not run_end <= len(data) <= run_end + MAX_TEXT:
        raise ValueError(_DAMAGED)
    step = _STEP.unpack_from(data)
    tally = job.own_tally()
    job.slot, job.wake, tally.retry_slot, tally.attempts, tally.slots_run, tally.missed = step[1:7]
    job.paused, job.pauses_after_run = step[7:9]
    if len(data) >= run_end:
        tally.note_run(data[_STEP.size : run_end], step[9], data[run_end:])


def _differing(owner: object, fields: tuple[Field, ...]) -> dict[str, object]:
    return {
        field.tag: value
        for field in fields
        if (value := getattr(owner, field.attribute)) != field.default
    }


def _is_coherent(job: Job) -> bool:
    plan, dossier = job.plan, job.tally.dossier
    if (job.interval and plan.expression) or any(len(tag) > MAX_TAG for tag in plan.tags):
        return False
    if job.is_one_shot() and (plan.excepted or (dossier and dossier.backfill)):
        return False
    if not plan.is_task:
        return not (dossier and dossier.runs)
    has_script_state = plan.is_function or job.tally.attempts or job.pauses_after_run
    return len(job.args) == 1 and 0 < len(plan.code) <= MAX_QUEUE and not has_script_state


def _check_version(data: bytes, newest: int) -> None:
    if not data or not data[0]:
        raise ValueError(_DAMAGED)
    if data[0] > newest:
        raise ValueError(f"the job is in format {data[0]}, and this server reads up to {newest}")


def _tagged_from_version_1(stored: Any) -> dict[str, object]:
    plan, *rest = stored
    return dict(zip(_PLAN_IN_1, plan, strict=True)) | dict(zip(_REST_IN_1, rest, strict=True))


def _fill(owner: object, fields: tuple[Field, ...], tagged: dict[Any, Any]) -> None:
    """Takes the fields out of `tagged`, each checked."""
    for field in fields:
        if field.tag in tagged:
            setattr(owner, field.attribute, _checked(field, tagged.pop(field.tag)))


def _checked(field: Field, value: Any) -> Any:
    kind: Any = type(field.default)
    if value.__class__ is not kind:
        raise ValueError(_DAMAGED)
    if kind is tuple and not all(isinstance(word, bytes) for word in value):
        raise ValueError(_DAMAGED)
    if kind in (bytes, tuple) and len(value) > field.high:
        raise ValueError(_DAMAGED)
    if kind is int and field.high == MAX_COUNT:
        value = min(value, MAX_COUNT)
    if kind is int and value != field.default and not field.low <= value <= field.high:
        raise ValueError(_DAMAGED)
    return value
