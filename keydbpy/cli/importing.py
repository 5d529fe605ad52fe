"""`keydbpy jobs import-crontab`: a job and a queue for each line of a crontab."""

import os
import pwd
import re
import shutil
from argparse import Namespace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import tomli_w
import tzlocal

from keydbpy.cli import crontab
from keydbpy.cli.failures import CliError, Exit
from keydbpy.cli.output import show_json, visible
from keydbpy.cli.sources import read_source
from keydbpy.cli.times import parse_zone

_LONGEST_NAME = 60
_LONGEST_NOTE = 250
_CRON_ONLY = ("CRON_TZ", "RANDOM_DELAY", "MAILTO", "MAILFROM", "MLS_LEVEL")
_SHELL_WORDS = ("cd", "command", "exec", "export", "for", "if", "source", "umask", "while")
# These only start the program that a job is better named after.
_STARTERS = re.compile(
    r"(ba|da|z)?sh|env|nice|ionice|nohup|sudo|exec|timeout|flock|chronic"
    r"|(python|php|perl|ruby|node)[0-9.]*"
)

Table = dict[str, Any]


def import_crontab(options: Namespace) -> None:
    path = Path("/dev/stdin") if str(options.file) == "-" else options.file
    try:
        table = crontab.parse(read_source(path))
    except ValueError as error:
        raise CliError(str(error)) from None
    has_users = _has_users(path, table) if options.system is None else options.system
    jobs: dict[str, Table] = {}
    queues: dict[str, Table] = {}
    for entry in table.entries:
        user, rest = (entry.user_and_rest() or ("", "")) if has_users else ("", entry.rest)
        command, payload = crontab.command_and_input(rest)
        if not command:
            table.left_out[entry.line] = f"it needs {'a user and ' * has_users}a command"
            continue
        if payload and command.rstrip("'\"").endswith("+"):
            table.changed[entry.line] = r"as in cron, % ends the command; write \% for `date`"
        name = _free_name(options.prefix + _program(command), jobs)
        jobs[name] = _job(entry, name, payload, options)
        queues[name] = _queue(entry, command, user)
    left_out = [f"{path}: line {n} is left out: {why}" for n, why in sorted(table.left_out.items())]
    if not jobs:
        raise CliError([*left_out, f"{path}: there is no job to import"])
    files = {
        options.to / "jobs.toml": ({"jobs": jobs}, 0o666),
        # A crontab's variables are often passwords.
        options.to / "runner.toml": ({"queues": queues}, 0o600),
    }
    _write(files, options.force)
    _report(options, jobs, queues, table)
    if left_out:
        raise CliError(left_out, Exit.DIFFERS)


def _has_users(path: Path, table: crontab.Crontab) -> bool:
    """Nothing in a crontab's own text says so, so a doubtful case is left to the user."""
    if path.absolute() == Path("/etc/crontab") or path.absolute().parent.name == "cron.d":
        return True
    halves = [entry.user_and_rest() or ("", "") for entry in table.entries]
    firsts = [first for first, _ in halves]
    users = [position for position, pair in enumerate(halves) if _names_a_user(*pair)]
    if users or (firsts and not any(map(_is_command, firsts))):
        position = users[0] if users else 0
        raise CliError(
            f"{path}: line {table.entries[position].line}: '{firsts[position]}' looks like a user; "
            "give --system if the file has a column of users, or else --no-system"
        )
    return False


def _is_command(word: str) -> bool:
    return not word or word in _SHELL_WORDS or shutil.which(word) is not None


def _names_a_user(first: str, rest: str) -> bool:
    """`mail` and `backup` are users as well as programs."""
    try:
        user = pwd.getpwnam(first)
    except KeyError:
        return False
    return user.pw_uid == 0 or (not _is_command(first) and _is_command(rest.split()[0]))


def _program(command: str) -> str:
    """The word that best says what the command does."""
    steps = [step.split() for step in re.split(r"&&|\|\||[;|]", command)]
    for words in steps:
        if words and words[0].strip("({") not in ("cd", "test", "[", "sleep", ".", "command"):
            for word in words:
                name = PurePosixPath(word.strip("'\"(){}")).name
                if not (re.match(r"[-0-9<>]|\w+=|.*\.lock$", word) or _STARTERS.fullmatch(name)):
                    slug = re.sub(r"[^\w-]+", "-", PurePosixPath(name).stem).strip("-")
                    if slug:
                        return slug[:_LONGEST_NAME]
    return "job"


def _free_name(name: str, taken: dict[str, Table]) -> str:
    numbered = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in numbered if candidate not in taken)


def _job(entry: crontab.Entry, name: str, payload: str, options: Namespace) -> Table:
    named = entry.variables.get("CRON_TZ")
    minutes = int(entry.variables.get("RANDOM_DELAY") or 0)
    job = {
        "cron": entry.schedule,
        "tz": str(parse_zone(named) if named else options.tz or _local_zone()),
        "jitter": minutes and f"{minutes}m",
        "queue": name,
        "payload": payload,
        "note": entry.comment[:_LONGEST_NOTE],
        "tags": ["crontab"],
    }
    return {option: value for option, value in job.items() if value}


def _local_zone() -> str:
    try:
        return str(parse_zone(tzlocal.get_localzone_name() or "UTC"))
    except (LookupError, ValueError):
        raise CliError("this machine's time zone has no IANA name; give --tz") from None


def _queue(entry: crontab.Entry, command: str, user: str) -> Table:
    variables = entry.variables
    queue = {
        "command": [variables.get("SHELL") or "/bin/sh", "-c", command],
        "user": user,
        "directory": variables.get("HOME") or "~",
        "env": {name: value for name, value in variables.items() if name not in _CRON_ONLY},
    }
    return {option: value for option, value in queue.items() if value}


def _write(files: dict[Path, tuple[Any, int]], replace: bool) -> None:
    existing = [f"{path} exists; --force replaces it" for path in files if os.path.lexists(path)]
    if existing and not replace:
        raise CliError(existing)
    for path, (document, mode) in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                tomli_w.dump(document, file)
        except OSError as error:
            raise CliError(f"cannot write {path}: {error.strerror}") from None


def _report(
    options: Namespace, jobs: dict[str, Table], queues: dict[str, Table], table: crontab.Crontab
) -> None:
    if options.json:
        show_json({"jobs": list(jobs), "left-out": table.left_out, "changed": table.changed})
        return
    for name, job in jobs.items():
        print(visible(f"+ {name}: {job['cron']} ({job['tz']}): {queues[name]['command'][2]}"))
    for line, what in sorted(table.changed.items()):
        print(visible(f"! line {line}: {what}"))
    print("! Unlike cron, a job skips a slot while its last run goes on, and makes up for one")
    print("  slot after an outage. See overlap and misfire.")
    written = f"{options.to / 'jobs.toml'} and {options.to / 'runner.toml'}"
    print(f"Wrote {len(jobs)} job(s) to {visible(written)}")
