"""`keydbpy top`: the workers and the scheduler, live."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress

import redis
from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from keydbpy.cli import merging, wording
from keydbpy.cli.output import console, show, show_json, table, visible
from keydbpy.cli.remote import Fields, Remote
from keydbpy.cli.times import spell_duration, spell_microseconds

_ROWS = 5
_BAR_WIDTH = 16
_NAME_WIDTH = 24
_SECTIONS = ("server", "clients", "memory", "workers", "cron")


def top(remote: Remote, options: Namespace) -> None:
    seconds = options.interval / 1000
    if options.json:
        show_json(next(_frames(remote, seconds)))
    elif options.once or not sys.stdout.isatty():
        show(draw(next(_frames(remote, seconds))))
    else:
        with suppress(KeyboardInterrupt):
            first = draw(next(_frames(remote, seconds)))
            with Live(first, console=console(), screen=True, auto_refresh=False) as live:
                live.refresh()
                for view in _views(remote, seconds):
                    live.update(view, refresh=True)
        # The view has said what was down, and Ctrl-C is its proper end.
        remote.gaps.clear()


def _views(remote: Remote, seconds: float) -> Iterator[RenderableType]:
    """They go on while the server restarts or is busy."""
    while True:
        try:
            yield from map(draw, _frames(remote, seconds))
        except redis.RedisError as error:
            yield Text(f"No answer; trying again: {visible(str(error))}", style="red")
            time.sleep(min(seconds, 1.0))


def _frames(remote: Remote, seconds: float) -> Iterator[Fields]:
    """Rates need two readings, so the first frame takes a moment too."""
    remote.accept_gaps()
    before, read_before = remote.figures(*_SECTIONS), time.monotonic()
    wait = min(seconds, 1.0)
    while True:
        time.sleep(wait)
        remote.accept_gaps()
        after, read_after = remote.figures(*_SECTIONS), time.monotonic()
        nodes = {
            address: summarise(before.get(address, info), info, read_after - read_before)
            for address, info in after.items()
        }
        rankings = _rankings(remote)
        yield (nodes.get("") or _of_cluster(nodes, remote.gaps)) | rankings
        before, read_before, wait = after, read_after, seconds


def summarise(before: Fields, after: Fields, seconds: float) -> Fields:
    def rate(old: int, new: int) -> int:
        # Counters go back at CONFIG RESETSTAT and at a restart.
        return round(max(new - old, 0) / seconds)

    workers = [f"worker{index}" for index in range(after.get("server_threads", 0))]
    earlier = after | before
    return {
        "info": after,
        "commands-per-second": [
            rate(earlier[worker]["commands"], after[worker]["commands"]) for worker in workers
        ],
        "runs-per-second": rate(before.get("cron_runs", 0), after.get("cron_runs", 0)),
    }


def _of_cluster(nodes: dict[str, Fields], gaps: dict[str, str]) -> Fields:
    return {
        "info": merging.figures([node["info"] for node in nodes.values()]),
        "commands-per-second": [n for node in nodes.values() for n in node["commands-per-second"]],
        "runs-per-second": sum(node["runs-per-second"] for node in nodes.values()),
        "nodes": nodes,
        "down": dict(gaps),
    }


def _rankings(remote: Remote) -> Fields:
    def ranked(ranking: str, figure: str) -> list[Fields]:
        rows = remote.top(ranking, _ROWS)
        return [{"name": name, figure: value, "db": db} for name, value, db in rows]

    failing = ranked("FAILING", "failures")
    for each in remote.others(sorted({job["db"] for job in failing})):
        for job in failing:
            if job["db"] == each.db:
                info = _info_if_served(each, job["name"])
                untaken = info.get("last-status") == b"untaken"
                job["last-error"] = b"no runner takes it" if untaken else info.get("last-error")
    return {
        "db": remote.db,
        "upcoming": ranked("SOONEST", "next-run"),
        "failing": failing,
        "slowest": ranked("SLOWEST", "duration-us"),
    }


def _info_if_served(remote: Remote, name: bytes) -> Fields:
    """A cluster that is down serves no key, but its nodes still give their figures."""
    try:
        return remote.find(name) or {}
    except redis.ConnectionError:
        return {}


def draw(frame: Fields) -> RenderableType:
    info = frame["info"]
    now = info["server_time_usec"] // 1000

    def name(job: Fields) -> str:
        place = "" if job["db"] == frame["db"] else f" (db {job['db']})"
        return visible(job["name"], _NAME_WIDTH) + place

    upcoming = [(name(job), wording.next_run(job, now)) for job in frame["upcoming"]]
    slowest = [(name(job), spell_microseconds(job["duration-us"])) for job in frame["slowest"]]
    failing = [
        (name(job), str(job["failures"]), wording.error(job["last-error"] or b""))
        for job in frame["failing"]
    ]
    grid = Table.grid(padding=(1, 4))
    load = _nodes(frame) if "nodes" in frame else _workers(frame["commands-per-second"])
    grid.add_row(load, _lateness(info))
    grid.add_row(table(("UPCOMING", "RUNS"), upcoming), table(("SLOWEST", "LONGEST RUN"), slowest))
    return Group(_headline(frame), "", grid, "", table(("FAILING", "FAILURES", "ERROR"), failing))


def _headline(frame: Fields) -> Text:
    info = frame["info"]
    uptime = spell_duration(info["uptime_in_seconds"] * 1000, parts=2)
    late = (spell_microseconds(info[f"cron_lateness_{p}_usec"]) for p in ("p50", "p99", "max"))
    scope = f"{len(frame['nodes'])} primaries" if "nodes" in frame else f"up {uptime}"
    lines = [
        "keydbpy {keydbpy_version}, {}, {connected_clients} client(s), {used_memory_human}, "
        "scheduler {cron_status}".format(scope, **info),
        "{cron_jobs} job(s): {cron_jobs_active} active, {cron_jobs_paused} paused, "
        "{cron_jobs_failing} failing".format(**info)
        + (f", {held} held by the clock" if (held := info.get("cron_jobs_held")) else ""),
        "{cron_tasks_running} task(s) running, {cron_tasks_waiting} waiting; "
        "{cron_dead_letters} dead letter(s)".format(**info),
        "{} run(s)/s, {cron_failures} failed, {cron_missed} missed; late by p50 {}, p99 {}, "
        "max {}".format(frame["runs-per-second"], *late, **info),
    ]
    if info.get("cron_slots_held"):
        since = spell_duration(info["cron_slot_hold_seconds"] * 1000, parts=2)
        lines.append(f"A hash slot's move has held its jobs for {since}; see jobs --state held")
    down = [(f"\n{visible(cause)}", "red") for cause in frame.get("down", {}).values()]
    return Text.assemble("\n".join(map(visible, lines)), *down)


def _nodes(frame: Fields) -> Table:
    rows: dict[str, list[str | Text]] = {
        address: [
            visible(node["info"]["cron_status"]),
            *(str(node["info"][field]) for field in ("cron_jobs", "cron_slots_held")),
            str(sum(node["commands-per-second"])),
        ]
        for address, node in frame["nodes"].items()
    }
    rows |= {address: [Text("down", "red"), "-", "-", "-"] for address in frame["down"]}
    headers = ("PRIMARY", "STATE", "JOBS", "HELD", "CMDS/S")
    return table(headers, [(visible(address), *rows[address]) for address in sorted(rows)])


def _workers(rates: list[int]) -> Table:
    rows = [(str(index), str(rate), _bar(rate, max(rates))) for index, rate in enumerate(rates)]
    return table(("WORKER", "CMDS/S", ""), rows)


def _lateness(info: Fields) -> Table:
    """From the first bucket that has runs to the last."""
    buckets = list(info["cron_lateness_histogram_usec"].items())
    used = [position for position, (_, count) in enumerate(buckets) if count] or [0]
    most = max(count for _, count in buckets)
    rows = [
        (
            "more" if bound == "inf" else spell_microseconds(int(bound)),
            str(count),
            _bar(count, most),
        )
        for bound, count in buckets[used[0] : used[-1] + 1]
    ]
    return table(("LATE UP TO", "RUNS", ""), rows)


def _bar(value: int, most: int) -> Text:
    length = -(-value * _BAR_WIDTH // most) if most else 0
    return Text(("#" * length).ljust(_BAR_WIDTH), style="cyan")
