"""What people are shown of jobs and of the scheduler."""

from datetime import UTC, datetime
from hashlib import sha1

from keydbpy.cron.expression import END
from keydbpy.cron.holds import ADVICE
from keydbpy.cron.registry import PAUSED, STATE_NAMES, Hint
from keydbpy.cron.scheduler import Scheduler
from keydbpy.cron.slots import is_held_by_clock, warning_of
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import NEVER, OPTIONS, UNSET, Field
from keydbpy.datatypes.job_tally import REFUSED, STATUS_NAMES, Run, unpack_runs
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.keyspace.keyspace import Keyspace
from keydbpy.log import shown

_PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p999": 0.999}
_IN_TRANSIT = (
    b"ERR MIGRATE may have delivered this job: delete it here if the target has it, or else "
    b"send MIGRATE again or JOB RESUME"
)
HELD = b"held"
_HELD_WARNING = f"Held by the clock, which has gone back since this job last moved on. {ADVICE}"


def state_of(hint: Hint, job: Job, now: int) -> bytes:
    held = hint.state != PAUSED and is_held_by_clock(job, now)
    return HELD if held else STATE_NAMES[hint.state]


def job_fields(hint: Hint, job: Job, now: int) -> dict[str, object]:
    warning = _HELD_WARNING if is_held_by_clock(job, now) else warning_of(job.plan)
    runs = unpack_runs(job.tally.history, job.tally.errors)
    last = next((run for run in runs if run.status != REFUSED), None)
    status = STATUS_NAMES[runs[0].status] if runs else None
    error = job.tally.errors[0] if job.tally.errors else None
    obstacle = hint.home.obstacles.get(hint.name)
    if obstacle is not None:
        status, error = STATUS_NAMES[REFUSED], obstacle.error
    if job.in_transit:
        status, error = STATUS_NAMES[REFUSED], _IN_TRANSIT
    return {
        "name": hint.name,
        "schedule": schedule_text(job),
        "state": state_of(hint, job, now),
        "warning": warning or None,
        "next-run": _unless(job.next_run, NO_DEADLINE),
        "last-run": last and last.started,
        "last-status": status,
        "last-duration-us": last and last.microseconds,
        "last-error": error,
        "runs": job.tally.runs,
        "failures": job.tally.failures,
        "missed": job.tally.missed,
        "slots-run": job.tally.slots_run,
        "total-duration-us": job.tally.total_microseconds,
        "user": job.user,
    } | _definition_fields(job)


def run_fields(run: Run) -> dict[str, object]:
    return {
        "due": run.due,
        "started": run.started,
        "duration-us": run.microseconds,
        "status": STATUS_NAMES[run.status],
        "error": run.error or None,
        "attempt": run.attempt,
    }


def schedule_text(job: Job) -> bytes:
    plan = job.plan
    if plan.expression:
        return b"CRON %b TZ %b" % (plan.expression, plan.zone)
    return b"EVERY %d" % job.interval if job.interval else b"AT %d" % job.start


def describe(job: Job) -> str:
    """One line, for a job that need not be in a keyspace."""
    if job.next_run == NO_DEADLINE:
        future = "paused" if job.paused else "in transit" if job.in_transit else "no run left"
    elif job.next_run >= END * 1000:
        future = f"next run at {job.next_run} ms"
    else:
        when = datetime.fromtimestamp(job.next_run / 1000, UTC)
        future = f"next run at {when.isoformat(timespec='milliseconds')}"
    counts = f"{job.tally.runs} run(s), {job.tally.failures} failed, {job.tally.missed} missed"
    return f"{shown(schedule_text(job))}, {future}, {counts}, user {shown(job.user)}"


def info_fields(scheduler: Scheduler, keyspace: Keyspace) -> dict[str, object]:
    jobs = paused = failing = 0
    for table in [table for stripe in keyspace.stripes for table in stripe.tables]:
        home = scheduler.registry.home_of(table)
        if home is not None:
            jobs += table.job_count
            paused += home.paused
            failing += len(home.failing)
    held = min(scheduler.clock_watch.held, jobs - paused)
    totals = scheduler.totals()
    histogram = ",".join(f"{bound}={count}" for bound, count in totals.histogram().items())
    return {
        "cron_status": scheduler.hold_reason() or "running",
        "cron_jobs": jobs,
        "cron_jobs_active": max(jobs - paused - failing - held, 0),
        "cron_jobs_paused": paused,
        "cron_jobs_failing": failing,
        "cron_jobs_held": held,
        "cron_runs": totals.runs,
        "cron_failures": totals.failures,
        "cron_retries": totals.retries,
        "cron_refusals": totals.refusals,
        "cron_missed": totals.missed,
        "cron_time_usec": totals.microseconds,
        **{f"cron_lateness_{name}_usec": totals.percentile(p) for name, p in _PERCENTILES.items()},
        "cron_lateness_max_usec": totals.lateness_max,
        "cron_lateness_sum_usec": totals.lateness_sum,
        "cron_lateness_histogram_usec": histogram,
    }


def _definition_fields(job: Job) -> dict[str, object]:
    plan = job.plan
    one_shot = job.is_one_shot()
    return {
        "every": job.interval or None,
        "at": job.start if one_shot else None,
        "cron": plan.expression or None,
        "tz": plan.zone or None,
        "start": None if one_shot else _unless(job.start, UNSET),
        **{option.tag: _shown(option, getattr(plan, option.attribute)) for option in OPTIONS},
        "script": None if plan.is_function else plan.code,
        "sha": None if plan.is_function else sha1(plan.code).hexdigest(),
        "function": plan.code if plan.is_function else None,
        "keys": list(job.keys),
        "args": list(job.args),
    }


def _shown(option: Field, value: int) -> object:
    if option.names:
        return option.names[value]
    return None if value in (NEVER, UNSET) else int(value)


def _unless(value: int, absent: int) -> int | None:
    return None if value == absent else value
