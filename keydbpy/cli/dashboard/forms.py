"""A job's definition as the fields of a form, and back."""

import re
from collections.abc import Mapping
from datetime import UTC, tzinfo
from typing import Any

from keydbpy.cli.dashboard.problems import cause_of
from keydbpy.cli.definition import DURATIONS, MOMENTS, READERS, Definition, from_values
from keydbpy.cli.output import decoded, visible
from keydbpy.cli.times import as_datetime, parse_moment, parse_zone, spell_duration, zone_or_utc
from keydbpy.datatypes.job_plan import MAX_TIME

Values = Mapping[str, str]

LABELS = {
    "name": "Name", "db": "Database", "note": "Note", "tags": "Tags",
    "cron": "Cron expression", "every": "Interval", "at": "Time", "in": "Delay", "tz": "Time zone",
    "start": "Start", "until": "Until", "except": "Dates to skip", "limit": "Most runs",
    "jitter": "Jitter", "misfire": "Late slots", "overlap": "Overlap",
    "retries": "Retries", "backoff": "First retry after", "timeout": "Timeout",
    "pause-after": "Pause after failures", "history": "Runs to keep", "paused": "Start paused",
    "queue": "Queue", "payload": "Payload", "script": "Lua script", "function": "Function",
    "keys": "Keys", "args": "Arguments",
}  # fmt: skip
# By the choice in `when` or `what`, the fields that count. The first is needed.
_WHEN = {
    "cron": ("cron", "start", "except", "until", "limit"),
    "every": ("every", "start", "except", "until", "limit"),
    "at": ("at", "until"),
    "in": ("in", "until"),
}
_WHAT = {
    "queue": ("queue", "payload", "overlap"),
    "script": ("script", "keys", "args"),
    "function": ("function", "keys", "args"),
}
_POLICIES = (
    *("note", "tags", "jitter", "misfire", "retries", "backoff", "timeout"),
    *("pause-after", "history", "paused"),
)
_SEPARATORS = {"keys": "\n", "args": "\n", "tags": ", ", "except": ", "}
_VERBATIM = ("script", "payload", "keys", "args")
_OF_BYTES = (*_VERBATIM, "cron", "note", "tags", "queue", "function")
# A browser would change or drop these.
_UNTYPABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
# Which field a refusal by the server is about.
_BLAMED = {
    "Error compiling": "script", "Function not found": "function", "cron expression": "cron",
    "calendar": "cron", "time zone": "tz", "interval": "every", "queue's name": "queue",
    "RETRY": "retries", "HISTORY": "history", "PAUSE-AFTER": "pause-after", "LIMIT": "limit",
    "NOTE": "note", " tags ": "tags", "EXCEPT": "except", "START": "start", "UNTIL": "until",
    "AT takes": "at",
}  # fmt: skip


def values_of(definition: Definition) -> dict[str, str]:
    """A value that would not survive its field travels in `exact-FIELD`, as hex."""
    stated = definition.stated()
    zone = zone_or_utc(definition.tz)
    values = {
        "when": next(choice for choice in _WHEN if choice in stated),
        "what": next((choice for choice in _WHAT if choice in stated), "script"),
    }
    for option, value in stated.items():
        text = values[option] = spelled(option, value, zone)
        if isinstance(value, (bytes, tuple)) and not _survives(option, text, value):
            words = value if isinstance(value, tuple) else (value,)
            values[f"exact-{option}"] = ",".join(word.hex() or "-" for word in words)
            values[option] = _SEPARATORS.get(option, "").join(map(visible, words))
    if definition.retries:
        values["backoff"] = spell_duration(definition.backoff)
    return values


def spelled(option: str, value: Any, zone: tzinfo = UTC) -> str:
    if option in DURATIONS:
        return spell_duration(value)
    if option in MOMENTS:
        return _spelled_moment(value, zone)
    if isinstance(value, tuple):
        return _SEPARATORS[option].join(map(decoded, value))
    if isinstance(value, bool):
        return "yes"
    return decoded(value) if isinstance(value, bytes) else str(value)


def read_schedule(values: Values) -> tuple[dict[str, Any], tzinfo, dict[str, str]]:
    """The options that say when, the zone, and what is wrong by field."""
    errors: dict[str, str] = {}
    zone: tzinfo = UTC
    try:
        zone = parse_zone(values.get("tz", "").strip() or "UTC")
    except ValueError as error:
        errors["tz"] = cause_of(error)
    fields = _WHEN.get(values.get("when", ""), _WHEN["cron"])
    options = _read(fields, values, zone, errors)
    if "cron" in options and values.get("tz", "").strip():
        options["tz"] = str(zone).encode()
    return options, zone, errors


def read_definition(name: bytes, values: Values) -> tuple[Definition | None, dict[str, str]]:
    options, zone, errors = read_schedule(values)
    fields = _WHAT.get(values.get("what", ""), _WHAT["queue"])
    options |= _read((*fields, *_POLICIES), values, zone, errors)
    if options.get("retries") and "backoff" not in options:
        errors.setdefault("backoff", "Retries need this, such as 30s.")
    return None if errors else from_values(options | {"name": name}), errors


def field_blamed_by(refusal: Exception) -> str:
    """Or nothing."""
    found = [(at, field) for sign, field in _BLAMED.items() if (at := str(refusal).find(sign)) >= 0]
    return min(found)[1] if found else ""


def _read(
    fields: tuple[str, ...], values: Values, zone: tzinfo, errors: dict[str, str]
) -> dict[str, Any]:
    options = {}
    for field in fields:
        text = values.get(field, "")
        try:
            if field in _OF_BYTES and (exact := values.get(f"exact-{field}")):
                words = tuple(bytes.fromhex(word.strip("-")) for word in exact.split(","))
                options[field] = words if field in _SEPARATORS else words[0]
            elif text.strip():
                options[field] = _value_of(field, text, zone)
            elif field == fields[0]:
                errors[field] = "This is needed."
        except ValueError as error:
            errors[field] = cause_of(error)
    return options


def _value_of(field: str, text: str, zone: tzinfo) -> Any:
    """Raises `ValueError`. A browser sends each line break as CRLF."""
    text = text.replace("\r\n", "\n") if field in _VERBATIM else text.strip()
    if field in ("keys", "args"):
        return READERS[field](text.removesuffix("\n").split("\n"))
    if field in _SEPARATORS:
        return READERS[field]([word.strip() for word in text.split(",") if word.strip()])
    if field == "paused":
        return True
    value = parse_moment(text, zone) if field in MOMENTS else READERS[field](text)
    if isinstance(value, int) and not 0 <= value <= MAX_TIME:
        raise ValueError("this is out of range")
    if field == "every" and value == 0:
        raise ValueError("it must be above 0")
    return value


def _survives(option: str, text: str, value: object) -> bool:
    if _UNTYPABLE.search(text) or ("\n" in text and option not in _VERBATIM):
        return False
    return bool(text.strip()) and _value_of(option, text, UTC) == value


def _spelled_moment(ms: int, zone: tzinfo) -> str:
    """Without an offset, unless the zone's clocks show that time twice."""
    moment = as_datetime(ms)
    if isinstance(moment, int):
        return str(ms)
    local = moment.astimezone(zone)
    if local.replace(fold=0).utcoffset() == local.replace(fold=1).utcoffset():
        local = local.replace(tzinfo=None)
    return local.isoformat(" ", "milliseconds" if ms % 1000 else "seconds")
