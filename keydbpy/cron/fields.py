"""One field of a cron expression: the values that it names, and what it may not say."""

import re
from typing import Final, NamedTuple

from keydbpy.log import shown
from keydbpy.protocol.replies import CommandError

INVALID: Final = "ERR invalid cron expression: "
_TERM: Final = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?")
# Jenkins's and OpenBSD's ways to spread jobs out.
_SPREAD: Final = re.compile(r"H(?:[(/].*)?|.*~.*")
_VALUES_SHOWN: Final = 6


class Field(NamedTuple):
    name: str
    low: int
    high: int
    # The values after which it starts again, if that is always as many, and what they make up.
    cycle: int
    within: str
    names: tuple[str, ...] = ()
    # What it takes besides numbers, for errors.
    also: str = ""


SECOND: Final = Field("second", 0, 59, 60, "minute")
MINUTE: Final = Field("minute", 0, 59, 60, "hour")
HOUR: Final = Field("hour", 0, 23, 24, "day")
MONTH_DAY: Final = Field("day-of-month", 1, 31, 0, "month", also=", L, L-3, LW or 15W")
MONTH: Final = Field(
    "month", 1, 12, 12, "year",
    ("JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY", "AUGUST", "SEPTEMBER",
     "OCTOBER", "NOVEMBER", "DECEMBER"),
    " or JAN-DEC",
)  # fmt: skip
# Both 0 and 7 are Sunday.
WEEKDAY: Final = Field(
    "day-of-week", 0, 7, 7, "week",
    ("SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"),
    ", SUN-SAT, FRIL or MON#2",
)  # fmt: skip
# Where Quartz's marks show that 1 may be meant as Sunday.
NAMED_WEEKDAY: Final = WEEKDAY._replace(high=6)
YEAR: Final = Field("year", 1970, 9998, 1, "")


def values_of(field: Field, term: str) -> list[int]:
    """Of `*`, a value or a range, with or without a step. Raises `CommandError`."""
    span, step = _span_and_step(field, term)
    return span[::step]


def value_of(field: Field, word: str, term: str) -> int:
    """A number, or a name with at least its first three letters. `term` is for the error."""
    if word.isdigit() and field is NAMED_WEEKDAY:
        raise CommandError(
            f"{INVALID}{shown(term.encode())} could be either of two days, as Quartz counts from "
            "1 for Sunday and cron from 0: with ? or a year, write SUN-SAT"
        )
    if word.isdigit() and field.low <= int(word) <= field.high:
        return int(word)
    for value, name in enumerate(field.names, field.low):
        if len(word) >= 3 and name.startswith(word):
            return value
    raise bad_term(field, term)


def bad_term(field: Field, term: str) -> CommandError:
    numbers = f"{field.low}-{field.high}{field.also}"
    allowed = numbers.partition(", ")[2] if field is NAMED_WEEKDAY else numbers
    hint = "; JITTER spreads jobs out" if _SPREAD.fullmatch(term) else ""
    return CommandError(
        f"{INVALID}bad {field.name} {shown(term.encode())}: it takes {allowed}, "
        f"and *, lists (a,b), ranges (a-b) and steps (*/n, from 1){hint}"
    )


def step_warning(field: Field, term: str) -> str:
    """For a valid term whose step is not the interval that it looks like. Otherwise empty."""
    span, step = _span_and_step(field, term)
    if step == 1 or field is YEAR:
        return ""
    open_ended = "-" not in term or len(span) > field.high - field.low
    misleads = field.cycle % step or not field.cycle if open_ended else step >= len(span)
    if not misleads:
        return ""
    values = [str(value) for value in span[::step]]
    if len(values) > _VALUES_SHOWN:
        values[_VALUES_SHOWN - 3 : -1] = ["..."]
    unit = "day" if field.name.startswith("day") else field.name
    return (
        f"{term} is not every {step} {unit}s: a step starts again each {field.within}, so it "
        f"means {field.name} {', '.join(values)} of each {field.within}. "
        "For a fixed interval, use EVERY"
    )


def _span_and_step(field: Field, term: str) -> tuple[list[int], int]:
    parts = _TERM.fullmatch(term)
    if parts is None or (step := int(parts["step"] or 1)) == 0:
        raise bad_term(field, term)
    first = value_of(field, parts["first"], term) if parts["first"] else field.low
    if parts["last"]:
        last = value_of(field, parts["last"], term)
    else:
        last = first if parts["first"] and not parts["step"] else field.high
    if first <= last:
        return list(range(first, last + 1)), step
    if field is YEAR:
        raise bad_term(field, term)
    # It wraps round, as 22-2 does.
    top = field.low + field.cycle - 1 if field.cycle else field.high
    return [*range(first, top + 1), *range(field.low, last + 1)], step
