"""`keydbpy jobs show` and `keydbpy jobs history`."""

from argparse import Namespace
from datetime import tzinfo

from rich.console import RenderableType
from rich.text import Text

from keydbpy.cli import wording
from keydbpy.cli.definition import from_info
from keydbpy.cli.jobfile import written
from keydbpy.cli.output import show, show_json, table, visible
from keydbpy.cli.remote import Fields, Remote
from keydbpy.cli.times import spell_distance, spell_duration, spell_microseconds, spell_moment

_SHOWN_OTHERWISE = ("every", "at", "cron", "tz", "paused", "script")
_SHOWN_RUNS = 10
_OPTION_WIDTH = 2000


def show_job(remote: Remote, options: Namespace) -> None:
    history = remote.history(options.name)
    job = _job_or_remains(remote, options.name, history)
    if options.json:
        # JOB INFO has `history` too, as the number of runs to keep.
        show_json(job | {"history-size": job.get("history"), "history": history})
        return
    zone = options.tz
    rows: list[tuple[str, str | Text]] = [
        ("name", visible(job["name"])),
        ("state", wording.status(job["state"])),
    ]
    show(table(("", ""), rows + _details(job, remote.now(), zone) if "runs" in job else rows))
    if job.get("open-runs"):
        print()
        runs = [_open_run_row(run, zone) for run in job["open-runs"]]
        show(table(("OPEN RUN", "DUE", "ATTEMPTS", "STATE", "SINCE"), runs))
        if job["open"] > len(runs):
            print(f"... and {job['open'] - len(runs)} more")
    if history:
        print()
        _show_runs(history[:_SHOWN_RUNS], zone)
        if len(history) > _SHOWN_RUNS:
            print(f"... and {len(history) - _SHOWN_RUNS} more; see `keydbpy jobs history`")
    if job.get("script"):
        print()
        for line in job["script"].splitlines():
            print(visible(line.expandtabs(4)))


def show_history(remote: Remote, options: Namespace) -> None:
    filters: list[str | int] = ["STATUS", options.status] if options.status else []
    filters += ["COUNT", options.rows] if options.rows else []
    runs = remote.history(options.name, *filters)
    if not runs:
        _job_or_remains(remote, options.name, remote.history(options.name))
    if options.json:
        show_json(runs)
    elif runs:
        _show_runs(runs, options.tz)
    else:
        print("No runs.")


def _job_or_remains(remote: Remote, name: bytes, history: list[Fields]) -> Fields:
    job = remote.find(name) or remote.find(name, dead=True)
    return job or ({"name": name, "state": b"ended"} if history else remote.info(name))


def _details(job: Fields, now: int, zone: tzinfo | None) -> list[tuple[str, str | Text]]:
    def moment(ms: int | None) -> str:
        return "-" if ms is None else f"{spell_distance(ms, now)} ({spell_moment(ms, zone)})"

    when = "" if job["next-run"] is None else f" ({spell_moment(job['next-run'], zone)})"
    rows: list[tuple[str, str | Text]] = [
        ("schedule", wording.schedule(job, zone)),
        ("next run", wording.next_run(job, now) + when),
        ("last result", wording.last_result(job, now)),
        ("last success", moment(job["last-success"])),
        ("last error", visible(job["last-error"] or b"-")),
        ("runs", f"{job['runs']} ({job['failures']} failed, {job['missed']} missed)"),
        ("created", moment(job["created"])),
        ("user", visible(job["user"])),
    ]
    if job["warning"]:
        rows.append(("warning", visible(job["warning"])))
    if backfill := job["backfill"]:
        span = f"{spell_moment(backfill['next'], zone)} to {spell_moment(backfill['to'], zone)}"
        rows.append(("backfill", f"{backfill['left']} slot(s) left, {span}"))
    for option, value in from_info(job).stated().items():
        if option in ("start", "until"):
            rows.append((option, spell_moment(value, zone)))
        elif option in ("tags", "except"):
            rows.append((option, visible(b", ".join(value), _OPTION_WIDTH)))
        elif option not in _SHOWN_OTHERWISE:
            rows.append((option, visible(str(written(option, value)), _OPTION_WIDTH)))
    return rows


def _open_run_row(run: Fields, zone: tzinfo | None) -> list[RenderableType]:
    since = "-" if run["since"] is None else spell_moment(run["since"], zone)
    due = spell_moment(run["due"], zone)
    return [visible(run["id"]), due, str(run["attempt"]), visible(run["state"]), since]


def _show_runs(runs: list[Fields], zone: tzinfo | None) -> None:
    headers = ("DUE", "LATE", "TOOK", "ATTEMPT", "STATUS", "RESULT OR ERROR")
    show(table(headers, [_run_row(run, zone) for run in runs]))


def _run_row(run: Fields, zone: tzinfo | None) -> list[RenderableType]:
    said = visible(run["error"] or run["result"] or b"")
    if run["status"] == b"missed":
        through = f" through {spell_moment(run['through'], zone)}" if run["slots"] > 1 else ""
        said = f"{run['slots']} slot(s){through}: {visible(run['cause'])}"
        timing = ["-", "-", "-"]
    else:
        is_timely = run["trigger"] == b"schedule" and run["started"] is not None
        late = spell_duration(max(run["started"] - run["due"], 0), parts=2) if is_timely else "-"
        took = spell_microseconds(run["duration-us"] or 0)
        timing = [late, took, _attempt(run)]
    if run["ended"]:
        said = f"{said} [job {visible(run['ended'])}]".strip()
    due = "-" if run["due"] is None else spell_moment(run["due"], zone)
    return [due, *timing, wording.status(run["status"]), said]


def _attempt(run: Fields) -> str:
    cause = {b"hand": "by hand", b"backfill": "backfill"}.get(run["trigger"])
    if cause is None:
        return str(run["attempt"])
    return f"{run['attempt']}, {cause}" if run["attempt"] > 1 else cause
