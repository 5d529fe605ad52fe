"""A job's schedule and results in words."""

import re
import sys
from collections.abc import Iterable
from datetime import datetime, tzinfo

from cronsim import CronSim, CronSimError
from rich.text import Text

from keydbpy.cli.output import visible
from keydbpy.cli.remote import Fields
from keydbpy.cli.times import (
    spell_distance,
    spell_duration,
    spell_microseconds,
    spell_moment,
)
from keydbpy.cron.dialects import MACROS

# What the server appends to a script's error. A message may have the word "script:" too.
_ORIGIN = re.compile(rb" script: (?:[0-9a-f]{40}|\w+, on @)\S*(?: on @\S*)?$")
_ERROR_WIDTH = 60
_STYLES = {
    **dict.fromkeys(("active", "ok"), "green"),
    **dict.fromkeys(("paused", "skipped", "missed", "lost", "replaced", "ended"), "yellow"),
}


def schedule(job: Fields, zone: tzinfo | None) -> str:
    if job["every"]:
        return f"every {spell_duration(job['every'])}"
    if job["cron"] is None:
        return f"once, at {spell_moment(job['at'], zone)}"
    return calendar(job["cron"], visible(job["tz"]))


def calendar(cron: bytes, zone_name: str) -> str:
    expression = visible(b" ".join(cron.split()))
    try:
        words = CronSim(MACROS.get(expression.lower(), expression), datetime.min).explain()
    except CronSimError:
        return f"{expression} ({zone_name})"
    return f"{words[0].lower()}{words[1:]} ({zone_name})"


def warn(jobs: Iterable[Fields]) -> None:
    """On standard error. Jobs that have the same warning share a line."""
    names: dict[bytes, list[bytes]] = {}
    for job in jobs:
        if job.get("warning"):
            names.setdefault(job["warning"], []).append(job["name"])
    for warning, (first, *others) in names.items():
        more = f" and {len(others)} more" if others else ""
        print(f"warning: {visible(first)}{more}: {visible(warning)}", file=sys.stderr)


def next_run(job: Fields, now: int) -> str:
    when = job["next-run"]
    if job.get("open-runs") and when is None:
        return visible(job["open-runs"][0]["state"])
    if when is None:
        return "-"
    return spell_distance(when, now) if when > now else "due"


def last_result(job: Fields, now: int) -> Text:
    if job["last-status"] is None:
        return Text("-")
    if job["last-status"] == b"untaken":
        return status(b"untaken").append(f": no runner takes from {visible(job['queue'], 40)}")
    words = status(job["last-status"])
    if job["last-run"] is not None and job["last-status"] != b"refused":
        ended = job["last-run"] + (job["last-duration-us"] or 0) // 1000
        words.append(f" {spell_distance(min(ended, now), now)}")
    if job["last-status"] == b"ok":
        words.append(f", {spell_microseconds(job['last-duration-us'])}")
    elif job["last-error"]:
        words.append(f": {error(job['last-error'])}")
    return words


def error(text: bytes, width: int = _ERROR_WIDTH) -> str:
    """For a table, without the script's hash that follows an error's message."""
    return visible(_ORIGIN.sub(b"", text).removeprefix(b"ERR "), width)


def reply_lines(reply: object) -> list[str]:
    """A script's reply. Its table may hold errors, which arrive as exceptions."""
    if isinstance(reply, list):
        return [line for item in reply for line in reply_lines(item)] or ["(empty)"]
    if isinstance(reply, Exception):
        return [f"(error) {visible(str(reply))}"]
    return [
        "(nil)" if reply is None else visible(reply if isinstance(reply, bytes) else str(reply))
    ]


def status(word: bytes) -> Text:
    """A job's state or a run's status, in its colour."""
    return Text.assemble((visible(word), _STYLES.get(visible(word), "red")))
