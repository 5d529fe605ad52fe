"""What is stored under a hash slot: keys, and dead letters, which move as if they were keys.

There is no index. A table counts its keys by slot, and a slot's keys are found by reading on
through its stripe, which has 511 other slots.
"""

from typing import Final, NamedTuple

from keydbpy.cluster.view import slots_in
from keydbpy.cron.definition import forget_letter
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.keyspace.dead_letters import DeadLetters
from keydbpy.keyspace.entries import POSITIONS
from keydbpy.keyspace.table import Table
from keydbpy.log import log
from shards.routing import SLOTS, STRIPES, key_slot

_MOST_REMEMBERED: Final = 4096
_DELETED_AT_ONCE: Final = 1024


class _Search(NamedTuple):
    slot: int
    found: list[bytes]
    position: int


def table_of(call: Call, slot: int) -> Table:
    return call.stripe(slot % STRIPES).tables[0]


class Contents:
    """Each method needs the stripes of the slots that it is asked about."""

    def __init__(self, letters: DeadLetters) -> None:
        self._letters: Final = letters
        # Each stripe's latest, so that moving a slot batch by batch reads the stripe only once.
        self._searches: Final = [_Search(-1, [], 0)] * STRIPES

    def count(self, call: Call, slot: int) -> int:
        table = table_of(call, slot)
        return table.count_in_slot(slot) + len(self._keyless_letters(table, slot))

    def has_jobs(self, call: Call, slot: int) -> bool:
        return bool(table_of(call, slot).jobs_in_slot(slot) or self._letters.names_in_slot(slot))

    def names(self, call: Call, slot: int, most: int) -> list[bytes]:
        table = table_of(call, slot)
        keys = self._keys(table, slot, min(most, table.count_in_slot(slot)))
        return keys if len(keys) == most else (keys + self._keyless_letters(table, slot))[:most]

    def occupied(self, call: Call) -> int:
        """The set of slots that have anything."""
        slots = sum([1 << slot for slot in self._letters.slots()])
        for table in call.keyspace.tables_of(0):
            for slot in range(table.stripe, SLOTS, STRIPES) if table.size else ():
                if table.count_in_slot(slot):
                    slots |= 1 << slot
        return slots

    def delete(self, call: Call, slots: int) -> None:
        """Of a set of slots, which another node has taken."""
        lost = {slot for slot in slots_in(slots) if self.count(call, slot)}
        if not lost:
            return
        log.warning(
            "Deleting %d key(s), %d of them jobs, from %d slot(s) that another node has taken",
            sum([self.count(call, slot) for slot in lost]),
            sum([table_of(call, slot).jobs_in_slot(slot) for slot in lost]),
            len(lost),
        )
        for stripe in {slot % STRIPES for slot in lost}:
            _delete_from(call, table_of(call, stripe), lost)
        for name in [name for slot in lost for name in self._letters.names_in_slot(slot)]:
            forget_letter(self._letters, call, name)

    def _keys(self, table: Table, slot: int, count: int) -> list[bytes]:
        """The table has at least `count`."""
        if not count:
            return []
        last = self._searches[table.stripe]
        found = dict.fromkeys(filter(table.has, last.found) if last.slot == slot else ())
        position = last.position
        while len(found) < count:
            keys, stop = table.search_slot(slot, position)
            found.update(dict.fromkeys(keys))
            position = stop % POSITIONS
        keys = list(found)
        self._searches[table.stripe] = _Search(slot, keys[:_MOST_REMEMBERED], position)
        return keys[:count]

    def _keyless_letters(self, table: Table, slot: int) -> list[bytes]:
        return [name for name in self._letters.names_in_slot(slot) if not table.has(name)]


def _delete_from(call: Call, table: Table, slots: set[int]) -> None:
    start = 0
    while start < POSITIONS:
        stop = table.stop_after(start, _DELETED_AT_ONCE)
        for key in table.keys_in(start, stop):
            if key_slot(key) in slots:
                call.watches.touch(0, key)
                call.discard(table, key, events.GENERIC, b"del")
        call.commit()
        start = stop
