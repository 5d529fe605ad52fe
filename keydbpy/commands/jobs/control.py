"""JOB PAUSE, RESUME, REWIND and RUN."""

from keydbpy.commands.jobs.arguments import read_options
from keydbpy.cron import slots
from keydbpy.cron.definition import store
from keydbpy.cron.runner import Runner
from keydbpy.cron.scheduler import Scheduler
from keydbpy.datatypes.job import Job
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ_UPDATE, UPDATE, Keys
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.replies import NO_SUCH_KEY, OK, SYNTAX_ERROR, CommandError, Reply
from shards.locks import SCRIPT_LOCK


@command(
    "job|pause",
    "name",
    3,
    "write fast @scripting",
    Keys(UPDATE, 2),
    about="Stop a job's runs until it is resumed.",
)
def job_pause(call: Call, args: list[bytes]) -> Reply:
    job = _existing_job(call, args[2])
    if not job.paused:
        slots.pause(job, args[2], call.now())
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
    job = _existing_job(call, args[2])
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
    options, position = read_options(args, 2, {b"MATCH": 1})
    if position != len(args):
        raise CommandError(SYNTAX_ERROR)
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
    "name",
    3,
    "write noscript @scripting",
    Keys(READ_UPDATE, 2),
    about="Run a job now and return its script's reply, leaving its schedule alone.",
    uses=(Runner,),
    # Which keys the job has is not known until its own is locked.
    locks_of_call=lambda runner, call, args: call.unit.seat | SCRIPT_LOCK,
)
def job_run(runner: Runner, call: Call, args: list[bytes]) -> Reply:
    return runner.run_by_hand(call, args[2], _existing_job(call, args[2]))


def _existing_job(call: Call, name: bytes) -> Job:
    job = call.typed(name, Job)
    if job is None:
        raise CommandError(NO_SUCH_KEY)
    return job
