"""Time zones, from the tzdata package so that every node of one version agrees."""

from calendar import isleap
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import Final
from zoneinfo import ZoneInfo

from keydbpy.log import shown
from keydbpy.protocol.replies import CommandError

UTC: Final = b"UTC"
_EPOCH: Final = datetime(1970, 1, 1)
_SECOND: Final = timedelta(seconds=1)
_DAY: Final = 86_400
# Since 1970 no zone has changed its clocks twice in this time.
_SHORTEST_SEASON: Final = 5 * _DAY
# From this year on every zone follows a rule, so years with one calendar have the same changes.
_ONLY_RULES: Final = 2100


class Zone:
    """Instants are Unix seconds. It is taken that clocks change once in a day at most."""

    def __init__(self, name: str) -> None:
        self.name: Final = name.encode()
        with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
            self._rules: Final = ZoneInfo.from_file(file)
        # By year or kind of year, as seconds from its start. Threads may race to the same answer.
        self._changes: Final[dict[object, list[int]]] = {}

    def offset(self, instant: int) -> int:
        return (datetime.fromtimestamp(instant, self._rules).utcoffset() or timedelta()) // _SECOND

    def change(self, after: int, through: int) -> int:
        """The first instant with another offset than `after` has, or `through + 1`."""
        offset = self.offset(after)
        if self.offset(through) == offset:
            return through + 1
        while through - after > 1:
            middle = (after + through) // 2
            if self.offset(middle) == offset:
                after = middle
            else:
                through = middle
        return through

    def changes(self, after: int, through: int) -> Iterator[int]:
        """Each instant between the two at which the offset changes."""
        for year in range((_EPOCH + after * _SECOND).year, (_EPOCH + through * _SECOND).year + 1):
            new_year = datetime(year, 1, 1)
            start = (new_year - _EPOCH) // _SECOND
            kind = year if year < _ONLY_RULES else (new_year.weekday(), isleap(year))
            if kind not in self._changes:
                end = start + (365 + isleap(year)) * _DAY
                self._changes[kind] = [found - start for found in self._search(start - 1, end - 1)]
            yield from [start + at for at in self._changes[kind] if after < start + at <= through]

    def furthest_wall(self, instant: int) -> int:
        """The latest time that the clocks have shown so far: they may have gone back since."""
        if datetime.fromtimestamp(instant, self._rules).fold:
            instant = self.change(instant - _DAY, instant) - 1
        return instant + self.offset(instant)

    def first_reaching(self, wall: int) -> int:
        """The first instant at which the clocks show `wall` or later."""
        before = (self._rules.utcoffset(_EPOCH + wall * _SECOND) or timedelta()) // _SECOND
        instant = wall - before
        gap = self.offset(instant) - before
        return self.change(instant - gap, instant) if gap else instant

    def _search(self, after: int, through: int) -> Iterator[int]:
        for first in range(after, through, _SHORTEST_SEASON):
            last = min(first + _SHORTEST_SEASON, through)
            if (found := self.change(first, last)) <= last:
                yield found


def zone_named(name: bytes) -> Zone:
    """In any letter case. Raises `CommandError`."""
    known = _names().get(name.lower())
    if known is None:
        raise CommandError(f"ERR unknown time zone {shown(name)}: use a name such as Europe/London")
    return _load(known)


@cache
def _names() -> dict[bytes, str]:
    names = files("tzdata").joinpath("zones").read_text("ascii").split()
    return {name.lower().encode(): name for name in names}


@cache
def _load(name: str) -> Zone:
    return Zone(name)
