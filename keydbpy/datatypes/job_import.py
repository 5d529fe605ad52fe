"""Makes a job of what KeyDB's file says of one."""

from typing import Final

from keydbpy.datatypes.job import DEFAULT_USER, Job
from keydbpy.datatypes.job_plan import MAX_TIME, NEVER, UNSET, Plan

# KeyDB's users write a one-shot at an exact time with a delay below this.
_ONE_SHOT_DELAY: Final = 1000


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
    plan.code = script
    job = Job(plan.shared(), tuple(keys), tuple(args), DEFAULT_USER)
    job.interval = delay
    job.start = start if 0 < start <= MAX_TIME else UNSET
    job.imported = True
    job.paused = mode == "paused"
    job.pauses_after_run = mode == "auto" and delay < _ONE_SHOT_DELAY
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
    return f"will repeat every {job.interval} ms: {reason}"
