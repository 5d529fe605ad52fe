"""KEYDB.CRON, with KeyDB's grammar."""

from keydbpy.commands.jobs.arguments import (
    check_first_run,
    interval_argument,
    keys_and_arguments,
    time_argument,
)
from keydbpy.cron.definition import define, use_script
from keydbpy.cron.tasks import Tasks
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import UNSET, Plan
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import OVERWRITE, Keys
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply
from keydbpy.scripting.runner import ScriptRunner


@command(
    "keydb.cron",
    "name <SINGLE | REPEAT> [start] delay script [numkeys [key [key ...]] [arg [arg ...]]]",
    -5,
    "write denyoom @scripting",
    Keys(OVERWRITE),
    about="Run a script once after a delay, or again and again at an interval.",
    uses=(ScriptRunner, Tasks),
)
def keydb_cron(scripts: ScriptRunner, tasks: Tasks, call: Call, args: list[bytes]) -> Reply:
    mode = args[2].upper()
    if mode not in (b"SINGLE", b"REPEAT"):
        raise CommandError(SYNTAX_ERROR)
    if not _is_number(args[3]):
        raise CommandError("ERR missing expire time")
    has_start = _is_number(args[4])
    words = args[4:] if has_start else args[3:]
    delay = interval_argument(words[0])
    start = time_argument(args[3]) if has_start else UNSET
    first_run = (start if has_start else call.now()) + delay
    check_first_run(first_run)
    if len(words) < 2:
        raise CommandError(SYNTAX_ERROR)
    keys, arguments = keys_and_arguments(words[2:])
    plan = Plan()
    use_script(scripts, plan, words[1])
    job = Job(plan, tuple(keys), tuple(arguments), call.client.user.name, call.now())
    job.interval = delay if mode == b"REPEAT" else 0
    job.start = start if job.interval or start == 0 else first_run
    define(tasks, call, args[1], job)
    return OK


def _is_number(text: bytes) -> bool:
    """Of any size, so that one that overflows gets the error for that."""
    return text.removeprefix(b"-").isdigit()
