"""When keys were last used, in a fixed amount of memory."""

from typing import Final

from shards.native import Counters

_CELLS: Final = 1 << 19


class Recency:
    """One stamp for all the keys that hash to a cell, guarded by the shard's lock.

    A stamp for each key would add a fifth to a small key's memory. The price is that a key
    can look as recent as another that shares its cell; it never looks older than it is.
    """

    def __init__(self) -> None:
        self._stamps: Final = Counters(_CELLS)

    def expect(self, key: bytes) -> None:
        """Call it before the key's look-up, so that their two cache misses overlap."""
        self._stamps.prefetch(hash(key) & (_CELLS - 1))

    def touch(self, key: bytes, unix_seconds: int) -> None:
        self._stamps.put(hash(key) & (_CELLS - 1), unix_seconds)

    def last_used(self, key: bytes) -> int:
        """Unix seconds, or 0 for a key that has not been used since the server started."""
        return self._stamps.get(hash(key) & (_CELLS - 1))
