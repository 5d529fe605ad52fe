"""Durations and moments, as people write and read them. Both are held in milliseconds."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from keydbpy.cron.zones import zone_named
from keydbpy.protocol.replies import CommandError

_UNITS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_PART = re.compile(r"([0-9]{1,16}) ?(ms|[dhms]) ?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# As Unix ms this is in 1973, and as Unix seconds in the year 5138.
_LOOKS_LIKE_SECONDS = 10**11
# A day short of what `datetime` holds, which leaves room for any time zone.
_LAST_DATE = (datetime(9999, 12, 30, tzinfo=UTC) - _EPOCH) // _MILLISECOND


def parse_duration(value: object) -> int:
    """A bare number could be seconds or milliseconds, so only 0 goes without a unit."""
    text = str(value).strip().lower()
    if text != "0" and not re.fullmatch(f"(?:{_PART.pattern})+", text):
        raise ValueError(f"'{value}' is not a duration such as 500ms, 30s, 5m, 1h30m or 7d")
    return sum(int(count) * _UNITS[unit] for count, unit in _PART.findall(text))


def parse_zone(name: str) -> ZoneInfo:
    """By the server's list of names, in any letter case."""
    try:
        return ZoneInfo(zone_named(name.encode(errors="replace")).name.decode())
    except CommandError as error:
        raise ValueError(str(error).removeprefix("ERR ")) from None


def zone_or_utc(name: bytes | None) -> ZoneInfo:
    """Given a job's `tz`, which only a calendar has."""
    return parse_zone((name or b"UTC").decode(errors="backslashreplace"))


def parse_moment(value: object, zone: tzinfo | None = None) -> int:
    """A time without an offset is in `zone`, and needs one."""
    text = str(value).strip()
    if re.fullmatch(r"[0-9]{1,16}", text):
        if 0 < int(text) < _LOOKS_LIKE_SECONDS:
            raise ValueError(f"{text} is too small for Unix time in milliseconds")
        return int(text)
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(f"'{text}' is not a time such as 2027-03-01T09:00:00Z") from None
    if moment.tzinfo is None:
        if zone is None:
            raise ValueError(f"'{text}' needs Z, an offset such as +01:00, or a zone in tz")
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(f"the clocks of {zone} skip or repeat '{text}'; give an offset")
    return (moment - _EPOCH) // _MILLISECOND


def parse_bound(value: str, zone: tzinfo | None, is_end: bool) -> int:
    """One end of a range. A date alone stands for all of that day."""
    if zone is None or not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        return parse_moment(value, zone)
    try:
        midnight = datetime.fromisoformat(value).replace(tzinfo=zone) + timedelta(days=is_end)
    except (ValueError, OverflowError):
        raise ValueError(f"'{value}' is not a date such as 2027-03-01") from None
    return (midnight - _EPOCH) // _MILLISECOND - is_end


def parse_past_end(value: str, zone: tzinfo | None, now: int) -> int:
    """The end of a range in the past. Today's date stands for as much of the day as has passed."""
    last = parse_bound(value, zone, is_end=True)
    return now if parse_bound(value, zone, is_end=False) <= now < last else last


def spell_duration(ms: int, parts: int = len(_UNITS)) -> str:
    """Exact, unless it is cut to its largest `parts`."""
    words: list[str] = []
    for unit, size in _UNITS.items():
        count, ms = divmod(ms, size)
        if count or words:
            words.append(f"{count}{unit}" if count else "")
    return "".join(words[:parts]) or "0s"


def as_datetime(ms: int) -> datetime | int:
    """A time beyond the calendar stays a number."""
    return _EPOCH + ms * _MILLISECOND if ms <= _LAST_DATE else ms


def spell_moment(ms: int, zone: tzinfo | None) -> str:
    """Without a zone, in this machine's."""
    moment = as_datetime(ms)
    if isinstance(moment, int):
        return f"Unix ms {ms}"
    return moment.astimezone(zone).strftime("%Y-%m-%d %H:%M:%S %Z")


def spell_weekday(ms: int, zone: tzinfo) -> str:
    moment = as_datetime(ms)
    return "" if isinstance(moment, int) else moment.astimezone(zone).strftime("%a")


def spell_roughly(ms: int) -> str:
    """From a second on, without the milliseconds. Less than nothing is nothing."""
    return spell_duration(max(ms if ms < 1000 else ms - ms % 1000, 0), parts=2)


def spell_distance(ms: int, now: int) -> str:
    words = spell_roughly(abs(ms - now))
    return f"in {words}" if ms > now else f"{words} ago"


def spell_microseconds(microseconds: int) -> str:
    if microseconds < 1000:
        return f"{microseconds}us"
    if microseconds < 1_000_000:
        return f"{microseconds / 1000:.1f}".removesuffix(".0") + "ms"
    if microseconds >= 100_000_000:
        return spell_duration(microseconds // 1000, parts=2)
    return f"{microseconds / 1_000_000:.1f}".removesuffix(".0") + "s"
