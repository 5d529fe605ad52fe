"""A cron expression as a set of wall-clock times, which are seconds since 1970 with no zone."""

from bisect import bisect_left
from calendar import monthrange
from collections.abc import Iterator
from datetime import date
from typing import Final

from keydbpy.cron import fields
from keydbpy.cron.days import Days
from keydbpy.cron.dialects import layout_of
from keydbpy.cron.fields import Field, step_warning, values_of

DAY: Final = 86_400
# No time is looked for from the year 9999 on.
END: Final = 253_370_764_800
NEVER_COMES: Final = fields.INVALID + "that day never comes"

_EPOCH: Final = date(1970, 1, 1).toordinal()
# The rarest day that does come, such as a fifth Monday of February, comes within 40 years.
_YEARS_AHEAD: Final = 41


class Expression:
    def __init__(self, text: bytes) -> None:
        """Raises `CommandError`."""
        layout = layout_of(text)
        weekday = fields.NAMED_WEEKDAY if layout.is_quartz else fields.WEEKDAY
        self._seconds: Final = _values(fields.SECOND, layout.second)
        self._minutes: Final = _values(fields.MINUTE, layout.minute)
        self._hours: Final = _values(fields.HOUR, layout.hour)
        self._months: Final = _values(fields.MONTH, layout.month)
        self._days: Final = Days(layout.of_month, layout.of_week, weekday)
        self._years: Final = _years(layout.year)
        self._per_day: Final = len(self._hours) * len(self._minutes) * len(self._seconds)
        self.has_wildcard_hour: Final = layout.hour.startswith("*") or len(self._hours) == 24
        kinds = fields.SECOND, fields.MINUTE, fields.HOUR, fields.MONTH_DAY, fields.MONTH, weekday
        warnings = [
            step_warning(field, term)
            for field, terms in zip(kinds, layout[:6], strict=True)
            for term in terms.split(",")
            if "/" in term and not term.startswith("L")
        ]
        # What it really does, if that is not what it seems to say.
        self.warning: Final = next(filter(None, warnings), "")

    def first_from(self, wall: int) -> int:
        """The first time at or after `wall`, or END."""
        today, second = divmod(wall, DAY)
        rank = self._times_before(second)
        earliest = today if rank < self._per_day else today + 1
        horizon = END // DAY if self._years else today + _YEARS_AHEAD * 366
        for first, bits in self._months_between(earliest, horizon):
            if bits:
                day = first + (bits & -bits).bit_length() - 1
                return day * DAY + self._time_of_day(rank if day == today else 0)
        return END

    def count(self, after: int, through: int) -> int:
        """It costs by the months between the two."""
        first, last = (after + 1) // DAY, through // DAY
        total = self._days_between(first, last) * self._per_day
        if total:
            early = self._times_before(after + 1 - first * DAY)
            late = self._per_day - self._times_before(through + 1 - last * DAY)
            total -= self._days_between(first, first) * early
            total -= self._days_between(last, last) * late
        return total

    def _days_between(self, first: int, last: int) -> int:
        return sum([bits.bit_count() for _, bits in self._months_between(first, last)])

    def _months_between(self, first: int, last: int) -> Iterator[tuple[int, int]]:
        """For each month that matches: a day, and a bit for each matching day from that one on."""
        last = min(last, END // DAY - 1)
        if first > last:
            return
        since, until = date.fromordinal(_EPOCH + first), date.fromordinal(_EPOCH + last)
        for year in range(since.year, until.year + 1):
            if self._years and not self._years >> year - fields.YEAR.low + 1 & 1:
                continue
            skipped = bisect_left(self._months, since.month) if year == since.year else 0
            for month in self._months[skipped:]:
                start = date(year, month, 1).toordinal() - _EPOCH
                if start > last:
                    return
                since_monday, length = monthrange(year, month)
                bits = self._days.of_month((since_monday + 1) % 7, length)
                if last - start < length:
                    bits &= (2 << last - start) - 1
                yield (start, bits) if start >= first else (first, bits >> first - start)

    def _times_before(self, second_of_day: int) -> int:
        hour, minute, second = second_of_day // 3600, second_of_day // 60 % 60, second_of_day % 60
        rank = bisect_left(self._hours, hour) * len(self._minutes) * len(self._seconds)
        if hour in self._hours:
            rank += bisect_left(self._minutes, minute) * len(self._seconds)
            if minute in self._minutes:
                rank += bisect_left(self._seconds, second)
        return rank

    def _time_of_day(self, rank: int) -> int:
        rest, second = divmod(rank, len(self._seconds))
        hour, minute = divmod(rest, len(self._minutes))
        return self._hours[hour] * 3600 + self._minutes[minute] * 60 + self._seconds[second]


def _values(field: Field, terms: str) -> list[int]:
    return sorted({value for term in terms.split(",") for value in values_of(field, term)})


def _years(terms: str) -> int:
    """0 for every year. Otherwise a bit for each from 1969, which some zones show at time 0."""
    if terms == "*":
        return 0
    return sum([2 << year - fields.YEAR.low for year in _values(fields.YEAR, terms)])
