"""The command by which the AOF and a primary say what became of a job."""

from keydbpy.commands.jobs.arguments import placed_job
from keydbpy.cron.definition import set_in_transit, store
from keydbpy.cron.registry import Hint
from keydbpy.cron.scheduler import Scheduler
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import (
    DEAD_LETTER,
    EDIT,
    FORGET,
    PUT,
    STEP,
    TRANSIT,
    apply_step,
    deserialize,
)
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import UPDATE, Keys
from keydbpy.keyspace.dead_letters import DeadLetter, DeadLetters
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply


@command(
    "keydbpy.job",
    "name <PUT | STEP | EDIT | TRANSIT | DEAD | FORGET> data",
    4,
    "write noscript @dangerous",
    Keys(UPDATE),
    about="Internal: apply a job's record from the AOF or a primary.",
    uses=(Scheduler, DeadLetters),
)
def keydbpy_job(scheduler: Scheduler, letters: DeadLetters, call: Call, args: list[bytes]) -> Reply:
    if not call.client.replaying:
        raise CommandError("ERR only the AOF and a primary may send KEYDBPY.JOB")
    try:
        if args[2] == PUT:
            store(call, args[1], deserialize(args[3]), b"job-set")
        elif args[2] == STEP:
            _step(scheduler, call, args[1], args[3])
        elif args[2] == EDIT:
            _edit(scheduler, call, args[1], args[3])
        elif args[2] == DEAD_LETTER:
            letters.add(call.db, DeadLetter(args[1], args[3], deserialize(args[3]).plan.tags))
            call.count_change()
        elif args[2] == FORGET:
            letters.remove(call.db, args[1])
            call.count_change()
        elif args[2] == TRANSIT:
            _transit(call, args[1], args[3] == b"1")
        else:
            raise CommandError(SYNTAX_ERROR)
    except ValueError as error:
        raise CommandError(f"ERR {error}") from None
    return OK


def _step(scheduler: Scheduler, call: Call, name: bytes, data: bytes) -> None:
    hint, job = placed_job(call, name)
    apply_step(job, data)
    hint.home.obstacles.pop(name, None)
    _changed(scheduler, call, hint, job)


def _edit(scheduler: Scheduler, call: Call, name: bytes, data: bytes) -> None:
    hint, job = placed_job(call, name)
    run = job.own_dossier().apply(data, job.plan.rows_kept())
    if run is not None:
        scheduler.registry.follow(hint, job, run)
    _changed(scheduler, call, hint, job)


def _changed(scheduler: Scheduler, call: Call, hint: Hint, job: Job) -> None:
    scheduler.registry.arm(hint, job, job.wake)
    call.count_change()
    call.signal(hint.name)


def _transit(call: Call, name: bytes, in_transit: bool) -> None:
    """Inside a transaction the mark is recorded ahead of it, when the job may not be there yet."""
    job = call.find(name)
    if isinstance(job, Job):
        set_in_transit(call, name, job, in_transit)
        call.count_change()
