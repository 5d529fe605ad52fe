"""A job's definition: from what people write, from JOB INFO, and as a JOB SET request."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from keydbpy.cli.sources import read_source
from keydbpy.cli.times import parse_duration, parse_moment
from keydbpy.cron.dialects import read_schedule
from keydbpy.protocol.replies import CommandError
from keydbpy.protocol.text import as_utf8

DURATIONS = ("every", "jitter", "backoff", "timeout")
MOMENTS = ("at", "start", "until")
_SENT_AS_NAMED = ("every", "at", "cron", "tz", "start", "until", "limit", "jitter", "timeout")
_INFO_NAMES = {"retries": "retry-attempts", "backoff": "retry-backoff", "paused": "starts-paused"}


@dataclass(frozen=True)
class Definition:
    """The defaults are the server's, and times are in milliseconds."""

    name: bytes
    every: int | None = None
    at: int | None = None
    cron: bytes | None = None
    tz: bytes | None = None
    start: int | None = None
    until: int | None = None
    limit: int | None = None
    jitter: int = 0
    misfire: bytes = b"once"
    retries: int = 0
    backoff: int = 0
    timeout: int | None = None
    paused: bool = False
    keys: tuple[bytes, ...] = ()
    args: tuple[bytes, ...] = ()
    function: bytes | None = None
    script: bytes | None = None

    def stated(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {field.name: (getattr(self, field.name), field.default) for field in fields(self)}
        del values["name"]
        return {option: value for option, (value, default) in values.items() if value != default}

    def words(self) -> list[bytes | str | int]:
        """What follows the name in JOB SET."""
        words: list[bytes | str | int] = []
        for option, value in self.stated().items():
            if option in _SENT_AS_NAMED:
                words += [option, value]
        words += ["misfire", self.misfire, "retry", self.retries, self.backoff]
        if self.paused:
            words.append("paused")
        if self.function is None:
            words += ["eval", self.script or b""]
        else:
            words += ["fcall", self.function]
        return [*words, len(self.keys), *self.keys, *self.args]


def from_info(info: Mapping[str, Any]) -> Definition:
    values = {f.name: info[_INFO_NAMES.get(f.name, f.name)] for f in fields(Definition)}
    values["keys"], values["args"] = tuple(values["keys"]), tuple(values["args"])
    values["paused"] = bool(values["paused"])
    return Definition(**_in_one_spelling(values))


def from_options(name: bytes, options: Mapping[str, object], directory: Path) -> Definition:
    """From a job file's table or the flags of `jobs add`. Raises `ValueError` with the cause."""
    values: dict[str, Any] = {"name": name}
    for option, value in options.items():
        if option not in READERS:
            similar = get_close_matches(option.lower(), READERS, 1)
            hint = f"; did you mean '{similar[0]}'?" if similar else ""
            raise ValueError(f"unknown option '{option}'{hint}")
        try:
            values[option] = READERS[option](value)
        except ValueError as error:
            raise ValueError(f"{option}: {error}") from None
    _check_combination(values)
    if "file" in values:
        values["script"] = read_source(directory / values.pop("file"))
    return Definition(**_in_one_spelling(values))


def _in_one_spelling(values: dict[str, Any]) -> dict[str, Any]:
    """So that definitions that mean the same are equal. Lua reads CRLF as LF, even in strings."""
    if values.get("script"):
        values["script"] = as_utf8(values["script"]).replace(b"\r\n", b"\n")
    if values.get("cron"):
        # What is wrong with it is left for the server to say.
        with suppress(CommandError):
            every, cron, zone = read_schedule(values["cron"], values.get("tz"))
            values |= {"every": every or None, "cron": cron or None, "tz": None if every else zone}
    if (values.get("tz") or b"").upper() == b"UTC":
        values["tz"] = None
    return values


def _check_combination(values: dict[str, Any]) -> None:
    for choices in (("every", "at", "cron"), ("file", "script", "function")):
        if sum(option in values for option in choices) != 1:
            raise ValueError("a job needs exactly one of {}, {} and {}".format(*choices))
    if "tz" in values and "cron" not in values:
        raise ValueError("tz goes only with cron")
    if values.get("retries") and "backoff" not in values:
        raise ValueError("retries needs backoff, the wait before the first retry")


def _word(value: object) -> bytes:
    if isinstance(value, dict) and list(value) == ["hex"] and isinstance(value["hex"], str):
        return bytes.fromhex(value["hex"])
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise ValueError(f"{value} must be in quotes")
    return str(value).encode("utf-8", "surrogateescape")


def _words(value: object) -> tuple[bytes, ...]:
    if not isinstance(value, list):
        raise ValueError('it must be a list, such as ["a", "b"]')
    return tuple(map(_word, value))


def _count(value: object) -> int:
    if isinstance(value, bool) or not (str(value).isascii() and str(value).isdigit()):
        raise ValueError(f"'{value}' is not a whole number")
    return int(str(value))


def _truth(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("it must be true or false, without quotes")
    return value


def _path(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("it must be a path, in quotes")
    return value


READERS: dict[str, Callable[[object], object]] = {
    **dict.fromkeys(DURATIONS, parse_duration),
    **dict.fromkeys(MOMENTS, parse_moment),
    **dict.fromkeys(("name", "cron", "tz", "script", "function"), _word),
    **dict.fromkeys(("limit", "retries"), _count),
    **dict.fromkeys(("keys", "args"), _words),
    "misfire": lambda value: _word(value).strip().lower(),
    "paused": _truth,
    "file": _path,
}
