"""JOB SET."""

from itertools import zip_longest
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
from keydbpy.cron.dialects import Schedule, read_schedule
from keydbpy.cron.zones import UTC, zone_named
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import NEVER, OPTIONS, UNSET, Field, Plan
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import OVERWRITE, Keys
from keydbpy.protocol.numbers import NOT_AN_INTEGER, integer_between
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply
from keydbpy.scripting.runner import ScriptRunner

_POLICIES: Final = {
    word: [option for option in OPTIONS if option.word == word]
    for word in [o.word for o in OPTIONS]
}
_VALUES: Final = {
    word: [o.value for o in options if o.value] for word, options in _POLICIES.items()
}
# How many values follow each option.
_OPTIONS: Final = {b"EVERY": 1, b"AT": 1, b"CRON": 1, b"TZ": 1, b"START": 1, b"NX": 0, b"XX": 0} | {
    word: len(values) for word, values in _VALUES.items()
}
_SYNTAX: Final = " ".join(f"[{' '.join([word.decode(), *vs])}]" for word, vs in _VALUES.items())
_ACTIONS: Final = (b"EVAL", b"EVALSHA", b"FCALL")


@command(
    "job|set",
    f"name <EVERY ms | AT unix-ms | CRON expression [TZ zone]> [START unix-ms] {_SYNTAX} "
    "[NX | XX] <EVAL script | EVALSHA sha1 | FCALL function> "
    "numkeys [key [key ...]] [arg [arg ...]]",
    -7,
    "write denyoom @scripting",
    Keys(OVERWRITE, 2),
    about="Create or update a job.",
    uses=(ScriptRunner,),
)
def job_set(scripts: ScriptRunner, call: Call, args: list[bytes]) -> Reply:
    options, position = read_options(args, 3, _OPTIONS)
    if len(args) - position < 2 or args[position].upper() not in _ACTIONS:
        raise CommandError(SYNTAX_ERROR)
    if b"NX" in options and b"XX" in options:
        raise CommandError(SYNTAX_ERROR)
    plan = Plan()
    start, interval = _read_schedule(plan, options, call.now())
    _read_policies(plan, options)
    keys, arguments = keys_and_arguments(args[position + 2 :])
    _read_action(scripts, plan, args[position].upper(), args[position + 1])
    if (b"XX" if call.find(args[2]) is None else b"NX") in options:
        return None
    job = Job(plan, tuple(keys), tuple(arguments), call.client.user.name)
    job.start, job.interval = start, interval
    define(call, args[2], job)
    return OK


def _read_schedule(plan: Plan, options: Options, now: int) -> tuple[int, int]:
    """Returns the job's start and interval."""
    if sum(kind in options for kind in (b"EVERY", b"AT", b"CRON")) != 1:
        raise CommandError("ERR syntax error: a job needs exactly one of EVERY, AT and CRON")
    if b"TZ" in options and b"CRON" not in options:
        raise CommandError("ERR syntax error: TZ goes only with CRON")
    if b"AT" in options:
        if b"START" in options:
            raise CommandError("ERR syntax error: START does not go with AT")
        return time_argument(options[b"AT"][0]), 0
    start = time_argument(options[b"START"][0]) if b"START" in options else UNSET
    if b"EVERY" in options:
        schedule = Schedule(interval_argument(options[b"EVERY"][0]), b"", None)
    else:
        schedule = read_schedule(options[b"CRON"][0], options.get(b"TZ", [None])[0])
    zone = zone_named(UTC if schedule.zone is None else schedule.zone).name
    if schedule.interval:
        check_first_run((now if start == UNSET else start) + schedule.interval)
    elif calendar_of(schedule.expression, zone).after(max(now, start - 1)) == NEVER:
        raise CommandError("ERR the calendar has no time left: its years are out of range")
    else:
        plan.expression, plan.zone = schedule.expression, zone
    return start, schedule.interval


def _read_policies(plan: Plan, options: Options) -> None:
    for word, values in options.items():
        for option, text in zip_longest(
            _POLICIES.get(word, ()), values if word in _POLICIES else ()
        ):
            setattr(plan, option.attribute, True if text is None else _value_of(option, text))


def _value_of(option: Field, text: bytes) -> int:
    error = f"ERR {option.error}" if option.error else NOT_AN_INTEGER
    if not option.names:
        return integer_between(text, option.low, option.high, error)
    if text.lower() not in option.names:
        raise CommandError(error)
    return option.names.index(text.lower())


def _read_action(scripts: ScriptRunner, plan: Plan, kind: bytes, text: bytes) -> None:
    if kind == b"FCALL":
        scripts.function(text)
        plan.code = text
        plan.is_function = True
    else:
        use_script(scripts, plan, text if kind == b"EVAL" else scripts.by_sha(text).source)
