"""The commands that list things: jobs, dead letters, queues, databases, slots and events."""

import heapq
import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC
from math import inf
from typing import Any

import redis
from rich.console import RenderableType

from keydbpy.cli import listening, wording
from keydbpy.cli.definition import dates
from keydbpy.cli.failures import CliError, reading_arguments
from keydbpy.cli.output import decoded, show, show_json, table, visible
from keydbpy.cli.remote import Fields, Remote
from keydbpy.cli.times import (
    parse_bound,
    parse_zone,
    spell_distance,
    spell_duration,
    spell_moment,
    spell_weekday,
)
from keydbpy.cron.dialects import read_schedule

Row = Sequence[RenderableType]

# Unless --rows says otherwise. JSON has every job.
_TABLE_ROWS = 1000
_NAME_WIDTH = 200
_EVENTS = "__keydbpy__:jobs"
# What --sort takes, beside the name.
ORDERS: dict[str, Callable[[Fields], float]] = {
    "next-run": lambda job: inf if job["next-run"] is None else job["next-run"],
    "missed": lambda job: -job["missed"],
}


def list_jobs(remote: Remote, options: Namespace) -> None:
    now = remote.now()

    def row(job: Fields) -> Row:
        return [
            visible(job["name"], _NAME_WIDTH),
            wording.status(job["state"]),
            wording.schedule(job, options.tz),
            wording.next_run(job, now),
            str(job["runs"]),
            str(job["missed"]),
            wording.last_result(job, now),
        ]

    headers = ("NAME", "STATE", "SCHEDULE", "NEXT RUN", "RUNS", "MISSED", "LAST RESULT")
    _list(remote, options, headers, row, dead=False)


def list_dead(remote: Remote, options: Namespace) -> None:
    def row(job: Fields) -> Row:
        when = "-" if job["last-run"] is None else spell_moment(job["last-run"], options.tz)
        error = wording.error(job["last-error"] or b"")
        return [visible(job["name"], _NAME_WIDTH), when, str(job["failures"]), error]

    _list(remote, options, ("NAME", "LAST RUN", "FAILURES", "ERROR"), row, dead=True)


def list_queues(remote: Remote, options: Namespace) -> None:
    remote.accept_gaps()
    queues, now = remote.queues(options.all_dbs), remote.now()

    def row(queue: Fields) -> Row:
        since = queue["oldest-waiting"]
        waited = "-" if since is None else spell_duration(max(now - since, 0), parts=2)
        counts = (str(queue[name]) for name in ("jobs", "waiting", "running", "takers"))
        return [visible(queue["queue"]), *counts, waited]

    headers = ("QUEUE", "JOBS", "WAITING", "RUNNING", "IDLE RUNNERS", "LONGEST WAIT")
    _show(queues, options, headers, row, "No queues.")


def list_databases(remote: Remote, options: Namespace) -> None:
    names = ("db", "jobs", "paused", "failing", "dead")
    remote.accept_gaps()
    databases = remote.databases()
    if options.json:
        show_json(databases)
    else:
        rows = [[str(database[name]) for name in names] for database in databases]
        show(table(map(str.upper, names), rows) if rows else "No jobs.")


def preview(remote: Remote, options: Namespace) -> None:
    zone = options.tz or UTC
    with reading_arguments():
        expression, excepted = options.expression, dates(vars(options)["except"] or [])
        if not (expression.startswith(b"@") or b" " in expression.strip()):
            job = remote.info(expression)
            if job["cron"] is None:
                raise CliError(f"job '{decoded(expression)}' has no calendar to preview")
            expression, excepted = job["cron"], (*excepted, *job["except"])
            zone = parse_zone(decoded(job["tz"]))
        elif named := read_schedule(expression, None).zone:
            zone = parse_zone(decoded(named))
        words: list[Any] = ["TZ", str(zone), "COUNT", options.count]
        if options.first is not None:
            words += ["FROM", parse_bound(options.first, options.tz or zone, is_end=False)]
    words += ["EXCEPT", b",".join(excepted)] if excepted else []
    slots = remote.job("PREVIEW", expression, *words)
    if options.json:
        show_json(slots)
        return
    now, shown_in = remote.now(), options.tz or zone
    rows = [
        (spell_weekday(slot, shown_in), spell_moment(slot, shown_in), spell_distance(slot, now))
        for slot in slots
    ]
    print(wording.calendar(expression, str(zone)))
    show(table(("", "", ""), rows))


def follow_events(remote: Remote, options: Namespace) -> None:
    with suppress(KeyboardInterrupt):
        for message in listening.messages(remote, _EVENTS):
            print(_event_line(message, options), flush=True)


def _event_line(data: bytes, options: Namespace) -> str:
    """Any client can publish on the channel, so a message may be anything."""
    try:
        event = json.loads(data)
        if options.json:
            return json.dumps(event)
        head = f"{event.pop('event')} {event.pop('job')}:"
        for name in event.keys() & {"due", "through"}:
            event[name] = spell_moment(event[name], options.tz)
        return visible(f"{head} {', '.join(f'{name} {value}' for name, value in event.items())}")
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        return json.dumps(decoded(data)) if options.json else visible(data)


def _list(
    remote: Remote,
    options: Namespace,
    headers: Sequence[str],
    row: Callable[[Fields], Row],
    dead: bool,
) -> None:
    remote.accept_gaps()
    counted = "dead" if dead else "jobs"
    order = None if dead else ORDERS.get(options.sort)
    jobs: list[Fields] = []
    total = 0
    for each in remote.others(_having(counted, remote) if options.all_dbs else [remote.db]):
        state = None if dead else options.state
        names = each.names(options.match or b"*", options.tag, state, dead)
        total += len(names)
        limit = options.rows or (total if options.json else _TABLE_ROWS)
        infos = each.infos(names if order else names[: limit - len(jobs)], dead)
        found = (job | {"db": each.db} for job in infos)
        jobs += heapq.nsmallest(limit, found, order) if order else found
        jobs = sorted(jobs, key=order)[:limit] if order else jobs
    _show(jobs, options, headers, row, "No dead letters." if dead else "No jobs.")
    if options.json:
        return
    wording.warn(jobs)
    if total > (options.rows or _TABLE_ROWS):
        print(f"... and {total - len(jobs)} more; see --rows, --match and --tag")
    if not jobs and not options.all_dbs:
        with suppress(redis.exceptions.NoPermissionError):
            if others := [str(db) for db in _having(counted, remote) if db != remote.db]:
                where = f"database {', '.join(others)}"
                print(f"There are some in {where}; see -n and --all-dbs", file=sys.stderr)


def _having(counted: str, remote: Remote) -> list[int]:
    return [database["db"] for database in remote.databases() if database[counted]]


def _show(
    items: list[Fields],
    options: Namespace,
    headers: Iterable[str],
    row: Callable[[Fields], Row],
    if_none: str,
) -> None:
    if options.json:
        show_json(items)
    elif not items:
        print(if_none)
    elif options.all_dbs:
        show(table(("DB", *headers), [(str(item["db"]), *row(item)) for item in items]))
    else:
        show(table(headers, map(row, items)))
