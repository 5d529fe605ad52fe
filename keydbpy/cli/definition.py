"""A job's definition: from what people write, from JOB INFO, and as a JOB SET request."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import UTC, date, tzinfo
from functools import partial
from pathlib import Path
from typing import Any

from keydbpy.cli import tables
from keydbpy.cli.failures import Mistakes
from keydbpy.cli.sources import read_source
from keydbpy.cli.times import parse_duration, parse_moment, parse_zone
from keydbpy.cron.dialects import read_schedule
from keydbpy.protocol.replies import CommandError
from keydbpy.protocol.text import as_utf8

DURATIONS = ("every", "in", "jitter", "backoff", "timeout")
MOMENTS = ("at", "start", "until")
_SCHEDULES = ("every", "at", "cron", "in")
_WORK = ("file", "script", "function", "queue")
_SENT_AS_NAMED = (
    *_SCHEDULES,
    *("tz", "start", "until", "limit", "jitter", "timeout"),
    *("overlap", "history", "pause-after", "note"),
)
_INFO_NAMES = {"retries": "retry-attempts", "backoff": "retry-backoff", "paused": "starts-paused"}
_SYNONYMS = {
    **dict.fromkeys(("timezone", "time-zone", "zone"), "tz"),
    **dict.fromkeys(("schedule", "crontab"), "cron"),
    **dict.fromkeys(("description", "comment"), "note"),
    **dict.fromkeys(("exclude", "holidays"), "except"),
    "interval": "every",
    "delay": "in",
    "task": "queue",
    "attempts": "retries",
}


@dataclass(frozen=True)
class Definition:
    """The defaults are the server's, and times are in milliseconds."""

    name: bytes
    every: int | None = None
    at: int | None = None
    in_: int | None = None
    cron: bytes | None = None
    tz: bytes | None = None
    except_: tuple[bytes, ...] = ()
    start: int | None = None
    until: int | None = None
    limit: int | None = None
    jitter: int = 0
    misfire: bytes = b"once"
    overlap: bytes = b"skip"
    retries: int = 0
    backoff: int = 0
    timeout: int | None = None
    pause_after: int | None = None
    history: int = 10
    paused: bool = False
    note: bytes = b""
    tags: tuple[bytes, ...] = ()
    queue: bytes | None = None
    payload: bytes = b""
    keys: tuple[bytes, ...] = ()
    args: tuple[bytes, ...] = ()
    function: bytes | None = None
    script: bytes | None = None

    def stated(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {
            option: getattr(self, field.name)
            for option, field in _FIELDS.items()
            if option != "name" and getattr(self, field.name) != field.default
        }

    def words(self) -> list[bytes | str | int]:
        """What follows the name in JOB SET."""
        words: list[bytes | str | int] = []
        for option, value in self.stated().items():
            if option in _SENT_AS_NAMED:
                words += [option, value]
        words += ["misfire", self.misfire, "retry", self.retries, self.backoff]
        if self.paused:
            words.append("paused")
        if self.except_:
            words += ["except", b",".join(self.except_)]
        for tag in self.tags:
            words += ["tag", tag]
        if self.queue is not None:
            return [*words, "task", self.queue, self.payload]
        if self.function is None:
            words += ["eval", self.script or b""]
        else:
            words += ["fcall", self.function]
        return [*words, len(self.keys), *self.keys, *self.args]


_FIELDS = {field.name.rstrip("_").replace("_", "-"): field for field in fields(Definition)}


def from_info(info: Mapping[str, Any]) -> Definition:
    values = {option: info.get(_INFO_NAMES.get(option, option)) for option in _FIELDS}
    values["paused"] = bool(values["paused"])
    return from_values({option: v for option, v in values.items() if v is not None})


def from_options(name: bytes, options: Mapping[str, object], directory: Path) -> Definition:
    """From a job file's table or the flags of `jobs add`. Raises `CliError` with every cause."""
    mistakes = Mistakes()
    local = "tz" in options and bool(options.keys() & MOMENTS)
    zone: tzinfo | None = UTC if local else None
    with mistakes.at("tz"):
        zone = parse_zone(word(options["tz"]).decode()) if local else None
    readers = READERS | dict.fromkeys(MOMENTS, partial(parse_moment, zone=zone))
    values = tables.read_options(options, readers, _SYNONYMS, mistakes)
    values.setdefault("name", name)
    _check_combination(options, mistakes)
    if values.get("retries") and "backoff" not in options:
        mistakes.add("retries needs backoff, the wait before the first retry")
    with mistakes.at():
        if "file" in values:
            values["script"] = read_source(directory / values.pop("file"))
        if "cron" not in values:
            values.pop("tz", None)
        definition = from_values(values)
    mistakes.raise_any()
    return definition


def from_values(values: dict[str, Any]) -> Definition:
    """Definitions that mean the same come out equal. Lua reads CRLF as LF, even in strings."""
    if values.get("script"):
        values["script"] = as_utf8(values["script"]).replace(b"\r\n", b"\n")
    if values.get("cron"):
        # What is wrong with it is left for the server to say.
        with suppress(CommandError):
            every, cron, zone = read_schedule(values["cron"], values.get("tz"))
            values |= {"every": every or None, "cron": cron or None, "tz": None if every else zone}
    if (values.get("tz") or b"").upper() == b"UTC":
        del values["tz"]
    if values.get("pause-after") == 0:
        del values["pause-after"]
    for option in ("keys", "args"):
        values[option] = tuple(values.get(option, ()))
    for option in ("except", "tags"):
        values[option] = tuple(sorted(set(values.get(option, ()))))
    return Definition(**{_FIELDS[option].name: value for option, value in values.items()})


def _check_combination(options: Mapping[str, object], mistakes: Mistakes) -> None:
    given = set(options)
    meant = {
        option if option in READERS else tables.meant_option(option, READERS, _SYNONYMS)
        for option in given
    }
    for choices in (_SCHEDULES, _WORK):
        tables.check_one_of("a job", choices, given, meant, mistakes)
    if "tz" in given and "cron" not in meant:
        if "except" in given:
            mistakes.add("without cron, the dates of except are in UTC; take tz out")
        elif not given.intersection(MOMENTS):
            mistakes.add("tz goes only with cron, or with a time in at, start or until")
    for option in ("payload", "overlap"):
        if option in given and "queue" not in meant:
            mistakes.add(f"{option} goes only with queue")
    for option in ("keys", "args"):
        if option in given and "queue" in given:
            mistakes.add(f"a task has no {option}; put them in its payload")


def word(value: object) -> bytes:
    if isinstance(value, dict) and list(value) == ["hex"] and isinstance(value["hex"], str):
        return bytes.fromhex(value["hex"])
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise ValueError(f"{value} must be in quotes")
    return str(value).encode("utf-8", "surrogateescape")


def _words(value: object) -> tuple[bytes, ...]:
    return tuple(map(word, tables.listed(value)))


def _payload(value: object) -> bytes:
    """A table or a list is sent as JSON."""
    if not isinstance(value, (dict, list)) or list(value) == ["hex"] != value:
        return word(value)
    options: dict[str, Any] = {"ensure_ascii": False, "allow_nan": False}
    return json.dumps(value, default=lambda moment: moment.isoformat(), **options).encode()


def dates(value: object) -> tuple[bytes, ...]:
    found = []
    for text in (part for item in tables.listed(value) for part in str(item).split(",")):
        try:
            found.append(date.fromisoformat(text.strip()).isoformat().encode())
        except ValueError:
            raise ValueError(f"'{text}' is not a date such as 2027-12-25") from None
    return tuple(found)


def _truth(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("it must be true or false, without quotes")
    return value


def _choice(choices: tuple[str, ...], value: object) -> bytes:
    choice = str(value).strip().lower()
    if choice not in choices:
        raise ValueError(f"it must be {', '.join(choices[:-1])} or {choices[-1]}")
    return choice.encode()


READERS: dict[str, tables.Reader] = {
    **dict.fromkeys(DURATIONS, parse_duration),
    **dict.fromkeys(MOMENTS, parse_moment),
    **dict.fromkeys(("name", "cron", "tz", "script", "function", "queue", "note"), word),
    **dict.fromkeys(("limit", "retries", "history", "pause-after"), tables.count),
    **dict.fromkeys(("keys", "args", "tags"), _words),
    "misfire": partial(_choice, ("once", "skip", "all")),
    "overlap": partial(_choice, ("skip", "wait", "allow", "replace")),
    "except": dates,
    "payload": _payload,
    "paused": _truth,
    "file": tables.text,
}
