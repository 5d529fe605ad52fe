"""The ways in which Vixie cron, Quartz, Kubernetes and AWS lay an expression out."""

import re
from decimal import Decimal
from typing import Final, NamedTuple

from keydbpy.cron.fields import INVALID
from keydbpy.log import shown
from keydbpy.protocol.replies import CommandError

MAX_EXPRESSION: Final = 512
MACROS: Final = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
    "@every_minute": "* * * * *",
    "@every_second": "* * * * * *",
}
_ZONE: Final = re.compile(rb"\s*(?:CRON_)?TZ=(?P<quote>['\"]?)(?P<zone>\S*)(?P=quote)\s+", re.I)
_EVERY: Final = re.compile(rb"\s*(?:@every(?:\s+|$)(.*?)|rate\((.*)\))\s*", re.I | re.S)
_AMOUNT: Final = re.compile(rb"(\d+(?:\.\d+)?) ?([a-z]+) ?")
_UNIT_MS: Final = {b"ms": 1} | {
    spelling: ms
    for unit, ms in (
        (b"second", 1000), (b"minute", 60_000), (b"hour", 3_600_000), (b"day", 86_400_000),
    )
    for spelling in (unit[:1], unit, unit + b"s")
}  # fmt: skip
_YEAR: Final = re.compile(r"[1-9]\d{3}")


class Schedule(NamedTuple):
    """What CRON and TZ come to: an interval in ms, or else an expression and perhaps a zone."""

    interval: int
    expression: bytes
    zone: bytes | None


class Layout(NamedTuple):
    second: str
    minute: str
    hour: str
    of_month: str
    month: str
    of_week: str
    year: str
    # It has a `?` or a year, so its writer may count weekdays from 1 for Sunday.
    is_quartz: bool


def read_schedule(text: bytes, zone: bytes | None) -> Schedule:
    """Takes off a `CRON_TZ=`, and reads `@every` and `rate()`. Raises `CommandError`."""
    _check_characters(text)
    if prefix := _ZONE.match(text):
        if zone is not None and zone.lower() != prefix["zone"].lower():
            raise CommandError(f"{INVALID}it names {shown(prefix['zone'])}, but TZ another zone")
        text, zone = text[prefix.end() :], prefix["zone"]
    if every := _EVERY.fullmatch(text):
        return Schedule(_interval(every[1] or every[2] or b""), b"", zone)
    return Schedule(0, text, zone)


def layout_of(text: bytes) -> Layout:
    """In capitals, and with `*` for `?`. Raises `CommandError`."""
    _check_characters(text)
    expression = text.decode().strip()
    if expression.startswith("@"):
        if expression.lower() not in MACROS:
            names = ", ".join([*MACROS, "@every 5m"])
            raise CommandError(f"{INVALID}{shown(text)} is none of {names}")
        expression = MACROS[expression.lower()]
    wrapped = re.fullmatch(r"cron\((.*)\)", expression, re.I | re.S)
    fields = (wrapped[1] if wrapped else expression).upper().split()
    if len(fields) not in (5, 6, 7):
        raise CommandError(
            f"{INVALID}it has {len(fields)} fields, and needs five fields (minute, hour, day, "
            "month, weekday), six with seconds first, or seven with a year last"
        )
    # AWS has a year and no seconds, which puts its `?` where Quartz can have none.
    if len(fields) == 5 or (
        len(fields) == 6 and (wrapped or "?" in (fields[2], fields[4]) or _YEAR.match(fields[5]))
    ):
        fields.insert(0, "0")
    is_quartz = len(fields) == 7 or "?" in fields
    second, minute, hour, of_month, month, of_week, year = [*fields, "*"][:7]
    of_month, of_week = ["*" if field == "?" else field for field in (of_month, of_week)]
    return Layout(second, minute, hour, of_month, month, of_week, year, is_quartz)


def _check_characters(text: bytes) -> None:
    if len(text) > MAX_EXPRESSION:
        raise CommandError(f"{INVALID}it is longer than {MAX_EXPRESSION} bytes")
    for word in text.split():
        if not word.isascii():
            raise CommandError(f"{INVALID}{shown(word)} has a character that is not ASCII")


def _interval(text: bytes) -> int:
    amounts = _AMOUNT.findall(text.lower())
    if not _AMOUNT.sub(b"", text.lower()) and all(unit in _UNIT_MS for _, unit in amounts):
        total = sum([Decimal(number.decode()) * _UNIT_MS[unit] for number, unit in amounts])
        if total > 0 and total == int(total):
            return int(total)
    raise CommandError(
        f"{INVALID}bad interval {shown(text)}: it takes whole milliseconds above 0, in the units "
        "ms, s, m, h and d, such as 1h30m"
    )
