"""Schedules without the local dates that EXCEPT names."""

import re
from bisect import bisect_left, bisect_right
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Final, Protocol

from keydbpy.cron.expression import DAY, END
from keydbpy.cron.zones import UTC, zone_named
from keydbpy.datatypes.job_plan import MAX_DATES
from keydbpy.log import shown
from keydbpy.protocol.replies import CommandError

_DATE: Final = re.compile(rb"\d{4}-\d\d-\d\d")
_EPOCH: Final = datetime(1970, 1, 1)


class Slots(Protocol):
    def after(self, time: int) -> int: ...

    def count(self, after: int, through: int) -> int: ...


class Grid:
    """The times that are a whole number of intervals from `anchor`."""

    def __init__(self, anchor: int, interval: int) -> None:
        self._anchor: Final = anchor
        self._interval: Final = interval

    def after(self, time: int) -> int:
        return time + 1 + (self._anchor - time - 1) % self._interval

    def count(self, after: int, through: int) -> int:
        passed = (through - self._anchor) // self._interval
        return max(passed - (after - self._anchor) // self._interval, 0)


class Excepting:
    """Raises `CommandError` for a date or a zone that is unknown here."""

    def __init__(self, slots: Slots, dates: tuple[bytes, ...], zone: bytes) -> None:
        self._slots: Final = slots
        self._starts, self._ends = _spans(dates, zone or UTC)

    def after(self, time: int) -> int:
        slot = self._slots.after(time)
        while (day := bisect_right(self._starts, slot) - 1) >= 0 and slot < self._ends[day]:
            slot = self._slots.after(self._ends[day] - 1)
        return slot

    def count(self, after: int, through: int) -> int:
        total = self._slots.count(after, through)
        for day in range(bisect_right(self._ends, after), bisect_right(self._starts, through)):
            start, end = max(self._starts[day] - 1, after), min(self._ends[day] - 1, through)
            total -= self._slots.count(start, end)
        return total


def nth_latest(slots: Slots, after: int, through: int, number: int) -> int:
    """Of the slots between the two, of which there are at least `number`. 1 is the last."""
    times = range(through, after, -1)
    return through - bisect_left(times, number, key=lambda time: slots.count(time - 1, through))


def read_dates(text: bytes) -> tuple[bytes, ...]:
    """Sorted, and without repeats. Raises `CommandError`."""
    dates = {word.strip() for word in text.split(b",", MAX_DATES)}
    if text.count(b",") >= MAX_DATES:
        raise CommandError(f"ERR EXCEPT takes {MAX_DATES} dates at most")
    for word in sorted(dates):
        _midnight(word)
    return tuple(sorted(dates))


def local_date_and_time(time: int, zone: bytes) -> tuple[bytes, bytes]:
    instant = min(time // 1000, END - DAY)
    wall = _EPOCH + timedelta(seconds=instant + zone_named(zone or UTC).offset(instant))
    return wall.date().isoformat().encode(), wall.time().isoformat().encode()


@lru_cache(maxsize=256)
def _spans(dates: tuple[bytes, ...], zone: bytes) -> tuple[list[int], list[int]]:
    """When each day starts and when the next does, as Unix ms."""
    reaching = zone_named(zone).first_reaching
    midnights = sorted({_midnight(word) for word in dates})
    starts = [reaching(midnight) * 1000 for midnight in midnights]
    return starts, [reaching(midnight + DAY) * 1000 for midnight in midnights]


def _midnight(word: bytes) -> int:
    """As seconds on a wall clock."""
    try:
        days = (date.fromisoformat(word.decode()) - _EPOCH.date()).days
    except ValueError:
        days = -1
    if not (_DATE.fullmatch(word) and 0 <= days < END // DAY - 2):
        raise CommandError(f"ERR EXCEPT takes dates such as 2027-12-25, and {shown(word)} is none")
    return days * DAY
