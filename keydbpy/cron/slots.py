"""How a job moves along its schedule. These rules see only the job, its name and the time."""

from hashlib import blake2b
from typing import Final

from keydbpy.cron.calendar import Calendar, calendar_of
from keydbpy.datatypes import job_plan
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import ALL, UNSET, Plan
from keydbpy.protocol.replies import CommandError

# MISFIRE SKIP drops a slot that is later than this.
SKIP_AFTER_MS: Final = 1000
# MISFIRE ALL runs this many of the latest slots, and counts earlier ones as missed.
MAX_CATCH_UP: Final = 1000
# A clock may go back by this much, or differ from the last primary's, and hold no job.
CLOCK_SLACK_MS: Final = 5000

# Named here so that compiled code can hold them as C numbers.
MAX_TIME: Final = job_plan.MAX_TIME
NEVER: Final = job_plan.NEVER
SKIP: Final = job_plan.SKIP

NO_SLOT: Final = -1
# The `wake` of a job that only has to be removed.
OVER: Final = 0


def begin(job: Job, name: bytes, now: int, future_only: bool = False) -> None:
    """Give a new job its first slot. One that is past runs at once, unless `future_only`."""
    plan = job.plan
    if plan.expression:
        job.slot = _calendar(plan).after(max(now, job.start - 1))
    elif job.start == 0:
        job.slot = now + plan.interval if future_only else now
    else:
        job.slot = (now if job.start == UNSET else job.start) + plan.interval
        if plan.interval and job.slot <= now:
            job.slot = now - (now - job.slot) % plan.interval
            if future_only or _is_too_late(job, name, job.slot, now):
                job.slot += plan.interval
    if now > plan.until:
        job.slot = NEVER
    settle(job, name)
    job.wake = max(job.wake, now)


def settle(job: Job, name: bytes) -> None:
    """Work out `wake` from the rest. The time of a pending retry stays as it is."""
    plan = job.plan
    if job.attempts and not job.paused:
        return
    if not job.attempts and (job.slot > MAX_TIME or job.slots_run >= plan.limit):
        job.wake = OVER
    elif job.paused or job.slot > plan.until:
        job.wake = min(plan.until + 1, NEVER)
    else:
        job.wake = _time_of(plan, name, job.slot)


def is_over(job: Job, now: int) -> bool:
    if job.wake == OVER:
        return True
    return now > job.plan.until and (job.paused or not (job.attempts or job.has_slot()))


def take_retry(job: Job, name: bytes, now: int) -> int:
    """For a job with a retry pending: the attempt's number, or 0 if the next slot has come."""
    attempt = job.attempts + 1
    job.attempts = 0
    if job.has_slot() and _time_of(job.plan, name, job.slot) <= now:
        return 0
    settle(job, name)
    return attempt


def take_slot(job: Job, name: bytes, now: int) -> int:
    """Move the job past the slot that is to run now, and return that slot, or NO_SLOT."""
    plan = job.plan
    slot = job.slot
    if job.paused or slot > now or not job.has_slot():
        settle(job, name)
        return NO_SLOT
    job.slot = _following(plan, slot)
    if job.slot <= now:
        slot = _catch_up(job, name, slot, now)
        job.slot = _following(plan, slot)
    if _is_too_late(job, name, slot, now):
        job.missed += 1
        slot = NO_SLOT
    else:
        _count_served(job, 1)
    settle(job, name)
    return slot


def plan_retry(job: Job, name: bytes, slot: int, attempt: int, now: int) -> None:
    """After a failed attempt: have the slot run again, if that is allowed and there is time."""
    plan = job.plan
    if attempt > plan.retries or (job.paused and job.has_slot()):
        return
    when = now + _backoff(plan, attempt)
    if when > min(plan.until, MAX_TIME):
        return
    if job.has_slot() and when >= _time_of(plan, name, job.slot):
        return
    job.retry_slot = slot
    job.attempts = attempt
    job.wake = when
    settle(job, name)


def pause(job: Job, name: bytes, now: int) -> None:
    """Slots that were due before the pause, and will now never run, count as missed."""
    if not job.plan.is_one_shot() and job.has_slot() and not job.paused:
        job.missed += _pass(job, _latest_due(job, name, job.slot, now))
        job.attempts = 0
    job.paused = True
    settle(job, name)


def resume(job: Job, name: bytes, now: int) -> None:
    """A one-shot keeps its only slot, however late."""
    job.paused = False
    if not job.plan.is_one_shot() and job.slot <= MAX_TIME:
        _pass(job, _latest_due(job, name, job.slot, now))
    job.wake = now
    settle(job, name)
    job.wake = max(job.wake, now)


def serve_through(job: Job, name: bytes, through: int) -> None:
    """Count the slots up to `through` as run, because another server ran them."""
    _count_served(job, _pass(job, through))
    settle(job, name)


def is_held_by_clock(job: Job, now: int) -> bool:
    """Whether it was moved on at a time that is still to come, and so would sit out a run."""
    soon = now + CLOCK_SLACK_MS
    if job.attempts and job.wake > soon + _backoff(job.plan, job.attempts):
        return True
    if job.plan.is_one_shot() or job.slot <= soon or job.slot > MAX_TIME:
        return False
    try:
        return _first_after(job, soon) < job.slot
    except CommandError:
        return False


def rewind(job: Job, name: bytes, now: int) -> None:
    """Go back to the first slot after `now`. Those from there on no longer count as missed."""
    plan = job.plan
    if plan.is_one_shot():
        job.wake = now
        return
    first = min(_first_after(job, now), job.slot)
    job.missed = max(job.missed - _count(plan, first, job.slot), 0)
    job.slot, job.attempts = first, 0
    settle(job, name)


def warning_of(plan: Plan) -> str:
    """What its calendar really does, if that is not what it seems to say."""
    try:
        return _calendar(plan).warning if plan.expression else ""
    except CommandError:
        return ""


def _first_after(job: Job, time: int) -> int:
    """Of all the slots of a recurring job's schedule, whichever it has passed."""
    plan = job.plan
    if not plan.interval:
        return _calendar(plan).after(max(time, job.start - 1))
    since = max(time, job.start)
    return since + 1 + (job.slot - since - 1) % plan.interval


def _backoff(plan: Plan, attempt: int) -> int:
    return int(plan.backoff) << min(attempt - 1, 53)


def _count_served(job: Job, slots: int) -> None:
    job.slots_run += slots
    if job.pauses_after_run:
        job.pauses_after_run = False
        job.paused = True


def _pass(job: Job, through: int) -> int:
    """Move to the first slot after `through`. Returns how many were passed."""
    plan = job.plan
    slot = job.slot
    if slot > through:
        return 0
    passed = 1 + _count(plan, slot, through)
    job.slot = _following(plan, _nth_latest(plan, slot, through, 1))
    return passed


def _catch_up(job: Job, name: bytes, slot: int, now: int) -> int:
    plan = job.plan
    latest = max(_latest_due(job, name, slot, now), slot)
    kept = MAX_CATCH_UP if plan.misfire == ALL else 1
    dropped = 1 + _count(plan, slot, latest) - kept
    if dropped <= 0:
        return slot
    job.missed += dropped
    return _nth_latest(plan, slot, latest, kept)


def _latest_due(job: Job, name: bytes, slot: int, now: int) -> int:
    """A time such that the slots from `slot` up to it are exactly those that are due."""
    plan = job.plan
    through = min(now, plan.until)
    if plan.jitter and slot <= through:
        latest = _nth_latest(plan, slot, through, 1)
        if _time_of(plan, name, latest) > now:
            return latest - 1
    return through


def _is_too_late(job: Job, name: bytes, slot: int, now: int) -> bool:
    return job.plan.misfire == SKIP and now - _time_of(job.plan, name, slot) > SKIP_AFTER_MS


def _time_of(plan: Plan, name: bytes, slot: int) -> int:
    """When a slot is to run. Jitter never takes it as far as the next slot."""
    if plan.jitter == 0:
        return slot
    spread = min(plan.jitter + 1, _following(plan, slot) - slot)
    digest = blake2b(int(slot).to_bytes(8, "little") + name, digest_size=7).digest()
    return slot + int.from_bytes(digest, "little") % spread


def _following(plan: Plan, slot: int) -> int:
    if plan.interval:
        return slot + plan.interval
    return _calendar(plan).after(slot) if plan.expression else NEVER


def _count(plan: Plan, slot: int, through: int) -> int:
    """The slots after `slot`, up to `through`."""
    if plan.interval:
        return (through - slot) // plan.interval
    return _calendar(plan).count(slot, through) if plan.expression else 0


def _nth_latest(plan: Plan, slot: int, through: int, number: int) -> int:
    """Of the slots from `slot` up to `through`. 1 is the last."""
    if plan.interval:
        return slot + ((through - slot) // plan.interval - number + 1) * plan.interval
    if _following(plan, slot) > through:
        return slot
    return _calendar(plan).nth_latest(slot, through, number)


def _calendar(plan: Plan) -> Calendar:
    """Raises `CommandError` for a restored job whose expression or zone is unknown here."""
    calendar = plan.calendar
    if not isinstance(calendar, Calendar):
        calendar = calendar_of(plan.expression, plan.zone)
        plan.calendar = calendar
    return calendar
