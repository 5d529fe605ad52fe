"""A cron expression as a set of wall-clock times, which are seconds since 1970 with no zone.

cronsim reads the fields and matches days. Its iterator is not used: it treats changes of the
clocks differently for six fields than for five, and cannot count without visiting each time.
"""

from bisect import bisect_left
from datetime import date, datetime
from typing import Final

from cronsim import CronSim, CronSimError

from keydbpy.protocol.replies import CommandError

DAY: Final = 86_400
MAX_EXPRESSION: Final = 512
# No time is looked for from the year 9999 on.
END: Final = 253_370_764_800

_EPOCH: Final = date(1970, 1, 1).toordinal()
# The rarest day that does come, such as a fifth Monday of February, comes within 40 years.
_YEARS_AHEAD: Final = 41
MACROS: Final = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_INVALID: Final = "ERR invalid cron expression: "
NEVER_COMES: Final = _INVALID + "that day never comes"


class Expression:
    def __init__(self, text: bytes) -> None:
        """Raises `CommandError`."""
        fields = _fields(text)
        self._parsed: Final = _parse(fields)
        self._hours: Final = sorted(self._parsed.hours)
        self._minutes: Final = sorted(self._parsed.minutes)
        self._seconds: Final = sorted(self._parsed.seconds)
        self._per_day: Final = len(self._hours) * len(self._minutes) * len(self._seconds)
        self.has_wildcard_hour: Final = fields[2].startswith("*") or len(self._hours) == 24

    def first_from(self, wall: int) -> int:
        """The first time at or after `wall`, or END."""
        day, second = divmod(wall, DAY)
        rank = self._times_before(second)
        last_day = min(day + _YEARS_AHEAD * 366, END // DAY)
        while day < last_day:
            today = date.fromordinal(_EPOCH + day)
            if today.month not in self._parsed.months:
                day += max(29 - today.day, 1)
            elif rank < self._per_day and self._parsed.match_day(today):
                return day * DAY + self._time_of_day(rank)
            else:
                day += 1
            rank = 0
        return END

    def count(self, after: int, through: int) -> int:
        total = 0
        for day in range((after + 1) // DAY, through // DAY + 1):
            today = date.fromordinal(_EPOCH + day)
            if today.month in self._parsed.months and self._parsed.match_day(today):
                total += self._times_before(min(through + 1 - day * DAY, DAY))
                total -= self._times_before(max(after + 1 - day * DAY, 0))
        return total

    def _times_before(self, second_of_day: int) -> int:
        hour, minute, second = second_of_day // 3600, second_of_day // 60 % 60, second_of_day % 60
        rank = bisect_left(self._hours, hour) * len(self._minutes) * len(self._seconds)
        if hour in self._parsed.hours:
            rank += bisect_left(self._minutes, minute) * len(self._seconds)
            if minute in self._parsed.minutes:
                rank += bisect_left(self._seconds, second)
        return rank

    def _time_of_day(self, rank: int) -> int:
        rest, second = divmod(rank, len(self._seconds))
        hour, minute = divmod(rest, len(self._minutes))
        return self._hours[hour] * 3600 + self._minutes[minute] * 60 + self._seconds[second]


def _fields(text: bytes) -> list[str]:
    """Always six, seconds first."""
    if len(text) > MAX_EXPRESSION:
        raise CommandError(f"{_INVALID}it is longer than {MAX_EXPRESSION} bytes")
    if not text.isascii():
        raise CommandError(f"{_INVALID}it has a character that is not ASCII")
    expression = text.decode().strip()
    if expression.startswith("@"):
        if expression.lower() not in MACROS:
            raise CommandError(f"{_INVALID}the names are {', '.join(MACROS)}")
        expression = MACROS[expression.lower()]
    fields = expression.split()
    if len(fields) not in (5, 6):
        raise CommandError(f"{_INVALID}it needs five fields, or six with seconds first")
    return fields if len(fields) == 6 else ["0"] + fields


def _parse(fields: list[str]) -> CronSim:
    try:
        return _read(fields)
    except CronSimError as error:
        reason = str(error).lower()
    if _is_valid_without(fields, 3) and _is_valid_without(fields, 4):
        raise CommandError(NEVER_COMES)
    raise CommandError(_INVALID + reason)


def _is_valid_without(fields: list[str], position: int) -> bool:
    try:
        _read(fields[:position] + ["*"] + fields[position + 1 :])
    except CronSimError:
        return False
    return True


def _read(fields: list[str]) -> CronSim:
    return CronSim(" ".join(fields), datetime.min)
