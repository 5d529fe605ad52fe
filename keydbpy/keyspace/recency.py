"""When keys were last used, in a fixed amount of memory."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i32, i64

CELLS: Final = 1 << 20
# Stamps count seconds from here, to fit 32 bits.
_EPOCH: Final = 1_700_000_000


class Recency:
    """One stamp for all the keys that hash to a cell, guarded by the shard's lock.

    A stamp for each key would add a fifth to a small key's memory. The price is that a key
    can look as recent as another that shares its cell; it never looks older than it is.
    """

    def __init__(self) -> None:
        self._stamps = vec[i32]([0] * CELLS)

    def touch(self, key: bytes, unix_seconds: i64) -> None:
        self._stamps[hash(key) & (CELLS - 1)] = i32(max(unix_seconds - _EPOCH, -_EPOCH))

    def last_used(self, key: bytes) -> int:
        """Unix seconds, or 0 for a key that has not been used since the server started."""
        stamp = int(self._stamps[hash(key) & (CELLS - 1)])
        return stamp + _EPOCH if stamp else 0
