"""JOB PAUSE, RESUME, REWIND, RUN, KILL and BACKFILL."""

from keydbpy.commands.jobs.arguments import only_options, placed_job, unix_time
from keydbpy.cron import backfills, slots
from keydbpy.cron.definition import store
from keydbpy.cron.registry import hint_of
from keydbpy.cron.runner import Runner
from keydbpy.cron.scheduler import Scheduler
from keydbpy.cron.tasks import Tasks
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import RUNNING
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ_UPDATE, UPDATE, Keys
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply
from keydbpy.scripting.run import KILLED
from shards.locks import SCRIPT_LOCK


@command(
    "job|pause",
    "name",
    3,
    "write fast @scripting",
    Keys(UPDATE, 2),
    about="Stop a job's runs until it is resumed.",
    uses=(Scheduler,),
)
def job_pause(scheduler: Scheduler, call: Call, args: list[bytes]) -> Reply:
    job = placed_job(call, args[2])[1]
    if not job.is_at_rest():
        scheduler.chronicle.pause(call, args[2], job)
        store(call, args[2], job, b"job-pause")
    return OK


@command(
    "job|resume",
    "name",
    3,
    "write fast @scripting",
    Keys(UPDATE, 2),
    about="Let a paused job go on with its next future slot.",
)
def job_resume(call: Call, args: list[bytes]) -> Reply:
    job = placed_job(call, args[2])[1]
    if job.paused or job.pauses_after_run or job.in_transit:
        if job.paused:
            slots.resume(job, args[2], call.now())
        job.pauses_after_run = job.in_transit = False
        store(call, args[2], job, b"job-resume")
    return OK


@command(
    "job|rewind",
    "[MATCH pattern]",
    -2,
    "write admin noscript exclusive @scripting",
    about="Put the jobs of all databases that a clock's jump has left waiting back on schedule.",
    uses=(Scheduler,),
)
def job_rewind(scheduler: Scheduler, call: Call, args: list[bytes]) -> Reply:
    options = only_options(args, 2, {b"MATCH": 1})
    matches = matcher(options.get(b"MATCH", [b"*"])[0])
    held = [
        (table.db, name, job)
        for stripe in call.keyspace.stripes
        for table in stripe.tables
        for name, job in table.jobs()
        if isinstance(job, Job) and slots.is_held_by_clock(job, call.now()) and matches(name)
    ]
    own_db, rewound = call.db, 0
    try:
        for db, name, job in held:
            call.db = db
            if call.find(name) is job and not job.in_transit:
                call.table(name).before_change(name)
                slots.rewind(job, name, call.now())
                store(call, name, job, b"job-rewind")
                rewound += 1
    finally:
        call.db = own_db
    scheduler.clock_watch.recount()
    return rewound


@command(
    "job|run",
    "name [DUE unix-ms]",
    -3,
    "write noscript @scripting",
    Keys(READ_UPDATE, 2),
    about="Run a job beside its schedule, and return its script's reply or its task's id.",
    uses=(Runner,),
    # Which keys the job has is not known until its own is locked.
    locks_of_call=lambda runner, call, args: call.unit.seat | SCRIPT_LOCK,
)
def job_run(runner: Runner, call: Call, args: list[bytes]) -> Reply:
    options = only_options(args, 3, {b"DUE": 1})
    due = unix_time("DUE", options[b"DUE"][0]) if options else call.now()
    return runner.run_by_hand(call, *placed_job(call, args[2]), due)


@command(
    "job|kill",
    "name",
    3,
    "write noscript allow_busy @scripting",
    Keys(UPDATE, 2),
    about="End a job's run as its timeout would.",
    uses=(Tasks,),
)
def job_kill(tasks: Tasks, call: Call, args: list[bytes]) -> Reply:
    """A script holds its job's key while it runs, so that case is `cron.intercession`'s."""
    hint, job = placed_job(call, args[2])
    open_runs = job.own_dossier().runs.values() if job.plan.is_task else ()
    runs = [run for run in open_runs if run.state == RUNNING or run.place is not None]
    if not runs:
        raise CommandError("NOTBUSY The job has no run under way")
    for run in runs:
        # PAUSE-AFTER may have stored the job again.
        tasks.fail(call, hint_of(job) or hint, job, run, KILLED)
    return OK


@command(
    "job|backfill",
    "name <from-unix-ms to-unix-ms | CANCEL>",
    -4,
    "write denyoom noscript @scripting",
    Keys(UPDATE, 2),
    about="Run each slot of a past range, in order, and return how many there are.",
)
def job_backfill(call: Call, args: list[bytes]) -> Reply:
    is_cancel = len(args) == 4 and args[3].upper() == b"CANCEL"
    if len(args) != 5 and not is_cancel:
        raise CommandError(SYNTAX_ERROR)
    job = placed_job(call, args[2])[1]
    dossier = job.tally.dossier
    under_way = None if dossier is None else dossier.backfill
    if not is_cancel:
        if under_way is not None:
            raise CommandError("ERR the job has a backfill under way: wait for it, or CANCEL it")
        count = _begin_backfill(call, job, args)
    else:
        count = 0 if under_way is None else under_way.left
    if count:
        if is_cancel:
            job.own_dossier().backfill = None
        slots.settle(job, args[2])
        store(call, args[2], job, b"job-backfill")
    return count


def _begin_backfill(call: Call, job: Job, args: list[bytes]) -> int:
    first, last = unix_time("BACKFILL", args[3]), unix_time("BACKFILL", args[4])
    if job.is_one_shot():
        raise CommandError("ERR a one-shot has no slots to backfill: use JOB RUN")
    if first > last:
        raise CommandError("ERR the range ends before it starts")
    if last > call.now():
        raise CommandError(f"ERR the range must be in the past, and the time is {call.now()}")
    return backfills.begin(job, first, last)
