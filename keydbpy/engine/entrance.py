"""Gets a unit all that it needs before it starts, so that it never has to wait halfway."""

from collections.abc import Callable
from typing import Final

from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.call import Call
from keydbpy.engine.gates import PARKED, POSTPONED, NotYet
from keydbpy.engine.transits import Transits
from shards import locks

_SCRIPT_LOCK: Final = locks.SCRIPT_LOCK


class Entrance:
    """For one thread. After a `NotYet` the caller releases the unit."""

    def __init__(self, call: Call, transits: Transits) -> None:
        self._call: Final = call
        self._unit: Final = call.unit
        self._holder: Final = call.unit.holder
        self._status: Final = call.status
        self._blocking: Final = call.blocking
        self._transits: Final = transits

    def enter(self, needs: int) -> NotYet | None:
        if not self._unit.take(needs):
            return PARKED
        self._unit.begin()
        return None

    def must_check_keys(self) -> bool:
        """Whether the unit's keys could tie it to other work. As a rule they cannot."""
        return (
            self._blocking.spread & self._holder.held != 0
            or self._transits.count > 0
            or self._is_later_than_a_script()
        )

    def check_keys(self, keys: list[bytes]) -> NotYet | None:
        """After `enter`: also take what the keys turn out to need."""
        replaying = self._call.client.replaying
        while True:
            if self._transits.count and not replaying and self._transits.has_any(keys):
                return POSTPONED
            needs = self._holder.held | self._blocking.needs_of(keys)
            if self._is_later_than_a_script() and not replaying and self._any_expired_since(keys):
                needs |= _SCRIPT_LOCK
            if needs == self._holder.held:
                return None
            if self.enter(needs) is PARKED:
                return PARKED

    def needs_slow_lock(self) -> bool:
        """After `PARKED`: whether the wait would be for a long script."""
        return self._holder.needed & self._holder.locks.slow != 0

    def needs_overdue_lock(self) -> bool:
        """After `PARKED`: whether the wait would be for a script that has run for too long."""
        return self._holder.needed & self._holder.locks.overdue != 0

    def has_all(self, needs: int) -> bool:
        """Whether `extend` would have nothing to do. It takes what it can have without waiting."""
        if self._transits.count:
            return False
        holder = self._holder
        return holder.try_take(needs) if holder.held & _SCRIPT_LOCK else not needs & ~holder.held

    def can_reach(self, needs: int, keys: list[bytes]) -> bool:
        """For a unit that is under way: whether it can have these too without waiting."""
        return self._holder.try_take(needs) and not self._transits.has_any(keys)

    def extend(self, needs: int, keys: list[bytes], pause: Callable[[], bool]) -> bool:
        """For a unit that is under way, which gets no further lock unless it has the script lock.

        `pause` waits for a moment, and returns whether to go on waiting.
        """
        holder = self._holder
        if needs & holder.locks.existing & ~holder.held:
            if not holder.held & _SCRIPT_LOCK:
                raise RuntimeError("a unit without the script lock has come to need more locks")
            try:
                while not holder.try_take(needs):
                    holder.ticket = holder.queue()
                    if not pause():
                        return False
            finally:
                holder.end_wait()
        return not self._transits.count or self._transits.outwait(self._call, keys, pause)

    def _is_later_than_a_script(self) -> bool:
        since = self._status.script_time
        return 0 < since < self._unit.now and not self._holder.held & _SCRIPT_LOCK

    def _any_expired_since(self, keys: list[bytes]) -> bool:
        """Such a key is still alive for the script, so this unit must come after it."""
        since, now = self._status.script_time, self._unit.now
        for key in keys:
            for table in self._call.stripe(self._call.route(key)).tables:
                if table.size and (
                    since <= table.deadline(key) < now
                    or NO_DEADLINE < table.member_deadline(key) <= now
                ):
                    return True
        return False
