"""The command by which the AOF and a primary say what became of a job."""

from keydbpy.cron import slots
from keydbpy.cron.definition import set_in_transit, store
from keydbpy.cron.registry import hint_of
from keydbpy.cron.scheduler import Scheduler
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import PUT, STEP, TRANSIT, apply_step, deserialize
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import UPDATE, Keys
from keydbpy.protocol.replies import NO_SUCH_KEY, OK, SYNTAX_ERROR, CommandError, Reply


@command(
    "keydbpy.job",
    "name <PUT | STEP | TRANSIT> data",
    4,
    "write noscript @dangerous",
    Keys(UPDATE),
    about="Internal: apply a job's record from the AOF or a primary.",
    uses=(Scheduler,),
)
def keydbpy_job(scheduler: Scheduler, call: Call, args: list[bytes]) -> Reply:
    if not call.client.replaying:
        raise CommandError("ERR only the AOF and a primary may send KEYDBPY.JOB")
    try:
        if args[2] == PUT:
            store(call, args[1], deserialize(args[3]), b"job-set")
        elif args[2] == STEP:
            _step(scheduler, call, args[1], args[3])
        elif args[2] == TRANSIT:
            _transit(call, args[1], args[3] == b"1")
        else:
            raise CommandError(SYNTAX_ERROR)
    except ValueError as error:
        raise CommandError(f"ERR {error}") from None
    return OK


def _step(scheduler: Scheduler, call: Call, name: bytes, data: bytes) -> None:
    job = call.typed(name, Job)
    hint = None if job is None else hint_of(job)
    if job is None or hint is None:
        raise CommandError(NO_SUCH_KEY)
    apply_step(job, data)
    hint.home.obstacles.pop(name, None)
    scheduler.registry.arm(hint, job, job.wake)
    if job.wake == slots.OVER:
        scheduler.finished.add(call.db, name, job, call.now())
    call.count_change()
    call.signal(name)


def _transit(call: Call, name: bytes, in_transit: bool) -> None:
    """Inside a transaction the mark is recorded ahead of it, when the job may not be there yet."""
    job = call.find(name)
    if isinstance(job, Job):
        set_in_transit(call, name, job, in_transit)
        call.count_change()
