"""The command by which the AOF and a primary say what became of a job."""

from keydbpy.cron import slots
from keydbpy.cron.definition import store
from keydbpy.cron.registry import hint_of
from keydbpy.cron.scheduler import Scheduler
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import PUT, STEP, apply_step, deserialize
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import UPDATE, Keys
from keydbpy.protocol.replies import NO_SUCH_KEY, OK, SYNTAX_ERROR, CommandError, Reply


@command(
    "keydbpy.job",
    "name <PUT | STEP> data",
    4,
    "write noscript @dangerous",
    Keys(UPDATE),
    about="Internal: apply a job's record from the AOF or a primary.",
)
def keydbpy_job(call: Call, args: list[bytes]) -> Reply:
    if not call.client.replaying:
        raise CommandError("ERR only the AOF and a primary may send KEYDBPY.JOB")
    try:
        if args[2] == PUT:
            store(call, args[1], deserialize(args[3]), b"job-set")
        elif args[2] == STEP:
            _step(call, args[1], args[3])
        else:
            raise CommandError(SYNTAX_ERROR)
    except ValueError as error:
        raise CommandError(f"ERR {error}") from None
    return OK


def _step(call: Call, name: bytes, data: bytes) -> None:
    job = call.typed(name, Job)
    hint = None if job is None else hint_of(job)
    if job is None or hint is None:
        raise CommandError(NO_SUCH_KEY)
    apply_step(job, data)
    scheduler = call.service(Scheduler)
    hint.home.obstacles.pop(name, None)
    scheduler.registry.arm(hint, job, job.wake)
    if job.wake == slots.OVER:
        scheduler.finished.add(call.db, name, job, call.now())
    call.count_change()
    call.signal(name)
