"""Which days of a month the two day fields of a cron expression pick."""

import re
from typing import Final

from keydbpy.cron.fields import MONTH_DAY, Field, value_of, values_of

_SATURDAY: Final = 6
_SUNDAY: Final = 0
_LAST: Final = -1
# A step after L changes nothing, and stored jobs may have one.
_FROM_THE_END: Final = re.compile(r"L(?:-(?P<back>[12]?\d|30))?(?P<near>W)?(?:/0*[1-9]\d*)?")
_NEAREST: Final = re.compile(r"(?P<day>\d+)W")
_NTH: Final = re.compile(r"(?P<weekday>\w+?)(?:L|#L|#0*(?P<nth>[1-5]))")


class Days:
    """Usable from any thread."""

    def __init__(self, of_month: str, of_week: str, weekday_field: Field) -> None:
        """Raises `CommandError`."""
        # As in Vixie cron, a day need match only one field if both restrict it.
        self._needs_both: Final = of_month.startswith("*") or of_week.startswith("*")
        # A date, from the end if it is negative, and whether it moves off a weekend.
        self._dates: Final = {pair for term in of_month.split(",") for pair in _dates_of(term)}
        # A weekday, and which of the month's: 0 for each, 1 to 5, or _LAST.
        self._weekdays: Final = {
            (weekday % 7, nth)
            for term in of_week.split(",")
            for weekday, nth in _weekdays_of(weekday_field, term)
        }
        # There are 28 kinds of month.
        self._known: Final[dict[tuple[int, int], int]] = {}

    def of_month(self, first_weekday: int, length: int) -> int:
        """A bit for each day that is picked, lowest first. Sunday is 0."""
        bits = self._known.get((first_weekday, length))
        if bits is None:
            dates = self._by_date(first_weekday, length)
            weekdays = self._by_weekday(first_weekday, length)
            days = dates & weekdays if self._needs_both else dates | weekdays
            bits = self._known[first_weekday, length] = sum([1 << day - 1 for day in days])
        return bits

    def _by_date(self, first_weekday: int, length: int) -> set[int]:
        days = set()
        for date, off_weekend in self._dates:
            day = date if date > 0 else length + 1 + date
            if not 1 <= day <= length:
                continue
            weekday = (first_weekday + day - 1) % 7
            # The nearest working day, but never one of another month.
            if off_weekend and weekday == _SATURDAY:
                day += 2 if day == 1 else -1
            elif off_weekend and weekday == _SUNDAY:
                day += -2 if day == length else 1
            days.add(day)
        return days

    def _by_weekday(self, first_weekday: int, length: int) -> set[int]:
        days: set[int] = set()
        for weekday, nth in self._weekdays:
            each = range(1 + (weekday - first_weekday) % 7, length + 1, 7)
            days.update(each[-1:] if nth == _LAST else each[nth - 1 : nth] if nth else each)
        return days


def _dates_of(term: str) -> list[tuple[int, bool]]:
    if parts := _FROM_THE_END.fullmatch(term):
        return [(-1 - int(parts["back"] or 0), bool(parts["near"]))]
    if parts := _NEAREST.fullmatch(term):
        return [(value_of(MONTH_DAY, parts["day"], term), True)]
    return [(date, False) for date in values_of(MONTH_DAY, term)]


def _weekdays_of(field: Field, term: str) -> list[tuple[int, int]]:
    if term == "L":
        return [(_SATURDAY, 0)]
    if parts := _NTH.fullmatch(term):
        return [(value_of(field, parts["weekday"], term), int(parts["nth"] or _LAST))]
    return [(weekday, 0) for weekday in values_of(field, term)]
