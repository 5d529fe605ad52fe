"""JOB INFO, HISTORY, LIST, TOP, TREND, DATABASES and PREVIEW."""

from collections.abc import Callable
from heapq import nlargest
from itertools import islice
from typing import Final

from keydbpy.commands.jobs.arguments import MAX_PAGE, Options, count_in, only_options, time_argument
from keydbpy.cron import finished, report
from keydbpy.cron.calendar import calendar_of
from keydbpy.cron.dialects import read_schedule
from keydbpy.cron.exclusions import Excepting, Grid, Slots, read_dates
from keydbpy.cron.history import failures_in_a_row
from keydbpy.cron.registry import FAILING, PAUSED, SLOWEST_KEPT, STATE_NAMES, Hint, Home, hint_of
from keydbpy.cron.report import HELD, history_fields, state_of
from keydbpy.cron.rights import visible_databases
from keydbpy.cron.scheduler import Scheduler
from keydbpy.cron.trend import SPANS
from keydbpy.cron.zones import UTC, zone_named
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import deserialize
from keydbpy.datatypes.job_plan import MAX_TIME, NEVER
from keydbpy.datatypes.job_rows import STATUS_NAMES
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.engine import Engine
from keydbpy.engine.keyspec import READ, Keys
from keydbpy.keyspace.dead_letters import DeadLetters
from keydbpy.keyspace.entries import POSITIONS
from keydbpy.keyspace.slot_holds import SlotHolds
from keydbpy.keyspace.table import Table
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.numbers import format_integer, non_negative
from keydbpy.protocol.replies import SYNTAX_ERROR, WRONG_TYPE, CommandError, Reply
from shards.routing import STRIPES

MAX_PREVIEW: Final = 1000
# JOB TOP SOONEST looks at this many of the reminders that are due first, in all databases.
# As a number of the wheel's laps it is a day.
_SOONEST_EFFORT: Final = 22_000
_STEP_FIELDS: Final = (
    "start", "runs", "failures", "missed", "lateness-p50-us", "lateness-p99-us", "lateness-max-us",
)  # fmt: skip

# A figure, a name and a database.
_Rank = tuple[int, bytes, int]


@command(
    "job|info",
    "name [DEAD]",
    -3,
    "readonly @scripting",
    Keys(READ, 2),
    about="Show the definition, state and counters of a job or a dead letter.",
    uses=(DeadLetters, SlotHolds),
)
def job_info(letters: DeadLetters, holds: SlotHolds, call: Call, args: list[bytes]) -> Reply:
    if only_options(args, 3, {b"DEAD": 0}):
        letter = letters.find(call.db, args[2])
        return letter and report.dead_letter_fields(letter.name, deserialize(letter.data))
    job = call.typed(args[2], Job)
    hint = None if job is None else hint_of(job)
    return None if job is None or hint is None else report.job_fields(hint, job, call.now(), holds)


@command(
    "job|history",
    "name [COUNT count] [STATUS status]",
    -3,
    "readonly @scripting",
    Keys(READ, 2),
    about="Show a job's latest runs, failures and misses, newest first.",
    uses=(Scheduler, DeadLetters),
)
def job_history(scheduler: Scheduler, letters: DeadLetters, call: Call, args: list[bytes]) -> Reply:
    options = _options(args, b"COUNT", b"STATUS")
    count = count_in(options, NEVER)
    status = _status(options[b"STATUS"][0]) if b"STATUS" in options else None
    value = call.get(args[2])
    if isinstance(value, Job):
        return history_fields(value.tally, status, count)
    ending = scheduler.finished.find(call.db, args[2], call.now())
    if ending is None or ending.how == finished.DEAD:
        letter = letters.find(call.db, args[2])
        if letter is not None:
            ending = finished.Ending(call.now(), finished.DEAD, deserialize(letter.data).tally)
    if ending is not None:
        return history_fields(ending.tally, status, count, ending)
    if value is not None:
        raise CommandError(WRONG_TYPE)
    return []


@command(
    "job|list",
    "cursor [MATCH pattern] [COUNT count] [STATE <ACTIVE | PAUSED | FAILING | HELD>] [TAG tag]",
    -3,
    "readonly exclusive @scripting",
    about="Page through the names of the database's jobs.",
    uses=(Scheduler, SlotHolds),
)
def job_list(scheduler: Scheduler, holds: SlotHolds, call: Call, args: list[bytes]) -> Reply:
    cursor = non_negative(args[2], "ERR invalid cursor")
    options = _options(args, b"MATCH", b"COUNT", b"STATE", b"TAG")
    left = min(count_in(options, 10), MAX_PAGE)
    matches = matcher(options[b"MATCH"][0]) if b"MATCH" in options else None
    state = _state(options[b"STATE"][0]) if b"STATE" in options else None
    end = STRIPES * POSITIONS
    names: list[bytes] = []
    while cursor < end and left > 0:
        table = call.table_in(cursor // POSITIONS)
        home = scheduler.registry.home_of(table)
        if not _may_have(home, state):
            cursor += POSITIONS - cursor % POSITIONS
            continue
        found, cursor = table.page_of_jobs(cursor, left)
        left -= len(found)
        if home is not None and state == STATE_NAMES[FAILING]:
            found = list(filter(home.failing.__contains__, found))
        names += _listed(call, holds, table, found, matches, state, set(options.get(b"TAG", ())))
    return [format_integer(cursor if cursor < end else 0), names]


@command(
    "job|top",
    "<SOONEST | FAILING | STOPPED | MISSED | SLOWEST> [COUNT count] [ALLDB]",
    -3,
    "readonly exclusive @scripting",
    about="Name the jobs that run next, that fail or miss slots, or that have had long runs.",
    uses=(Scheduler,),
)
def job_top(scheduler: Scheduler, call: Call, args: list[bytes]) -> Reply:
    rank = _RANKINGS.get(args[2].upper())
    if rank is None:
        raise CommandError(SYNTAX_ERROR)
    options = only_options(args, 3, {b"COUNT": 1, b"ALLDB": 0})
    databases = visible_databases(call, args) if b"ALLDB" in options else [call.db]
    homes = {
        home: db
        for db in databases
        for table in call.keyspace.tables_of(db)
        if table.job_count and (home := scheduler.registry.home_of(table)) is not None
    }
    ranked = rank(scheduler, call, homes, min(count_in(options, 10), SLOWEST_KEPT))
    width = 3 if b"ALLDB" in options else 2
    return [[name, figure, db][:width] for figure, name, db in ranked if _job_at(call, db, name)]


@command(
    "job|trend",
    "<MINUTES | HOUR | DAY>",
    3,
    "readonly @scripting",
    about="Show this node's runs, failures, misses and lateness over time.",
    uses=(Scheduler,),
)
def job_trend(scheduler: Scheduler, call: Call, args: list[bytes]) -> Reply:
    if args[2].upper() not in SPANS:
        raise CommandError("ERR syntax error: JOB TREND takes MINUTES, HOUR or DAY")
    steps = scheduler.trend.steps(args[2].upper())
    return [dict(zip(_STEP_FIELDS, step, strict=True)) for step in steps]


@command(
    "job|databases",
    "",
    2,
    "readonly @scripting",
    about="Count the jobs and the dead letters of each database that has any.",
    uses=(Scheduler, Engine),
)
def job_databases(scheduler: Scheduler, engine: Engine, call: Call, args: list[bytes]) -> Reply:
    visible = set(visible_databases(call, args))
    return [row for row in report.database_fields(scheduler, engine) if row["db"] in visible]


@command(
    "job|preview",
    "expression [TZ zone] [FROM unix-ms] [COUNT count] [EXCEPT dates]",
    -3,
    "loading stale @scripting",
    about="Give the next times of a cron expression.",
)
def job_preview(call: Call, args: list[bytes]) -> Reply:
    options = _options(args, b"TZ", b"FROM", b"COUNT", b"EXCEPT")
    count = count_in(options, 5)
    if count > MAX_PREVIEW:
        raise CommandError(f"ERR COUNT must be at most {MAX_PREVIEW}")
    time = time_argument(options[b"FROM"][0]) if b"FROM" in options else call.now()
    schedule = read_schedule(args[2], options[b"TZ"][0] if b"TZ" in options else None)
    zone = zone_named(UTC if schedule.zone is None else schedule.zone)
    slots: Slots
    if schedule.interval:
        slots, days_of = Grid(time, schedule.interval), UTC
    else:
        slots, days_of = calendar_of(schedule.expression, zone.name), zone.name
    if b"EXCEPT" in options:
        slots = Excepting(slots, read_dates(options[b"EXCEPT"][0]), days_of)
    times: list[int] = []
    while len(times) < count and (time := slots.after(time)) <= MAX_TIME:
        times.append(time)
    return times


def _options(args: list[bytes], *words: bytes) -> Options:
    return only_options(args, 3, dict.fromkeys(words, 1))


def _status(word: bytes) -> int:
    if word.lower() not in STATUS_NAMES:
        names = b", ".join(STATUS_NAMES).decode().upper()
        raise CommandError(f"ERR syntax error: STATUS takes one of {names}")
    return STATUS_NAMES.index(word.lower())


def _state(word: bytes) -> bytes:
    if word.lower() not in [*STATE_NAMES, HELD]:
        raise CommandError("ERR syntax error: STATE takes ACTIVE, PAUSED, FAILING or HELD")
    return word.lower()


def _may_have(home: Home | None, state: bytes | None) -> bool:
    if home is None or state not in (STATE_NAMES[PAUSED], STATE_NAMES[FAILING]):
        return True
    return bool(home.paused if state == STATE_NAMES[PAUSED] else home.failing)


def _listed(
    call: Call,
    holds: SlotHolds,
    table: Table,
    candidates: list[bytes],
    matches: Callable[[bytes], object] | None,
    state: bytes | None,
    tags: set[bytes],
) -> list[bytes]:
    """The cheapest test comes first, since a search may pass over a million jobs."""
    names = candidates if matches is None else list(filter(matches, candidates))
    if tags or state is not None:
        now = call.now()
        names = [
            name
            for name, job in zip(names, map(table.get, names), strict=True)
            if isinstance(job, Job)
            and (not tags or tags.issubset(job.plan.tags))
            and (state is None or _is_in(state, job, now, holds))
        ]
    if table.deadline_count:
        return [name for name in names if call.find(name) is not None]
    return names


def _is_in(state: bytes, job: Job, now: int, holds: SlotHolds) -> bool:
    hint = hint_of(job)
    if hint is None or (state != HELD and state != STATE_NAMES[hint.state]):
        return False
    return state == state_of(hint, job, now, holds)


def _job_at(call: Call, db: int, name: bytes) -> Job | None:
    own_db, call.db = call.db, db
    job = call.find(name)
    call.db = own_db
    return job if isinstance(job, Job) else None


def _soonest(scheduler: Scheduler, call: Call, homes: dict[Home, int], count: int) -> list[_Rank]:
    hints = scheduler.alarm.soonest(
        count, lambda timer: isinstance(timer, Hint) and timer.home in homes, _SOONEST_EFFORT
    )
    places = {(hint.name, homes[hint.home]) for hint in hints if isinstance(hint, Hint)}
    times = [(job.next_run, name, db) for name, db in places if (job := _job_at(call, db, name))]
    return sorted([entry for entry in times if entry[0] != NO_DEADLINE])


def _failing(scheduler: Scheduler, call: Call, homes: dict[Home, int], count: int) -> list[_Rank]:
    sampled = [
        (job.tally.failures, name, db)
        for home, db in homes.items()
        for name, job in islice(home.failing.items(), SLOWEST_KEPT)
    ]
    return nlargest(count, sampled)


def _stopped(scheduler: Scheduler, call: Call, homes: dict[Home, int], count: int) -> list[_Rank]:
    sampled = [
        (streak, name, db)
        for home, db in homes.items()
        for name, job in islice(home.stopped.items(), SLOWEST_KEPT)
        # A run by hand may have succeeded since.
        if (streak := failures_in_a_row(job.tally))
    ]
    return nlargest(count, sampled)


def _missed(scheduler: Scheduler, call: Call, homes: dict[Home, int], count: int) -> list[_Rank]:
    databases = set(homes.values())
    misses = scheduler.chronicle.news.latest_misses.copy()
    latest = {(name, db): time for time, name, db in misses if db in databases}
    ranks = sorted([(time, name, db) for (name, db), time in latest.items()], reverse=True)
    # The name may have passed to another job since.
    current = (
        (time, name, db)
        for time, name, db in ranks
        if (job := _job_at(call, db, name)) and job.tally.missed
    )
    return list(islice(current, count))


def _slowest(scheduler: Scheduler, call: Call, homes: dict[Home, int], count: int) -> list[_Rank]:
    runs = [(time, name, db) for home, db in homes.items() for name, time in home.slowest.items()]
    return nlargest(count, runs)


_RANKINGS: Final = {
    b"SOONEST": _soonest,
    b"FAILING": _failing,
    b"STOPPED": _stopped,
    b"MISSED": _missed,
    b"SLOWEST": _slowest,
}
