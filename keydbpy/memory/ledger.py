"""The memory that the data takes, which tables count as their keys change."""

from time import perf_counter
from typing import Final

from keydbpy.keyspace.entries import POSITIONS
from keydbpy.keyspace.keyspace import Keyspace, memory_of
from keydbpy.keyspace.table import Table

# Counted for a server with no keys, so that the smallest limits refuse the first write too.
EMPTY_SERVER: Final = 64 * 1024

# Named again so that compiled code can hold it as a C number.
_EMPTY_SERVER: Final = EMPTY_SERVER
_KEYS_AT_ONCE: Final = 256


class Ledger:
    """A table knows the size of a string at once, and that of a collection when told to measure.

    So collections that were loaded, or changed while there was no limit, need a census. It is
    guarded by every lock together.
    """

    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace: Final = keyspace
        self._stripes: Final = keyspace.stripes
        # The position from which each table is still to be measured.
        self._unmeasured: Final[dict[Table, int]] = {}

    def used(self) -> int:
        """Safe without locks."""
        return _EMPTY_SERVER + memory_of(self._stripes)

    def is_behind(self) -> bool:
        """Safe without locks."""
        return len(self._unmeasured) > 0

    def start_census(self, databases: list[int]) -> None:
        for table in [table for table in self._unmeasured if not self._keyspace.is_live(table)]:
            del self._unmeasured[table]
        for db in databases:
            self._unmeasured.update(
                {table: 0 for table in self._keyspace.tables_of(db) if table.size}
            )

    def stop_census(self) -> None:
        self._unmeasured.clear()

    def catch_up(self, seconds: float) -> None:
        stop_at = perf_counter() + seconds
        while self._unmeasured and perf_counter() < stop_at:
            table, start = self._unmeasured.popitem()
            stop = table.stop_after(start, _KEYS_AT_ONCE)
            for key in table.keys_in(start, stop):
                table.measure(key)
            if stop < POSITIONS:
                self._unmeasured[table] = stop
