"""JOB INFO, HISTORY, LIST, TOP and PREVIEW."""

from collections.abc import Callable
from heapq import nlargest
from itertools import islice
from typing import Final

from keydbpy.commands.jobs.arguments import Options, read_options, time_argument
from keydbpy.cron.calendar import calendar_of
from keydbpy.cron.dialects import read_schedule
from keydbpy.cron.registry import SLOWEST_KEPT, STATE_NAMES, Hint, Home, hint_of
from keydbpy.cron.report import HELD, job_fields, run_fields, state_of
from keydbpy.cron.scheduler import Scheduler
from keydbpy.cron.zones import UTC, zone_named
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import MAX_TIME, NEVER
from keydbpy.datatypes.job_tally import HISTORY_LENGTH, unpack_runs
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ, Keys
from keydbpy.keyspace.entries import POSITIONS
from keydbpy.keyspace.table import Table
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.numbers import format_integer, integer, non_negative
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Reply
from shards.routing import STRIPES

# A larger COUNT is taken as this, which keeps a page to a few milliseconds.
MAX_PAGE: Final = 2000
MAX_PREVIEW: Final = 1000
# JOB TOP SOONEST looks at this many of the reminders that are due first, in all databases.
# As a number of the wheel's laps it is a day.
_SOONEST_EFFORT: Final = 22_000


@command(
    "job|info",
    "name",
    3,
    "readonly @scripting",
    Keys(READ, 2),
    about="Show a job's definition, state and counters.",
)
def job_info(call: Call, args: list[bytes]) -> Reply:
    job = call.typed(args[2], Job)
    hint = None if job is None else hint_of(job)
    return None if job is None or hint is None else job_fields(hint, job, call.now())


@command(
    "job|history",
    "name [COUNT count]",
    -3,
    "readonly @scripting",
    Keys(READ, 2),
    about="Show a job's latest runs, newest first.",
    uses=(Scheduler,),
)
def job_history(scheduler: Scheduler, call: Call, args: list[bytes]) -> Reply:
    count = _count(_options(args, b"COUNT"), HISTORY_LENGTH)
    job = call.typed(args[2], Job)
    if job is None:
        runs = scheduler.finished.runs(call.db, args[2], call.now())
    else:
        runs = unpack_runs(job.tally.history, job.tally.errors)
    return [run_fields(run) for run in runs[:count]]


@command(
    "job|list",
    "cursor [MATCH pattern] [COUNT count] [STATE <ACTIVE | PAUSED | FAILING | HELD>]",
    -3,
    "readonly exclusive @scripting",
    about="Page through the names of the database's jobs.",
)
def job_list(call: Call, args: list[bytes]) -> Reply:
    cursor = non_negative(args[2], "ERR invalid cursor")
    options = _options(args, b"MATCH", b"COUNT", b"STATE")
    left = min(_count(options, 10), MAX_PAGE)
    matches = matcher(options[b"MATCH"][0]) if b"MATCH" in options else None
    state = _state(options[b"STATE"][0]) if b"STATE" in options else None
    end = STRIPES * POSITIONS
    names: list[bytes] = []
    while cursor < end and left > 0:
        table = call.table_in(cursor // POSITIONS)
        found, cursor = table.page_of_jobs(cursor, left)
        left -= len(found)
        names += _listed(call, table, found, matches, state)
    return [format_integer(cursor if cursor < end else 0), names]


@command(
    "job|top",
    "<SOONEST | FAILING | SLOWEST> [COUNT count]",
    -3,
    "readonly exclusive @scripting",
    about="Name the jobs that run next, that are failing, or that have had the longest runs.",
    uses=(Scheduler,),
)
def job_top(scheduler: Scheduler, call: Call, args: list[bytes]) -> Reply:
    rank = _RANKINGS.get(args[2].upper())
    if rank is None:
        raise CommandError(SYNTAX_ERROR)
    count = min(_count(_options(args, b"COUNT"), 10), SLOWEST_KEPT)
    registry = scheduler.registry
    homes = [registry.home_of(table) for table in call.keyspace.tables_of(call.db)]
    ranked = rank(scheduler, call, [home for home in homes if home is not None], count)
    return [[name, figure] for figure, name in ranked if call.find(name) is not None]


@command(
    "job|preview",
    "expression [TZ zone] [FROM unix-ms] [COUNT count]",
    -3,
    "loading stale @scripting",
    about="Give the next times of a cron expression.",
)
def job_preview(call: Call, args: list[bytes]) -> Reply:
    options = _options(args, b"TZ", b"FROM", b"COUNT")
    count = _count(options, 5)
    if count > MAX_PREVIEW:
        raise CommandError(f"ERR COUNT must be at most {MAX_PREVIEW}")
    time = time_argument(options[b"FROM"][0]) if b"FROM" in options else call.now()
    schedule = read_schedule(args[2], options[b"TZ"][0] if b"TZ" in options else None)
    zone = zone_named(UTC if schedule.zone is None else schedule.zone)
    if schedule.interval:
        return list(range(time, MAX_TIME + 1, schedule.interval)[1 : count + 1])
    calendar = calendar_of(schedule.expression, zone.name)
    times: list[int] = []
    while len(times) < count and (time := calendar.after(time)) != NEVER:
        times.append(time)
    return times


def _options(args: list[bytes], *words: bytes) -> Options:
    options, position = read_options(args, 3, dict.fromkeys(words, 1))
    if position != len(args):
        raise CommandError(SYNTAX_ERROR)
    return options


def _count(options: Options, default: int) -> int:
    count = integer(options[b"COUNT"][0]) if b"COUNT" in options else default
    if count < 1:
        raise CommandError("ERR COUNT must be positive")
    return count


def _state(word: bytes) -> bytes:
    if word.lower() not in [*STATE_NAMES, HELD]:
        raise CommandError("ERR syntax error: STATE takes ACTIVE, PAUSED, FAILING or HELD")
    return word.lower()


def _listed(
    call: Call,
    table: Table,
    candidates: list[bytes],
    matches: Callable[[bytes], object] | None,
    state: bytes | None,
) -> list[bytes]:
    names = []
    for name in candidates:
        job = table.get(name)
        if not isinstance(job, Job) or (hint := hint_of(job)) is None:
            continue
        in_state = state is None or state == state_of(hint, job, call.now())
        if in_state and (matches is None or matches(name)):
            names.append(name)
    if table.deadline_count:
        return [name for name in names if call.find(name) is not None]
    return names


def _soonest(
    scheduler: Scheduler, call: Call, homes: list[Home], count: int
) -> list[tuple[int, bytes]]:
    hints = scheduler.alarm.soonest(
        count, lambda timer: isinstance(timer, Hint) and timer.home in homes, _SOONEST_EFFORT
    )
    jobs = {hint.name: call.find(hint.name) for hint in hints if isinstance(hint, Hint)}
    times = [(job.next_run, name) for name, job in jobs.items() if isinstance(job, Job)]
    return sorted([entry for entry in times if entry[0] != NO_DEADLINE])


def _failing(
    scheduler: Scheduler, call: Call, homes: list[Home], count: int
) -> list[tuple[int, bytes]]:
    sampled = [entry for home in homes for entry in islice(home.failing.items(), SLOWEST_KEPT)]
    return nlargest(count, [(job.tally.failures, name) for name, job in sampled])


def _slowest(
    scheduler: Scheduler, call: Call, homes: list[Home], count: int
) -> list[tuple[int, bytes]]:
    return nlargest(count, [(time, name) for home in homes for name, time in home.slowest.items()])


_RANKINGS: Final = {b"SOONEST": _soonest, b"FAILING": _failing, b"SLOWEST": _slowest}
