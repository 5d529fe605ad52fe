"""The grammar of the command line."""

import os
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any

from keydbpy import __version__
from keydbpy.cli import actions, applying, connecting, details, importing, top, views
from keydbpy.cli.remote import Remote
from keydbpy.cli.times import parse_duration, parse_zone

Action = Callable[[Remote, Namespace], None]

_LONGEST_INTERVAL = 3_600_000
_STATUSES = ("ok", "failed", "refused", "skipped", "lost", "replaced", "missed")
# Options that more than one level of the grammar has. A subcommand's own default would hide them.
_DEFAULTS = {"json": False, "all_dbs": False} | dict.fromkeys(("tz", "match", "tag", "rows"))
_JOB_OPTIONS = {
    "every": ("DURATION", "run at this interval, such as 30s or 1h30m"),
    "at": ("TIME", "run once, at a time such as 2027-03-01T09:00:00Z"),
    "in": ("DURATION", "run once, this long from now"),
    "cron": ("EXPRESSION", "run by a calendar, such as '0 9 * * mon-fri'"),
    "start": ("TIME", "where the schedule starts"),
    "until": ("TIME", "remove the job then"),
    "limit": ("RUNS", "remove the job after this many"),
    "jitter": ("DURATION", "delay each run by up to this much"),
    "misfire": ("POLICY", "once, skip or all: what to do with slots that have passed"),
    "retries": ("COUNT", "run a failed slot again, up to this often"),
    "backoff": ("DURATION", "the wait before the first retry, which then doubles"),
    "timeout": ("DURATION", "end a run that takes longer"),
    "function": ("NAME", "call this function, in place of a file"),
    "queue": ("NAME", "be a task for the runners of this queue, in place of a file"),
    "payload": ("TEXT", "what the task's handler gets"),
    "overlap": ("POLICY", "skip, wait, allow or replace: if a task's last run is still open"),
    "pause-after": ("COUNT", "pause the job after this many failures in a row"),
    "history": ("RUNS", "keep this many successes, and as many failures"),
    "note": ("TEXT", "what the job is for"),
}


def parse(words: list[str]) -> Namespace:
    if words and words[0].startswith(connecting.SCHEMES):
        words = ["--url", *words]
    parser = ArgumentParser(
        "keydbpy", description="See and steer a keydbpy server's jobs.", **_shared_options()
    )
    parser.add_argument("--version", action="version", version=f"keydbpy {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    _add_jobs(_command(commands, "jobs", views.list_jobs, "list the jobs, or act on them"))
    live = _command(commands, "top", top.top, "watch the workers and the scheduler")
    live.add_argument("--interval", type=_interval, default="1s", metavar="DURATION")
    live.add_argument("--once", action="store_true", help="print one frame and exit")
    runner = _standalone(commands, "runner", _run_runner, "take tasks from queues and do them")
    runner.add_argument("file", type=Path, help="the runner file")
    runner.add_argument("--check", action="store_true", help="only look for mistakes in it")
    runner.add_argument("--quiet", action="store_true", help="log only what goes wrong")
    _add_dashboard(_standalone(commands, "dashboard", _run_dashboard, "serve the web dashboard"))
    return parser.parse_args(words, Namespace(**_DEFAULTS))


def _run_runner(options: Namespace) -> None:
    # Its HTTP client takes longer to import than most other commands take to run.
    from keydbpy.cli import running

    running.run(options)


def _run_dashboard(options: Namespace) -> None:
    from keydbpy.cli.dashboard import serving

    serving.run(options)


def _add_dashboard(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--listen", default="127.0.0.1:8379", metavar="HOST:PORT", help="default: %(default)s")
    add("--read-only", action="store_true", help="offer no actions, and accept none")
    about = "answer to this name too, such as a proxy's"
    add("--allow-host", action="append", default=[], metavar="NAME", help=about)


def _shared_options() -> dict[str, Any]:
    """Shared options may stand before or after any subcommand, so they have no defaults."""
    shared = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    shared.add_argument("--help", action="help", help="show this help")
    shared.add_argument("--json", action="store_true", help="print JSON, for scripts")
    shared.add_argument(
        "--tz", type=_zone, metavar="ZONE", help="the zone of times and of a new calendar"
    )
    connecting.add_options(shared)
    return {"parents": [shared], "add_help": False, "allow_abbrev": False}


def _command(commands: Any, name: str, action: Action | None, about: str) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        name, help=about, description=about, **_shared_options()
    )
    parser.set_defaults(action=action)
    return parser


def _standalone(
    commands: Any, name: str, action: Callable[[Namespace], None], about: str
) -> ArgumentParser:
    """A command that starts without a connection."""
    parser = _command(commands, name, None, about)
    parser.set_defaults(standalone=action)
    return parser


def _add_jobs(jobs: ArgumentParser) -> None:
    _add_listing(jobs)
    jobs.add_argument("--state", choices=("active", "paused", "failing", "held"), type=str.lower)
    jobs.add_argument("--sort", choices=("name", *views.ORDERS), type=str.lower)
    commands = jobs.add_subparsers(metavar="ACTION")
    _add_definition(_command(commands, "add", actions.add, "add a script, function or task"))
    _add_views(commands)
    _add_controls(commands)
    _add_files(commands)


def _add_views(commands: Any) -> None:
    _on_a_job(commands, "show", details.show_job, "show a job with its latest runs")
    history = _on_a_job(commands, "history", details.show_history, "list a job's runs")
    history.add_argument("--status", choices=_STATUSES, type=str.lower)
    _add_rows(history)
    _add_listing(_command(commands, "dead", views.list_dead, "list the one-shots that failed"))
    _add_all_dbs(_command(commands, "queues", views.list_queues, "list the queues of tasks"))
    _command(commands, "databases", views.list_databases, "count each database's jobs")
    _command(commands, "events", views.follow_events, "print failures and misses as they happen")
    preview = _command(commands, "preview", views.preview, "list a calendar's next slots")
    preview.add_argument("expression", type=os.fsencode, help="a cron expression, or a job's name")
    preview.add_argument("--count", type=_positive, default=5, metavar="N")
    preview.add_argument("--from", dest="first", metavar="TIME", help="default: now")
    _add_except(preview)


def _add_controls(commands: Any) -> None:
    run = _on_a_job(commands, "run", actions.run, "run a job now")
    run.add_argument("--due", metavar="TIME", help="the slot to run it for")
    backfill = _on_a_job(commands, "backfill", actions.backfill, "run each slot of a past range")
    backfill.add_argument("first", nargs="?", help="a date or a time")
    backfill.add_argument("last", nargs="?", help="a date or a time; default: now")
    backfill.add_argument("--cancel", action="store_true", help="drop the slots that are left")
    _on_a_job(commands, "kill", actions.kill, "end a job's run")
    _on_jobs(commands, "pause", actions.pause, "stop a job's runs")
    _on_jobs(commands, "resume", actions.resume, "go on with a job's next slot")
    _add_yes(_on_jobs(commands, "remove", actions.remove, "delete a job"))
    revive = _on_jobs(commands, "revive", actions.revive, "run a dead letter again")
    revive.add_argument("--paused", action="store_true", help="bring it back without running it")
    _add_yes(_on_jobs(commands, "forget", actions.forget, "delete a dead letter"))


def _add_files(commands: Any) -> None:
    apply = _command(commands, "apply", applying.apply, "make the server match TOML files")
    apply.add_argument("files", nargs="+", type=Path, metavar="file")
    apply.add_argument("--dry-run", action="store_true", help="only show the difference")
    apply.add_argument("--check", action="store_true", help="the same, with status 5 if any")
    apply.add_argument("--prune", action="store_true", help="remove jobs that the files lack")
    _add_filters(apply, "prune")
    _add_yes(apply)
    export = _command(commands, "export", applying.export, "print the jobs as such a file")
    _add_filters(export, "export")
    about = "write jobs.toml and runner.toml from a crontab"
    add = _standalone(commands, "import-crontab", importing.import_crontab, about).add_argument
    add("file", type=Path, help="the crontab, or - for standard input")
    add("--system", action=BooleanOptionalAction, help="whether it has a column of users")
    add("--prefix", default="cron:", help="of the jobs' and queues' names; default: cron:")
    add("--to", type=Path, default=Path(), metavar="DIRECTORY", help="default: this one")
    add("--force", action="store_true", help="replace the two files if they exist")


def _on_a_job(commands: Any, name: str, action: Action, about: str) -> ArgumentParser:
    parser = _command(commands, name, action, about)
    parser.add_argument("name", type=os.fsencode)
    return parser


def _on_jobs(commands: Any, name: str, action: Action, about: str) -> ArgumentParser:
    parser = _command(commands, name, action, about)
    parser.add_argument("name", nargs="?", type=os.fsencode)
    _add_filters(parser, name)
    return parser


def _add_definition(parser: ArgumentParser) -> None:
    parser.add_argument("name", type=os.fsencode)
    parser.add_argument("file", nargs="?", help="the script")
    for option, (placeholder, about) in _JOB_OPTIONS.items():
        parser.add_argument(f"--{option}", dest=option, metavar=placeholder, help=about)
    _add_except(parser)
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument("--tags", "--tag", metavar="TAG", help="to find it by", **several)
    parser.add_argument("--keys", metavar="KEY", help="its KEYS", **several)
    parser.add_argument("--args", metavar="ARG", help="its ARGV", **several)
    parser.add_argument("--paused", action="store_true", help="store it paused")
    parser.add_argument("--replace", action="store_true", help="update a job of that name")


def _add_except(parser: ArgumentParser) -> None:
    parser.add_argument("--except", nargs="+", action="extend", metavar="DATE", help="days to skip")


def _add_listing(parser: ArgumentParser) -> None:
    _add_filters(parser, "list")
    _add_rows(parser)
    _add_all_dbs(parser)


def _add_filters(parser: ArgumentParser, verb: str) -> None:
    add = partial(parser.add_argument, type=_not_empty, default=SUPPRESS)
    add("--match", metavar="GLOB", help=f"{verb} only the names that match")
    add("--tag", help=f"{verb} only those with this tag")


def _add_rows(parser: ArgumentParser) -> None:
    about = "list this many at most"
    parser.add_argument("--rows", type=_positive, default=SUPPRESS, metavar="N", help=about)


def _add_all_dbs(parser: ArgumentParser) -> None:
    about = "of every database"
    parser.add_argument("--all-dbs", action="store_true", default=SUPPRESS, help=about)


def _add_yes(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="remove many without asking")


def _not_empty(text: str) -> bytes:
    """A shell variable that is not set must not come to mean every job."""
    if not text:
        raise ArgumentTypeError("it is empty")
    return os.fsencode(text)


def _zone(text: str) -> tzinfo:
    try:
        return parse_zone(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError("it must be a whole number above 0")
    return int(text)


def _interval(text: str) -> int:
    try:
        interval = parse_duration(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    if not 0 < interval <= _LONGEST_INTERVAL:
        raise ArgumentTypeError("it must be from 1ms to 1h")
    return interval
