"""Storing a job that a client sends, over whatever has its name."""

import time
from typing import Final

import msgpack
from xxhash import xxh3_64_hexdigest

from keydbpy.config.settings.cluster import CLUSTER_ENABLED
from keydbpy.cron import slots
from keydbpy.cron.registry import hint_of
from keydbpy.cron.tasks import Tasks
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import FORGET, RECORD, TRANSIT, put_record
from keydbpy.datatypes.job_plan import UNSET, Plan
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.routes import CROSS_SLOT
from keydbpy.keyspace.dead_letters import DeadLetters
from keydbpy.log import Throttle, log, shown
from keydbpy.protocol.replies import CommandError
from keydbpy.scripting.runner import ScriptRunner
from keydbpy.scripting.source import script_text
from shards.routing import key_slot

_WARNINGS: Final = Throttle(60, 60.0)


def use_script(scripts: ScriptRunner, plan: Plan, source: bytes) -> None:
    """Raises the error that EVAL gives."""
    script = scripts.compile(script_text(source))
    plan.script = script
    plan.code = script.source


def check_one_slot(call: Call, name: bytes, job: Job) -> None:
    """In a cluster a job and its keys move together."""
    if call.config[CLUSTER_ENABLED] and not call.client.replaying:
        slot = call.slot_of(name)
        if any(key_slot(key) != slot for key in job.keys):
            raise CommandError(f"{CROSS_SLOT}: a job's name and its keys need one {{tag}}")


def define(tasks: Tasks, call: Call, name: bytes, sent: Job) -> None:
    check_one_slot(call, name, sent)
    plan = sent.plan = sent.plan.shared()
    old = call.find(name)
    # Only KeyDB's records send definitions, and there a job that is sent again starts over.
    recurring = not sent.is_one_shot() and not call.client.replaying
    if not (recurring and isinstance(old, Job) and not old.is_one_shot()):
        sent.paused = plan.starts_paused
        slots.begin(sent, name, call.now())
        _replace(call, name, sent)
    elif not _same_schedule(old, sent):
        sent.paused = _stays_paused(old, plan)
        if old.plan.is_task and plan.is_task:
            # Their outcomes are still to come, and the overlap policy must see them.
            sent.own_dossier().runs = old.own_dossier().runs.copy()
        slots.begin(sent, name, call.now(), future_only=True)
        _replace(call, name, sent)
    elif old.imported or not _same_work(old, sent):
        _update(tasks, call, name, old, sent)


def version_of(job: Job) -> bytes:
    """A digest of what JOB SET was sent. Runs and pauses leave it alone."""
    sent = (job.plan.fields(), job.interval, job.start, job.keys, job.args)
    return xxh3_64_hexdigest(msgpack.packb(sent)).encode()


def store(call: Call, name: bytes, job: Job, event: bytes) -> None:
    """Put a job under its name, or report a change to it. The key's deadline stays."""
    call.put(name, job, keep_deadline=True)
    _record(call, put_record(name, job))
    call.changed(name, events.GENERIC, event)


def set_in_transit(call: Call, name: bytes, job: Job, in_transit: bool) -> list[bytes]:
    """Hold a job that is being sent away, or let it go on. Returns the record that says so."""
    call.table(name).before_change(name)
    job.in_transit = in_transit
    # Storing it again has the scheduler look at it.
    call.table(name).put(name, job)
    return [RECORD, name, TRANSIT, b"1" if in_transit else b"0"]


def forget_letter(letters: DeadLetters, call: Call, name: bytes) -> bool:
    if not letters.remove(call.db, name):
        return False
    call.stats.changes += 1
    _record(call, [RECORD, name, FORGET, b""])
    return True


def _record(call: Call, effect: list[bytes]) -> None:
    """Whatever a script has told `redis.set_repl`: the job's runs will be in the journal."""
    call.recorded = True
    call.add_effect(call.db, effect)


def _replace(call: Call, name: bytes, job: Job) -> None:
    if call.deadline(name) != NO_DEADLINE:
        call.clear_deadline(name)
        _record(call, [b"PERSIST", name])
    warning = slots.warning_of(job.plan)
    if warning and _WARNINGS.allows(time.monotonic()):
        log.warning("Job %s in database %d: %s", shown(name), call.db, warning)
    store(call, name, job, b"job-set")


def _update(tasks: Tasks, call: Call, name: bytes, job: Job, sent: Job) -> None:
    paused = _stays_paused(job, sent.plan)
    if paused and not job.paused:
        tasks.chronicle.pause(call, name, job)
    hint = hint_of(job)
    if hint is not None and job.plan.is_task and not sent.plan.is_task:
        tasks.replace_runs(call, hint, job, list(job.own_dossier().runs.values()))
    has_other_dates = job.plan.excepted != sent.plan.excepted
    job.plan, job.start = sent.plan, sent.start
    job.trade_words(Job(sent.plan, sent.keys, sent.args, sent.user, job.created))
    if has_other_dates:
        slots.follow_exceptions(job, call.now())
    job.imported = job.pauses_after_run = False
    if job.tally.attempts > (0 if job.plan.is_task else job.plan.retries):
        job.own_tally().attempts = 0
    if job.paused and not paused:
        slots.resume(job, name, call.now())
    else:
        slots.settle(job, name)
    store(call, name, job, b"job-set")


def _same_schedule(old: Job, sent: Job) -> bool:
    was, new = old.plan, sent.plan
    if (old.interval, was.expression, was.zone) != (sent.interval, new.expression, new.zone):
        return False
    if old.imported and sent.interval:
        return sent.start in (UNSET, 0) or (sent.start - old.slot) % sent.interval == 0
    return old.start == sent.start


def _same_work(old: Job, sent: Job) -> bool:
    return (old.plan.fields(), old.keys, old.args) == (sent.plan.fields(), sent.keys, sent.args)


def _stays_paused(old: Job, plan: Plan) -> bool:
    """Adding or dropping PAUSED has its effect. Otherwise JOB PAUSE and JOB RESUME stand."""
    return old.paused if plan.starts_paused == old.plan.starts_paused else plan.starts_paused
