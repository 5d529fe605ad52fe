"""The slots of a cron expression in a time zone, as Unix ms.

With a wildcard hour, every instant at which the clocks match is a slot. Otherwise a matching
time gives one slot, when the clocks first reach it or jump over it.
"""

from functools import lru_cache
from typing import Final

from keydbpy.cron.expression import DAY, END, NEVER_COMES, Expression
from keydbpy.cron.zones import zone_named
from keydbpy.datatypes.job_plan import NEVER
from keydbpy.protocol.replies import CommandError


class Calendar:
    """Usable from any thread."""

    def __init__(self, expression: bytes, zone: bytes) -> None:
        self._expression: Final = Expression(expression)
        self.zone: Final = zone_named(zone)
        self.warning: Final = self._expression.warning
        if self._expression.first_from(0) == END:
            raise CommandError(NEVER_COMES)
        # Jobs that share a calendar ask the same question one after another.
        self._last_answer = [NEVER, NEVER]

    def after(self, time: int) -> int:
        """The first slot later than `time`, or NEVER."""
        instant = time // 1000
        last = self._last_answer
        if last[0] <= instant and time < last[1]:
            return last[1]
        if instant >= END:
            return NEVER
        if self._expression.has_wildcard_hour:
            found = self._next_match(instant + 1)
        else:
            wall = self._expression.first_from(self.zone.furthest_wall(instant) + 1)
            found = END if wall == END else self.zone.first_reaching(wall)
        slot = NEVER if found >= END else found * 1000
        self._last_answer = [instant, slot]
        return slot

    def count(self, after: int, through: int) -> int:
        """It costs by the months between the two, not by the slots."""
        total = 0
        first, last = after // 1000 + 1, min(through // 1000, END - 1)
        if first > last:
            return 0
        for end in [*self.zone.changes(first, last), last + 1]:
            total += self._count_at_one_offset(first, end - 1)
            first = end
        return total

    def nth_latest(self, after: int, through: int, number: int) -> int:
        """Of the slots between the two, of which there are at least `number`. 1 is the last."""
        low, high = after // 1000, min(through // 1000, END)
        # They are most likely near the end, however far back the start is.
        reach = 60
        while high - reach > low and self.count((high - reach) * 1000, high * 1000) < number:
            reach *= 8
        low = max(low, high - reach)
        while high - low > 1:
            middle = (low + high) // 2
            later = self.count(middle * 1000, high * 1000)
            if later >= number:
                low = middle
            else:
                number -= later
                high = middle
        return high * 1000

    def _next_match(self, instant: int) -> int:
        while instant < END:
            offset = self.zone.offset(instant)
            wall = self._expression.first_from(instant + offset)
            if wall == END:
                break
            match = wall - offset
            checked = min(match, instant + DAY)
            change = self.zone.change(instant, checked)
            if change > match:
                return match
            instant = change if change <= checked else max(change, match - 2 * DAY)
        return END

    def _count_at_one_offset(self, first: int, last: int) -> int:
        zone, count = self.zone, self._expression.count
        if self._expression.has_wildcard_hour:
            offset = zone.offset(first)
            return count(first - 1 + offset, last + offset)
        reached = zone.furthest_wall(first)
        jumped_over = count(zone.furthest_wall(first - 1), reached)
        return min(jumped_over, 1) + count(reached, zone.furthest_wall(last))


@lru_cache(maxsize=1024)
def calendar_of(expression: bytes, zone: bytes) -> Calendar:
    """Raises `CommandError`."""
    return Calendar(expression, zone)
