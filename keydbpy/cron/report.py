"""What people are shown of jobs and of the scheduler."""

from datetime import UTC, datetime
from hashlib import sha1
from itertools import islice

from keydbpy.cron.clock_watch import ADVICE
from keydbpy.cron.definition import version_of
from keydbpy.cron.expression import END
from keydbpy.cron.finished import Ending
from keydbpy.cron.history import failures_in_a_row, last_success, latest_run, rows_of
from keydbpy.cron.registry import PAUSED, STATE_NAMES, Hint
from keydbpy.cron.scheduler import Scheduler
from keydbpy.cron.slots import is_held_by_clock, warning_of
from keydbpy.datatypes import job_rows as rows
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import RUNNING, WAITING, OpenRun
from keydbpy.datatypes.job_plan import NEVER, OPTIONS, UNSET, Field
from keydbpy.datatypes.job_rows import REFUSED, STATUS_NAMES, Row
from keydbpy.datatypes.job_tally import Tally
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.engine import Engine
from keydbpy.keyspace.slot_holds import SlotHolds
from keydbpy.log import shown
from shards.routing import key_slot

_PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p999": 0.999}
_IN_TRANSIT = (
    b"ERR MIGRATE may have delivered this job: delete it here if the target has it, or else "
    b"send MIGRATE again or JOB RESUME"
)
_MOVING = (
    "Held because hash slot {} is being moved between nodes. If that has stopped, "
    "redis-cli --cluster fix ends it"
)
_RUNS_SHOWN = 10
HELD = b"held"
_HELD_WARNING = f"Held by the clock, which has gone back since this job last moved on. {ADVICE}"


def state_of(hint: Hint, job: Job, now: int, holds: SlotHolds) -> bytes:
    held = is_held_by_clock(job, now) or holds.of(key_slot(hint.name)) is not None
    return HELD if held and hint.state != PAUSED else STATE_NAMES[hint.state]


def job_fields(hint: Hint, job: Job, now: int, holds: SlotHolds) -> dict[str, object]:
    fields = _stored_fields(hint.name, job)
    fields["state"] = state_of(hint, job, now, holds)
    if is_held_by_clock(job, now):
        fields["warning"] = _HELD_WARNING
    if job.tally.dossier is not None and job.tally.dossier.untaken:
        fields["last-status"] = b"untaken"
        fields["last-error"] = f"ERR No one takes runs from the queue {shown(job.plan.code)}"
    obstacle = hint.home.obstacles.get(hint.name)
    if obstacle is not None:
        fields |= {"last-status": STATUS_NAMES[REFUSED], "last-error": obstacle.error}
    if holds.of(slot := key_slot(hint.name)) is not None:
        fields["warning"] = _MOVING.format(slot)
    elif job.in_transit:
        fields |= {"last-status": STATUS_NAMES[REFUSED], "last-error": _IN_TRANSIT}
    return fields


def dead_letter_fields(name: bytes, job: Job) -> dict[str, object]:
    return _stored_fields(name, job) | {"state": b"dead"}


def history_fields(
    tally: Tally, status: int | None, count: int, ending: Ending | None = None
) -> list[dict[str, object]]:
    """Newest first. The newest row of all says how the job ended."""
    history = rows_of(tally)
    if ending is not None and not history:
        history = [Row(rows.ENDED, 0, ending.time, ending.time)]
    wanted = [row for row in history if status in (None, row.status)][:count]
    shown_rows = [_row_fields(row) for row in wanted]
    if ending is not None and wanted and wanted[0] is history[0]:
        shown_rows[0]["ended"] = ending.how
    return shown_rows


def _stored_fields(name: bytes, job: Job) -> dict[str, object]:
    tally = job.tally
    last = latest_run(tally)
    return {
        "name": name,
        "schedule": schedule_text(job),
        "state": None,
        "warning": warning_of(job.plan) or None,
        "created": job.created or None,
        "next-run": _unless(job.next_run, NO_DEADLINE),
        "last-run": last and last.started,
        "last-status": STATUS_NAMES[tally.last_status()] if tally.history else None,
        "last-duration-us": last and last.microseconds,
        "last-error": tally.errors[0] if tally.errors else None,
        "last-success": last_success(tally) or None,
        "runs": tally.runs,
        "failures": tally.failures,
        "failures-in-a-row": failures_in_a_row(tally),
        "missed": tally.missed,
        "slots-run": tally.slots_run,
        "total-duration-us": tally.total_microseconds,
        **_work_fields(tally),
        "user": job.user,
        "version": version_of(job),
    } | _definition_fields(job)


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


def database_fields(scheduler: Scheduler, engine: Engine) -> list[dict[str, int]]:
    """Of those that have jobs or dead letters. It takes no stripe's lock."""
    dead = engine.dead_letters.counts()
    databases = []
    for db in range(engine.keyspace.databases):
        counts = {"db": db, "jobs": 0, "paused": 0, "failing": 0, "dead": dead.get(db, 0)}
        for table in engine.keyspace.tables_of(db):
            home = scheduler.registry.home_of(table) if table.job_count else None
            if home is not None:
                counts["jobs"] += table.job_count
                counts["paused"] += home.paused
                counts["failing"] += len(home.failing)
        if counts["jobs"] or counts["dead"]:
            databases.append(counts)
    return databases


def info_fields(scheduler: Scheduler, engine: Engine) -> dict[str, object]:
    databases = database_fields(scheduler, engine)
    jobs, paused, failing = (
        sum([counts[field] for counts in databases]) for field in ("jobs", "paused", "failing")
    )
    held = min(scheduler.clock_watch.held, jobs - paused)
    totals = scheduler.totals()
    histogram = ",".join(f"{bound}={count}" for bound, count in totals.histogram().items())
    is_down = engine.routes is not None and not engine.routes.is_up
    now, moves = engine.clock.now_ms(), engine.slot_holds.all().values()
    return {
        "cron_status": scheduler.hold_reason() or ("clusterdown" if is_down else "running"),
        "cron_jobs": jobs,
        "cron_jobs_active": max(jobs - paused - failing - held, 0),
        "cron_jobs_paused": paused,
        "cron_jobs_failing": failing,
        "cron_jobs_held": held,
        "cron_slots_held": len(moves),
        "cron_slot_hold_seconds": max([0, *[now - hold.since for hold in moves]]) // 1000,
        "cron_runs": totals.runs,
        "cron_failures": totals.failures,
        "cron_retries": totals.retries,
        "cron_refusals": totals.refusals,
        "cron_missed": totals.missed,
        "cron_dead_letters": engine.dead_letters.count,
        "cron_dead_letters_dropped": engine.dead_letters.dropped,
        "cron_tasks_waiting": scheduler.queues.waiting,
        "cron_tasks_running": scheduler.queues.running,
        "cron_tasks_lost": totals.lost,
        "cron_tasks_stale": totals.stale,
        "cron_time_usec": totals.microseconds,
        **{f"cron_lateness_{name}_usec": totals.percentile(p) for name, p in _PERCENTILES.items()},
        "cron_lateness_max_usec": totals.lateness_max,
        "cron_lateness_sum_usec": totals.lateness_sum,
        "cron_lateness_histogram_usec": histogram,
    }


def _definition_fields(job: Job) -> dict[str, object]:
    plan = job.plan
    one_shot, is_script = job.is_one_shot(), not (plan.is_function or plan.is_task)
    options = {option.tag: _shown(option, getattr(plan, option.attribute)) for option in OPTIONS}
    # In the stored form, `history` is the tally's.
    options["history"] = options.pop("rows") or plan.rows_kept()
    if not plan.is_task:
        options["overlap"] = None
    return {
        "every": job.interval or None,
        "at": job.start if one_shot else None,
        "cron": plan.expression or None,
        "tz": plan.zone or None,
        "start": None if one_shot else _unless(job.start, UNSET),
        **options,
        "script": plan.code if is_script else None,
        "sha": sha1(plan.code).hexdigest() if is_script else None,
        "function": plan.code if plan.is_function else None,
        "keys": list(job.keys),
        "args": [] if plan.is_task else list(job.args),
        "queue": plan.code if plan.is_task else None,
        "payload": job.args[0] if plan.is_task else None,
    }


def _run_fields(run: OpenRun) -> dict[str, object]:
    if run.state == WAITING:
        state = "queued" if run.place is None else "waiting"
    else:
        state = "running" if run.state == RUNNING else "retrying"
    return {
        "id": run.id(),
        "due": run.due,
        "attempt": run.attempt,
        "state": state,
        "since": run.since,
        "until": run.until or None,
    }


def _work_fields(tally: Tally) -> dict[str, object]:
    runs = {} if tally.dossier is None else tally.dossier.runs
    it = None if tally.dossier is None else tally.dossier.backfill
    return {
        "open": len(runs),
        "open-runs": [_run_fields(run) for run in islice(runs.values(), _RUNS_SHOWN)],
        "backfill": it and {"from": it.first, "to": it.last, "next": it.next, "left": it.left},
    }


def _row_fields(row: Row) -> dict[str, object]:
    is_range, is_result = row.status == rows.MISSED, row.status == rows.SUCCEEDED
    return {
        "due": row.due,
        "started": row.started,
        "duration-us": row.microseconds,
        "status": STATUS_NAMES[row.status],
        "error": None if is_result else row.text or None,
        "attempt": row.attempt,
        "result": row.text or None if is_result else None,
        "trigger": rows.TRIGGER_NAMES[row.trigger],
        "slots": row.slots if is_range else None,
        "through": row.through if is_range else None,
        "cause": rows.CAUSE_NAMES[row.cause] if is_range else None,
        "ended": None,
    }


def _shown(option: Field, value: int | bytes | tuple[bytes, ...]) -> object:
    if not isinstance(value, int):
        return list(value) if isinstance(value, tuple) else value or None
    if option.names:
        return option.names[value]
    return None if value in (NEVER, UNSET) else int(value)


def _unless(value: int, absent: int) -> int | None:
    return None if value == absent else value
