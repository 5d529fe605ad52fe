"""How a job moves along its schedule. These rules see only the job, its name and the time."""

from hashlib import blake2b
from typing import Final

from keydbpy.cron.calendar import Calendar, calendar_of
from keydbpy.cron.exclusions import Excepting, Grid, Slots, nth_latest
from keydbpy.datatypes import job_plan
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import RUNNING, OpenRun
from keydbpy.datatypes.job_plan import ALL, UNSET, Plan
from keydbpy.datatypes.job_tally import latest_runs
from keydbpy.protocol.replies import CommandError

# MISFIRE SKIP drops a slot that is later than this.
SKIP_AFTER_MS: Final = 1000
# MISFIRE ALL runs this many of the latest slots, and counts earlier ones as missed.
MAX_CATCH_UP: Final = 1000
# A clock may go back by this much, or differ from the last primary's, and hold no job.
CLOCK_SLACK_MS: Final = 5000
# After a timeout a job rests for as long as it ran, within these bounds, doubling each time.
SHORTEST_REST_MS: Final = 1000
LONGEST_REST_MS: Final = 3_600_000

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
        job.slot = now + job.interval if future_only else now
    else:
        job.slot = (now if job.start == UNSET else job.start) + job.interval
        if job.interval and job.slot <= now:
            job.slot = now - (now - job.slot) % job.interval
            if future_only or _is_too_late(job, name, job.slot, now):
                job.slot += job.interval
    if plan.excepted:
        job.slot = timetable(job).after(job.slot - 1)
    if now > plan.until:
        job.slot = NEVER
    settle(job, name)
    job.wake = max(job.wake, now)


def settle(job: Job, name: bytes) -> None:
    """Work out `wake` from the rest. The time of a pending retry stays as it is."""
    plan = job.plan
    if job.tally.attempts and not job.paused:
        return
    if not job.tally.attempts and (job.slot > MAX_TIME or job.tally.slots_run >= plan.limit):
        job.wake = NEVER if job.is_busy() else OVER
    elif job.paused or job.slot > plan.until:
        job.wake = NEVER if job.is_busy() else min(plan.until + 1, NEVER)
    else:
        job.wake = _time_of(job, name, job.slot)


def is_over(job: Job, now: int) -> bool:
    if job.wake == OVER:
        return True
    if now <= job.plan.until or job.is_busy():
        return False
    return job.paused or not (job.tally.attempts or job.has_slot())


def take_retry(job: Job, name: bytes, now: int) -> int:
    """For a job with a retry pending: the attempt's number, or 0 if the next slot has come."""
    attempt = job.tally.attempts + 1
    job.own_tally().attempts = 0
    if job.has_slot() and _time_of(job, name, job.slot) <= now:
        return 0
    settle(job, name)
    return attempt


def take_slot(job: Job, name: bytes, now: int) -> int:
    """Move the job past the slot that is to run now, and return that slot, or NO_SLOT."""
    slot = job.slot
    if job.paused or slot > now or not job.has_slot():
        settle(job, name)
        return NO_SLOT
    job.slot = _following(job, slot)
    if job.slot <= now:
        slot = _catch_up(job, name, slot, now)
        job.slot = _following(job, slot)
    if _is_too_late(job, name, slot, now):
        tally = job.own_tally()
        tally.missed += 1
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
    when = now + backoff(plan, attempt)
    if when > min(plan.until, MAX_TIME):
        return
    if job.has_slot() and when >= _time_of(job, name, job.slot):
        return
    job.own_tally().retry_slot = slot
    job.own_tally().attempts = attempt
    job.wake = when
    settle(job, name)


def backoff(plan: Plan, attempt: int) -> int:
    return int(plan.backoff) << min(attempt - 1, 53)


def rest(job: Job, now: int, ran_ms: int) -> None:
    """After a run that had to be stopped, and has been counted as a failure."""
    dossier = job.own_dossier()
    length = max(ran_ms, SHORTEST_REST_MS) << min(max(dossier.streak - 1, 0), 32)
    until = now + min(length, LONGEST_REST_MS)
    if job.wake != OVER:
        job.wake = max(job.wake, until)
    if dossier.backfill is not None:
        dossier.backfill.not_before = max(dossier.backfill.not_before, until)


def pause(job: Job, name: bytes, now: int) -> None:
    """Slots that were due before the pause, and will now never run, count as missed."""
    if not job.is_one_shot() and job.has_slot() and not job.paused:
        tally = job.own_tally()
        tally.missed += _pass(job, _latest_due(job, name, job.slot, now))
        job.own_tally().attempts = 0
    job.paused = True
    _hold_backfill(job, True)
    settle(job, name)


def resume(job: Job, name: bytes, now: int) -> None:
    """A one-shot keeps its only slot, however late."""
    job.paused = False
    _hold_backfill(job, False)
    if job.tally.dossier is not None:
        job.tally.dossier.streak = 0
    if not job.is_one_shot() and job.slot <= MAX_TIME:
        _pass(job, _latest_due(job, name, job.slot, now))
    job.wake = now
    settle(job, name)
    job.wake = max(job.wake, now)


def revive(job: Job, name: bytes, now: int, paused: bool) -> None:
    """Give a dead letter its slot again, however late that is."""
    job.plan = job.plan.without_time_limits()
    job.trade_words(Job(job.plan, job.keys, job.args, job.user, now))
    job.slot, job.paused = min(job.start or now, now), paused
    job.own_tally().slots_run = 0
    job.own_tally().missed = 0
    job.own_dossier().streak = 0
    settle(job, name)
    job.wake = max(job.wake, now)


def follow_exceptions(job: Job, now: int) -> None:
    """After EXCEPT has changed: the pending slot may be gone, or have others before it."""
    if job.slot <= MAX_TIME:
        job.slot = first_after(job, min(now, job.slot - 1))


def timetable(job: Job) -> Slots:
    """All the slots of a recurring job, before its start too. Raises `CommandError`."""
    plan = job.plan
    slots: Slots = Grid(job.slot, job.interval) if job.interval else _calendar(plan)
    return Excepting(slots, plan.excepted, plan.zone) if plan.excepted else slots


def last_of(job: Job, first: int, count: int, before: int) -> int:
    """Of `count` slots in a row, which are all that come before that time."""
    return first if count == 1 else _nth_latest(job, first, before - 1, 1)


def serve_through(job: Job, name: bytes, through: int) -> None:
    """Count the slots up to `through` as run, because another server ran them."""
    _count_served(job, _pass(job, through))
    settle(job, name)


def is_held_by_clock(job: Job, now: int) -> bool:
    """Whether it was moved on at a time that is still to come, and so would sit out a run."""
    soon = now + CLOCK_SLACK_MS
    if job.tally.attempts and any(run.started > soon for run in latest_runs(job.tally)[:1]):
        return True
    dossier = job.tally.dossier
    if dossier is not None and any(_is_ahead(run, soon) for run in dossier.runs.values()):
        return True
    if job.is_one_shot() or job.slot <= soon or job.slot > MAX_TIME:
        return False
    try:
        return first_after(job, soon) < job.slot
    except CommandError:
        return False


def rewind(job: Job, name: bytes, now: int) -> None:
    """Go back to the first slot after `now`. Those from there on no longer count as missed."""
    dossier = job.tally.dossier
    if dossier is not None:
        for run in dossier.runs.values():
            if _is_ahead(run, now):
                run.since, run.until = now, now + (run.lease if run.state == RUNNING else 0)
        dossier.put_off_until = 0
        if dossier.backfill is not None:
            dossier.backfill.not_before = 0
    if job.is_one_shot():
        job.wake = now
        return
    first = min(first_after(job, now), job.slot)
    tally = job.own_tally()
    tally.missed = max(tally.missed - _count(job, first, job.slot), 0)
    job.slot, tally.attempts = first, 0
    settle(job, name)


def warning_of(plan: Plan) -> str:
    """What its calendar really does, if that is not what it seems to say."""
    try:
        return _calendar(plan).warning if plan.expression else ""
    except CommandError:
        return ""


def first_after(job: Job, time: int) -> int:
    """Of all the slots of a recurring job's schedule, whichever it has passed."""
    return timetable(job).after(max(time, job.start if job.interval else job.start - 1))


def _is_ahead(run: OpenRun, time: int) -> bool:
    return (run.until - run.lease if run.state == RUNNING else run.since) > time


def _hold_backfill(job: Job, is_held: bool) -> None:
    dossier = job.tally.dossier
    if dossier is not None and dossier.backfill is not None:
        dossier.backfill.is_held = is_held


def _count_served(job: Job, slots: int) -> None:
    tally = job.own_tally()
    tally.slots_run += slots
    if job.pauses_after_run:
        job.pauses_after_run = False
        job.paused = True


def _pass(job: Job, through: int) -> int:
    """Move to the first slot after `through`. Returns how many were passed."""
    slot = job.slot
    if slot > through:
        return 0
    passed = 1 + _count(job, slot, through)
    job.slot = _following(job, _nth_latest(job, slot, through, 1))
    return passed


def _catch_up(job: Job, name: bytes, slot: int, now: int) -> int:
    plan = job.plan
    latest = max(_latest_due(job, name, slot, now), slot)
    kept = MAX_CATCH_UP if plan.misfire == ALL else 1
    dropped = 1 + _count(job, slot, latest) - kept
    if dropped <= 0:
        return slot
    tally = job.own_tally()
    tally.missed += dropped
    return _nth_latest(job, slot, latest, kept)


def _latest_due(job: Job, name: bytes, slot: int, now: int) -> int:
    """A time such that the slots from `slot` up to it are exactly those that are due."""
    plan = job.plan
    through = min(now, plan.until)
    if plan.jitter and slot <= through:
        latest = _nth_latest(job, slot, through, 1)
        if _time_of(job, name, latest) > now:
            return latest - 1
    return through


def _is_too_late(job: Job, name: bytes, slot: int, now: int) -> bool:
    return job.plan.misfire == SKIP and now - _time_of(job, name, slot) > SKIP_AFTER_MS


def _time_of(job: Job, name: bytes, slot: int) -> int:
    """When a slot is to run. Jitter never takes it as far as the next slot."""
    if job.plan.jitter == 0:
        return slot
    spread = min(job.plan.jitter + 1, _following(job, slot) - slot)
    digest = blake2b(int(slot).to_bytes(8, "little") + name, digest_size=7).digest()
    return slot + int.from_bytes(digest, "little") % spread


def _following(job: Job, slot: int) -> int:
    if job.plan.excepted:
        return timetable(job).after(slot)
    if job.interval:
        return slot + job.interval
    return _calendar(job.plan).after(slot) if job.plan.expression else NEVER


def _count(job: Job, slot: int, through: int) -> int:
    """The slots after `slot`, up to `through`."""
    if job.plan.excepted:
        return timetable(job).count(slot, through)
    if job.interval:
        return (through - slot) // job.interval
    return _calendar(job.plan).count(slot, through) if job.plan.expression else 0


def _nth_latest(job: Job, slot: int, through: int, number: int) -> int:
    """Of the slots from `slot` up to `through`. 1 is the last."""
    if job.plan.excepted:
        return nth_latest(timetable(job), slot - 1, through, number)
    if job.interval:
        return slot + ((through - slot) // job.interval - number + 1) * job.interval
    if _following(job, slot) > through:
        return slot
    return _calendar(job.plan).nth_latest(slot, through, number)


def _calendar(plan: Plan) -> Calendar:
    """Raises `CommandError` for a restored job whose expression or zone is unknown here."""
    calendar = plan.calendar
    if not isinstance(calendar, Calendar):
        calendar = calendar_of(plan.expression, plan.zone)
        plan.calendar = calendar
    return calendar
