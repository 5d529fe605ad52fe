"""JOB TAKE, EXTEND, DONE, FAIL and QUEUES."""

from typing import Final

from keydbpy.commands.jobs.arguments import Options, count_in, only_options
from keydbpy.cron.history import has_reported
from keydbpy.cron.queues import Taker
from keydbpy.cron.registry import Hint, hint_of
from keydbpy.cron.rights import visible_databases
from keydbpy.cron.scheduler import Scheduler
from keydbpy.cron.takers import Takers, refusal_of
from keydbpy.cron.tasks import Tasks
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import RUNNING, OpenRun, read_token
from keydbpy.datatypes.job_plan import MAX_TIME
from keydbpy.datatypes.job_rows import FAILED, SUCCEEDED
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ_UPDATE, Keys
from keydbpy.protocol.numbers import non_negative, try_integer
from keydbpy.protocol.replies import OK, CommandError, Reply

DEFAULT_LEASE_MS: Final = 30_000
MAX_TAKEN: Final = 1000
MAX_QUEUES: Final = 1000
_TAKE_OPTIONS: Final = {b"COUNT": 1, b"LEASE": 1, b"BLOCK": 1}
_REPORT: Final = "write fast @scripting"


def _locks_of_take(takers: Takers, call: Call, args: list[bytes]) -> int:
    try:
        taker = _read_take(call, args)
    except CommandError:
        return takers.locks_for(call, None)
    takers.surveyed = (args, taker)
    return takers.locks_for(call, taker)


@command(
    "job|take",
    "queue [COUNT count] [LEASE ms] [BLOCK ms]",
    -3,
    "write blocking finds_keys @scripting",
    about="Lease the oldest waiting runs of a queue.",
    uses=(Takers,),
    locks_of_call=_locks_of_take,
)
def job_take(takers: Takers, call: Call, args: list[bytes]) -> Reply:
    surveyed, takers.surveyed = takers.surveyed, None
    # A transaction is surveyed as a whole, and may select another database on the way.
    is_read = surveyed is not None and surveyed[0] is args and call.depth == 1
    taker: Taker = surveyed[1] if surveyed and is_read else _read_take(call, args)
    reply = refusal_of(taker) or takers.take(call, taker)
    if reply or taker.timeout < 0 or not call.may_block():
        return reply
    return takers.queues.block(taker)


@command(
    "job|extend",
    "name token [LEASE ms]",
    -4,
    _REPORT,
    Keys(READ_UPDATE, 2),
    about="Renew a run's lease, and return how long it now has.",
    uses=(Tasks,),
)
def job_extend(tasks: Tasks, call: Call, args: list[bytes]) -> Reply:
    lease = _milliseconds(only_options(args, 4, {b"LEASE": 1}), b"LEASE", 1, 0)
    held = _held_run(call, args)
    if held is None:
        raise _stale(tasks, call, args)
    hint, job, run = held
    tasks.extend(call, hint, job, run, lease or run.lease)
    return run.until - call.now()


@command(
    "job|done",
    "name token [RESULT text]",
    -4,
    _REPORT,
    Keys(READ_UPDATE, 2),
    about="Report that a run has succeeded.",
    uses=(Scheduler, Tasks),
)
def job_done(scheduler: Scheduler, tasks: Tasks, call: Call, args: list[bytes]) -> Reply:
    result = only_options(args, 4, {b"RESULT": 1})[b"RESULT"][0] if len(args) > 4 else b""
    held = _held_run(call, args)
    if held is not None:
        tasks.succeed(call, held[0], held[1], held[2], result)
    elif not _is_repeat(scheduler, call, args, SUCCEEDED):
        raise _stale(tasks, call, args)
    return OK


@command(
    "job|fail",
    "name token error [FINAL]",
    -5,
    _REPORT,
    Keys(READ_UPDATE, 2),
    about="Report that a run has failed.",
    uses=(Scheduler, Tasks),
)
def job_fail(scheduler: Scheduler, tasks: Tasks, call: Call, args: list[bytes]) -> Reply:
    is_final = b"FINAL" in only_options(args, 5, {b"FINAL": 0})
    held = _held_run(call, args)
    if held is not None:
        error = args[4] or b"ERR The task failed, and gave no reason"
        tasks.fail(call, *held, error, is_final, held[2].secret)
    elif not _is_repeat(scheduler, call, args, FAILED):
        raise _stale(tasks, call, args)
    return OK


@command(
    "job|queues",
    "[ALLDB] [OFFSET offset] [COUNT count]",
    -2,
    "readonly @scripting",
    about="Show how many runs wait and run in each queue.",
    uses=(Scheduler,),
)
def job_queues(scheduler: Scheduler, call: Call, args: list[bytes]) -> Reply:
    options = only_options(args, 2, {b"ALLDB": 0, b"OFFSET": 1, b"COUNT": 1})
    offset = non_negative(options.get(b"OFFSET", [b"0"])[0], "ERR OFFSET must not be negative")
    count = min(count_in(options, MAX_QUEUES), MAX_QUEUES)
    databases = set(visible_databases(call, args) if b"ALLDB" in options else [call.db])
    return [
        {
            "queue": queue.name,
            "db": queue.db,
            "jobs": queue.jobs,
            "waiting": queue.waiting,
            "running": queue.running,
            "oldest-waiting": queue.since,
            "takers": queue.takers,
        }
        for queue in scheduler.queues.summaries(databases, offset, count)
    ]


def _read_take(call: Call, args: list[bytes]) -> Taker:
    options = only_options(args, 3, _TAKE_OPTIONS)
    most = min(count_in(options, 1), MAX_TAKEN)
    lease = _milliseconds(options, b"LEASE", 1, DEFAULT_LEASE_MS)
    return Taker(call.client, args[2], most, lease, _milliseconds(options, b"BLOCK", 0, -1))


def _milliseconds(options: Options, word: bytes, low: int, default: int) -> int:
    if word not in options:
        return default
    number = try_integer(options[word][0])
    if number is None or not low <= number <= MAX_TIME:
        raise CommandError(f"ERR {word.decode()} takes a number of milliseconds, {low} or more")
    return number


def _held_run(call: Call, args: list[bytes]) -> tuple[Hint, Job, OpenRun] | None:
    """The run that the token holds at this moment, whether or not the scheduler has kept up."""
    stored = call.find(args[2])
    if not isinstance(stored, Job):
        return None
    job: Job = stored
    if not job.plan.is_task or (hint := hint_of(job)) is None:
        return None
    secret, serial = read_token(args[3])
    run: OpenRun | None = job.own_dossier().runs.get(serial)
    if run is None or run.state != RUNNING or run.secret != secret or run.until <= call.now():
        return None
    # MIGRATE may have delivered the run, and then its outcome is to be recorded there.
    return None if job.in_transit else (hint, job, run)


def _is_repeat(scheduler: Scheduler, call: Call, args: list[bytes], status: int) -> bool:
    """Never for a script, which would go on to make its writes a second time."""
    if call.client is not call.origin:
        return False
    job = call.find(args[2])
    ending = scheduler.finished.find(call.db, args[2], call.now())
    tallies = [job.tally] if isinstance(job, Job) else []
    tallies += [] if ending is None else [ending.tally]
    return any(has_reported(tally, read_token(args[3])[0], status) for tally in tallies)


def _stale(tasks: Tasks, call: Call, args: list[bytes]) -> CommandError:
    tasks.totals.stale += 1
    if isinstance(call.find(args[2]), Job):
        return CommandError("STALE The token holds no run of this job: its run or lease has ended")
    return CommandError("STALE The job is gone")
