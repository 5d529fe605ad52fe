"""The grammar of the command line."""

import os
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from keydbpy import __version__
from keydbpy.cli import actions, applying, connecting, top, views
from keydbpy.cli.remote import Remote
from keydbpy.cli.times import parse_duration

Action = Callable[[Remote, Namespace], None]

_LONGEST_INTERVAL = 3_600_000
_ON_ONE_JOB: dict[str, tuple[Action, str]] = {
    "show": (views.show_job, "show a job with its history"),
    "run": (actions.run, "run a job now and print its reply"),
    "pause": (actions.pause, "stop a job's runs"),
    "resume": (actions.resume, "go on with a job's next slot"),
    "remove": (actions.remove, "delete a job"),
}
_JOB_OPTIONS = {
    "every": ("DURATION", "run at this interval, such as 30s or 1h30m"),
    "at": ("TIME", "run once, at a time such as 2027-03-01T09:00:00Z"),
    "cron": ("EXPRESSION", "run by a calendar, such as '0 9 * * mon-fri'"),
    "tz": ("ZONE", "the calendar's time zone; default: UTC"),
    "start": ("TIME", "where the schedule starts"),
    "until": ("TIME", "remove the job then"),
    "limit": ("RUNS", "remove the job after this many"),
    "jitter": ("DURATION", "delay each run by up to this much"),
    "misfire": ("POLICY", "once, skip or all: what to do with slots that have passed"),
    "retries": ("COUNT", "run a failed slot again, up to this often"),
    "backoff": ("DURATION", "the wait before the first retry, which then doubles"),
    "timeout": ("DURATION", "end a run that takes longer"),
    "function": ("NAME", "call this function, in place of a file"),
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
    return parser.parse_args(words, Namespace(json=False, match=b"*"))


def _shared_options() -> dict[str, Any]:
    """Shared options may stand before or after any subcommand, so they have no defaults."""
    shared = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    shared.add_argument("--help", action="help", help="show this help")
    shared.add_argument("--json", action="store_true", help="print JSON, for scripts")
    connecting.add_options(shared)
    return {"parents": [shared], "add_help": False, "allow_abbrev": False}


def _command(commands: Any, name: str, action: Action, about: str) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        name, help=about, description=about, **_shared_options()
    )
    parser.set_defaults(action=action)
    return parser


def _add_jobs(jobs: ArgumentParser) -> None:
    _add_match(jobs, "list only the names that match")
    jobs.add_argument("--state", choices=("active", "paused", "failing", "held"), type=str.lower)
    jobs.add_argument("--rows", type=_positive, metavar="N", help="list this many at most")
    commands = jobs.add_subparsers(metavar="ACTION")
    _add_definition(_command(commands, "add", actions.add, "add a job from a Lua file"))
    for name, (action, about) in _ON_ONE_JOB.items():
        _command(commands, name, action, about).add_argument("name", type=os.fsencode)
    apply = _command(commands, "apply", applying.apply, "make the server match a TOML file")
    apply.add_argument("file", type=Path)
    apply.add_argument("--dry-run", action="store_true", help="only show the difference")
    apply.add_argument("--prune", action="store_true", help="remove jobs that the file lacks")
    _add_match(apply, "prune only the names that match")
    export = _command(commands, "export", applying.export, "print the jobs as such a file")
    _add_match(export, "export only the names that match")


def _add_definition(parser: ArgumentParser) -> None:
    parser.add_argument("name", type=os.fsencode)
    parser.add_argument("file", nargs="?", help="the script")
    for option, (placeholder, about) in _JOB_OPTIONS.items():
        parser.add_argument(f"--{option}", metavar=placeholder, help=about)
    parser.add_argument("--keys", nargs="+", action="extend", metavar="KEY", help="its KEYS")
    parser.add_argument("--args", nargs="+", action="extend", metavar="ARG", help="its ARGV")
    parser.add_argument("--paused", action="store_true", help="store it paused")
    parser.add_argument("--replace", action="store_true", help="update a job of that name")


def _add_match(parser: ArgumentParser, about: str) -> None:
    parser.add_argument("--match", type=os.fsencode, default=SUPPRESS, metavar="GLOB", help=about)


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
