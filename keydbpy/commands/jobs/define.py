"""JOB SET and SCHEDULE."""

from itertools import zip_longest
from typing import Final

from keydbpy.commands.jobs.arguments import (
    Options,
    check_first_run,
    interval_argument,
    keys_and_arguments,
    read_options,
    time_argument,
    unix_time,
)
from keydbpy.cron.calendar import calendar_of
from keydbpy.cron.definition import define, use_script, version_of
from keydbpy.cron.dialects import Schedule, read_schedule
from keydbpy.cron.exclusions import read_dates
from keydbpy.cron.tasks import Tasks
from keydbpy.cron.zones import UTC, zone_named
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import MAX_QUEUE, MAX_TAG, NEVER, OPTIONS, UNSET, Field, Plan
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
_KINDS: Final = (b"EVERY", b"AT", b"IN", b"CRON")
_CONDITIONS: Final = (b"NX", b"XX", b"IFVERSION")
# How many values follow each option.
_OPTIONS: Final = (
    dict.fromkeys([*_KINDS, b"TZ", b"START", b"IFVERSION"], 1)
    | {b"NX": 0, b"XX": 0}
    | {word: len(values) for word, values in _VALUES.items()}
)
_SYNTAX: Final = " ".join(
    [
        "name <EVERY ms | AT unix-ms | IN ms | CRON expression [TZ zone]> [START unix-ms]",
        *[f"[{' '.join([word.decode(), *values])}]" for word, values in _VALUES.items()],
        "[NX | XX | IFVERSION version]",
    ]
)
_ARGUMENTS: Final = "numkeys [key [key ...]] [arg [arg ...]]"
_LUA: Final = (b"EVAL", b"EVALSHA")


@command(
    "job|set",
    f"{_SYNTAX} <<EVAL script | EVALSHA sha1 | FCALL function> {_ARGUMENTS} | TASK queue payload>",
    -7,
    "write denyoom @scripting",
    Keys(OVERWRITE, 2),
    about="Create or update a job.",
    uses=(ScriptRunner, Tasks),
)
def job_set(scripts: ScriptRunner, tasks: Tasks, call: Call, args: list[bytes]) -> Reply:
    options, position = read_options(args, 3, _OPTIONS)
    if len(args) - position < 2 or args[position].upper() not in (*_LUA, b"FCALL", b"TASK"):
        raise CommandError(SYNTAX_ERROR)
    if len(options.keys() & _CONDITIONS) > 1:
        raise CommandError(SYNTAX_ERROR)
    plan = Plan()
    start, interval = _read_schedule(plan, options, call.now())
    _read_policies(plan, options)
    keys, arguments = _read_action(scripts, plan, args[position:])
    if b"OVERLAP" in options and not plan.is_task:
        raise CommandError("ERR syntax error: OVERLAP goes only with TASK")
    if not _is_as_expected(call.find(args[2]), options):
        return None
    job = Job(plan, tuple(keys), tuple(arguments), call.client.user.name, call.now())
    job.start, job.interval = start, interval
    define(tasks, call, args[2], job)
    return OK


@command(
    "job|schedule",
    f"{_SYNTAX} <FCALL function {_ARGUMENTS} | TASK queue payload>",
    -7,
    "write denyoom @scripting",
    Keys(OVERWRITE, 2),
    about="Create or update a job, as a user who may send no Lua.",
    uses=(ScriptRunner, Tasks),
)
def job_schedule(scripts: ScriptRunner, tasks: Tasks, call: Call, args: list[bytes]) -> Reply:
    position = read_options(args, 3, _OPTIONS)[1]
    if position < len(args) and args[position].upper() in _LUA:
        raise CommandError("ERR JOB SCHEDULE takes TASK or FCALL. A script needs JOB SET")
    return job_set(scripts, tasks, call, args)


def _is_as_expected(old: object, options: Options) -> bool:
    if b"IFVERSION" in options:
        return isinstance(old, Job) and version_of(old) == options[b"IFVERSION"][0]
    return (b"XX" if old is None else b"NX") not in options


def _read_schedule(plan: Plan, options: Options, now: int) -> tuple[int, int]:
    """Returns the job's start and interval."""
    if len(options.keys() & _KINDS) != 1:
        raise CommandError("ERR syntax error: a job needs exactly one of EVERY, AT, IN and CRON")
    if b"TZ" in options and b"CRON" not in options:
        raise CommandError("ERR syntax error: TZ goes only with CRON")
    if b"AT" in options or b"IN" in options:
        return _time_of_one_shot(options, now), 0
    start = unix_time("START", options[b"START"][0]) if b"START" in options else UNSET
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


def _time_of_one_shot(options: Options, now: int) -> int:
    for word in ("START", "EXCEPT"):
        if word.encode() in options:
            kind = "AT" if b"AT" in options else "IN"
            raise CommandError(f"ERR syntax error: {word} does not go with {kind}")
    if b"AT" in options:
        return unix_time("AT", options[b"AT"][0])
    time = now + time_argument(options[b"IN"][0])
    check_first_run(time)
    return time


def _read_policies(plan: Plan, options: Options) -> None:
    for word, values in options.items():
        if word == b"TAG":
            plan.tags = _tags(values)
        elif word == b"EXCEPT":
            plan.excepted = read_dates(values[0])
        elif word == b"UNTIL":
            plan.until = unix_time("UNTIL", values[0])
        elif word in _POLICIES:
            for option, text in zip_longest(_POLICIES[word], values):
                setattr(plan, option.attribute, True if text is None else _value_of(option, text))


def _tags(words: list[bytes]) -> tuple[bytes, ...]:
    [option], tags = _POLICIES[b"TAG"], set(words)
    if len(tags) > option.high or not all(0 < len(tag) <= MAX_TAG for tag in tags):
        raise CommandError(f"ERR {option.error}")
    return tuple(sorted(tags))


def _value_of(option: Field, text: bytes) -> int | bytes:
    error = f"ERR {option.error}" if option.error else NOT_AN_INTEGER
    if isinstance(option.default, bytes):
        if len(text) > option.high:
            raise CommandError(error)
        return text
    if not option.names:
        return integer_between(text, option.low, option.high, error)
    if text.lower() not in option.names:
        raise CommandError(error)
    return option.names.index(text.lower())


def _read_action(
    scripts: ScriptRunner, plan: Plan, words: list[bytes]
) -> tuple[list[bytes], list[bytes]]:
    """Returns the job's keys and arguments."""
    kind, text = words[0].upper(), words[1]
    if kind == b"TASK":
        if len(words) != 3:
            raise CommandError("ERR syntax error: TASK takes a queue and a payload, and comes last")
        if not 0 < len(text) <= MAX_QUEUE:
            raise CommandError(f"ERR a queue's name has 1 to {MAX_QUEUE} bytes")
        plan.code, plan.is_task = text, True
        return [], words[2:]
    keys, arguments = keys_and_arguments(words[2:])
    if kind == b"FCALL":
        scripts.function(text)
        plan.code, plan.is_function = text, True
    else:
        use_script(scripts, plan, text if kind == b"EVAL" else scripts.by_sha(text).source)
    return keys, arguments
