"""Values by key, and when each was last used. `buckets.pyx` replaces this file when compiled."""

import sys
from typing import Final

from keydbpy.datatypes.value import Stored

# One big hash table stalls for hundreds of milliseconds when it grows; many small ones do not.
# A key never changes bucket, which gives SCAN its cursor and snapshots a unit of work.
BUCKETS: Final = 256

# Stand in for every bucket that has no dict yet. Never written to.
_NO_VALUES: Final[dict[bytes, Stored]] = {}
_NO_TIMES: Final[dict[bytes, int]] = {}
# A key's places in two dicts, with their spare room.
_PLACES: Final = 96


def bucket_of(key: bytes) -> int:
    # High bits, because a bucket spreads its keys by the low ones.
    return (hash(key) >> 40) & (BUCKETS - 1)


def entry_size(key: bytes, value: Stored) -> int:
    """Bytes for a key, its place and the value's own object, but not for what that refers to."""
    return _PLACES + sys.getsizeof(key) + sys.getsizeof(value)


def key_copy_size(key: bytes) -> int:
    """Bytes for holding a stored key elsewhere too. Here that is as a rule the same object."""
    return 0


class Buckets:
    """For one thread at a time, except for `size_of`. `bucket` is always the key's `bucket_of`.

    A string that is stored may come back as an equal copy.
    """

    def __init__(self) -> None:
        self._values: Final = [_NO_VALUES] * BUCKETS
        self._times: Final = [_NO_TIMES] * BUCKETS
        self._latest_time = 0

    def get(self, bucket: int, key: bytes) -> Stored | None:
        return self._values[bucket].get(key)

    def put(self, bucket: int, key: bytes, value: Stored) -> Stored | None:
        """Returns the old value, if any. In place of an old string it may return an empty one."""
        if self._values[bucket] is _NO_VALUES:
            self._values[bucket] = {}
            self._times[bucket] = {}
        values = self._values[bucket]
        old = values.get(key)
        values[key] = value
        if old is None:
            self._times[bucket][key] = 0
        return old

    def pop(self, bucket: int, key: bytes) -> Stored | None:
        """Returns what `put` would."""
        old = self._values[bucket].pop(key, None)
        self._times[bucket].pop(key, None)
        if not self._values[bucket]:
            self.clear(bucket)
        return old

    def has(self, bucket: int, key: bytes) -> bool:
        return key in self._values[bucket]

    def touch(self, bucket: int, key: bytes, unix_seconds: int) -> None:
        """Note the use of a key, if it is there."""
        # Keys that are used in the same second then share one object.
        if unix_seconds != self._latest_time:
            self._latest_time = unix_seconds
        times = self._times[bucket]
        if key in times:
            times[key] = self._latest_time

    def last_used(self, bucket: int, key: bytes) -> int:
        """Unix seconds, or 0 for a key that was never touched."""
        return self._times[bucket].get(key, 0)

    def prefetch(self, key: bytes, step: int) -> None:
        """Compiled, step 0 starts to fetch the key's slot, and step 1 its entry."""

    def size_of(self, bucket: int) -> int:
        return len(self._values[bucket])

    def keys(self, bucket: int) -> list[bytes]:
        return list(self._values[bucket])

    def entries(self, bucket: int) -> dict[bytes, Stored]:
        """A new dict."""
        return self._values[bucket].copy()

    def clear(self, bucket: int) -> None:
        self._values[bucket] = _NO_VALUES
        self._times[bucket] = _NO_TIMES
