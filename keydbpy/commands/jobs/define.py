"""JOB SET."""

from typing import Final

from keydbpy.commands.jobs.arguments import (
    Options,
    check_first_run,
    interval_argument,
    keys_and_arguments,
    read_options,
    time_argument,
)
from keydbpy.cron.calendar import calendar_of
from keydbpy.cron.definition import define, use_script
from keydbpy.cron.zones import UTC
from keydbpy.datatypes.job_plan import MAX_RETRIES, MAX_TIME, MISFIRE_NAMES, UNSET, Plan
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import OVERWRITE, Keys
from keydbpy.protocol.numbers import integer_between
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply
from keydbpy.scripting.service import Scripting

# How many values follow each option.
_OPTIONS: Final = {
    b"EVERY": 1, b"AT": 1, b"CRON": 1, b"TZ": 1, b"START": 1, b"UNTIL": 1, b"LIMIT": 1,
    b"JITTER": 1, b"MISFIRE": 1, b"RETRY": 2, b"TIMEOUT": 1, b"PAUSED": 0, b"NX": 0, b"XX": 0,
}  # fmt: skip
_ACTIONS: Final = (b"EVAL", b"EVALSHA", b"FCALL")


@command(
    "job|set",
    "name <EVERY ms | AT unix-ms | CRON expression [TZ zone]> [START unix-ms] [UNTIL unix-ms] "
    "[LIMIT runs] [JITTER ms] [MISFIRE <ONCE | SKIP | ALL>] [RETRY attempts backoff-ms] "
    "[TIMEOUT ms] [PAUSED] [NX | XX] <EVAL script | EVALSHA sha1 | FCALL function> "
    "numkeys [key [key ...]] [arg [arg ...]]",
    -7,
    "write denyoom exclusive @scripting",
    Keys(OVERWRITE, 2),
    about="Create or update a job.",
)
def job_set(call: Call, args: list[bytes]) -> Reply:
    options, position = read_options(args, 3, _OPTIONS)
    if len(args) - position < 2 or args[position].upper() not in _ACTIONS:
        raise CommandError(SYNTAX_ERROR)
    if b"NX" in options and b"XX" in options:
        raise CommandError(SYNTAX_ERROR)
    plan = Plan()
    start = _read_schedule(plan, options, call.now())
    _read_policies(plan, options)
    keys, arguments = keys_and_arguments(args[position + 2 :])
    _read_action(call, plan, args[position].upper(), args[position + 1])
    if (b"XX" if call.find(args[2]) is None else b"NX") in options:
        return None
    define(call, args[2], plan, start, keys, arguments)
    return OK


def _read_schedule(plan: Plan, options: Options, now: int) -> int:
    """Returns the job's start."""
    if sum(kind in options for kind in (b"EVERY", b"AT", b"CRON")) != 1:
        raise CommandError("ERR syntax error: a job needs exactly one of EVERY, AT and CRON")
    if b"TZ" in options and b"CRON" not in options:
        raise CommandError("ERR syntax error: TZ goes only with CRON")
    if b"AT" in options:
        if b"START" in options:
            raise CommandError("ERR syntax error: START does not go with AT")
        return time_argument(options[b"AT"][0])
    start = time_argument(options[b"START"][0]) if b"START" in options else UNSET
    if b"EVERY" in options:
        plan.interval = interval_argument(options[b"EVERY"][0])
        check_first_run((now if start == UNSET else start) + plan.interval)
    else:
        plan.expression = options[b"CRON"][0]
        calendar = calendar_of(plan.expression, options.get(b"TZ", [UTC])[0])
        plan.zone = calendar.zone.name
        check_first_run(calendar.after(max(now, start - 1)))
    return start


def _read_policies(plan: Plan, options: Options) -> None:
    plan.starts_paused = b"PAUSED" in options
    for word, values in options.items():
        if word == b"UNTIL":
            plan.until = time_argument(values[0])
        elif word == b"JITTER":
            plan.jitter = time_argument(values[0])
        elif word == b"TIMEOUT":
            plan.timeout = time_argument(values[0])
        elif word == b"LIMIT":
            plan.limit = integer_between(values[0], 1, MAX_TIME, "ERR LIMIT must be positive")
        elif word == b"RETRY":
            too_many = f"ERR RETRY attempts must be between 0 and {MAX_RETRIES}"
            plan.retries = integer_between(values[0], 0, MAX_RETRIES, too_many)
            plan.backoff = time_argument(values[1])
        elif word == b"MISFIRE":
            if values[0].lower() not in MISFIRE_NAMES:
                raise CommandError("ERR syntax error: MISFIRE takes ONCE, SKIP or ALL")
            plan.misfire = MISFIRE_NAMES.index(values[0].lower())


def _read_action(call: Call, plan: Plan, kind: bytes, text: bytes) -> None:
    scripting = call.service(Scripting)
    if kind == b"FCALL":
        scripting.function(text)
        plan.code = text
        plan.is_function = True
    else:
        use_script(call, plan, text if kind == b"EVAL" else scripting.by_sha(text).source)
