"""`keydbpy jobs` and `keydbpy jobs show`."""

from argparse import Namespace

from rich.console import RenderableType
from rich.text import Text

from keydbpy.cli import wording
from keydbpy.cli.definition import from_info
from keydbpy.cli.jobfile import written
from keydbpy.cli.output import show, show_json, table, visible
from keydbpy.cli.remote import Fields, Remote
from keydbpy.cli.times import spell_duration, spell_microseconds, spell_moment

# Unless --rows says otherwise. JSON has every job.
_TABLE_ROWS = 1000
_NAME_WIDTH = 200
_SHOWN_OTHERWISE = ("every", "at", "cron", "tz", "paused", "script")


def list_jobs(remote: Remote, options: Namespace) -> None:
    names = remote.names(options.match, options.state)
    limit = options.rows or (len(names) if options.json else _TABLE_ROWS)
    jobs = remote.infos(names[:limit])
    if options.json:
        show_json(jobs)
        return
    now = remote.now()
    headers = ("NAME", "STATE", "SCHEDULE", "NEXT RUN", "RUNS", "LAST RESULT")
    show(table(headers, [_row(job, now) for job in jobs]) if jobs else "No jobs.")
    wording.warn(jobs)
    if len(names) > limit:
        print(f"... and {len(names) - limit} more; see --rows, --match and --state")


def show_job(remote: Remote, options: Namespace) -> None:
    history = remote.history(options.name)
    ended = bool(history) and not remote.infos([options.name])
    job = {"name": options.name, "state": b"ended"} if ended else remote.info(options.name)
    if options.json:
        show_json(job | {"history": history})
        return
    rows: list[tuple[str, str | Text]] = [
        ("name", visible(job["name"])),
        ("state", wording.status(job["state"])),
    ]
    show(table(("", ""), rows if ended else rows + _details(job, remote.now())))
    if history:
        print()
        headers = ("STARTED", "LATE", "TOOK", "ATTEMPT", "STATUS", "ERROR")
        show(table(headers, map(_run_row, history)))
    if job.get("script"):
        print()
        for line in job["script"].splitlines():
            print(visible(line.expandtabs(4)))


def _row(job: Fields, now: int) -> list[RenderableType]:
    return [
        visible(job["name"], _NAME_WIDTH),
        wording.status(job["state"]),
        wording.schedule(job),
        wording.next_run(job, now),
        str(job["runs"]),
        wording.last_result(job, now),
    ]


def _details(job: Fields, now: int) -> list[tuple[str, str | Text]]:
    when = "" if job["next-run"] is None else f" ({spell_moment(job['next-run'])})"
    rows: list[tuple[str, str | Text]] = [
        ("schedule", wording.schedule(job)),
        ("next run", wording.next_run(job, now) + when),
        ("last result", wording.last_result(job, now)),
        ("runs", f"{job['runs']} ({job['failures']} failed, {job['missed']} missed)"),
        ("user", visible(job["user"])),
    ]
    if job.get("warning"):
        rows.append(("warning", visible(job["warning"])))
    for option, value in from_info(job).stated().items():
        if option not in _SHOWN_OTHERWISE:
            rows.append((option, visible(str(written(option, value)))))
    return rows


def _run_row(run: Fields) -> list[RenderableType]:
    return [
        spell_moment(run["started"]),
        spell_duration(max(run["started"] - run["due"], 0), parts=2),
        spell_microseconds(run["duration-us"]),
        str(run["attempt"] or "by hand"),
        wording.status(run["status"]),
        visible(run["error"] or b""),
    ]
