"""The deadlines of one table's keys, laid out for the sweep."""

import sys
from typing import Final

from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.keyspace.buckets import BUCKETS, key_copy_size
from shards.native import item

FAR_FUTURE: Final = 2**62 - 1
# With its share of the index, at an average load.
_PLACE: Final = 48

# Stands in for every bucket that has no dict yet. Never written to.
_NO_DEADLINES: Final[dict[bytes, int]] = {}


def deadline_size(key: bytes) -> int:
    """Bytes for a key's deadline: the key, the time, and a place in a dict."""
    return key_copy_size(key) + sys.getsizeof(FAR_FUTURE) + _PLACE


class Deadlines:
    """Unix times in ms by key, with a lower bound for each bucket and for the whole."""

    def __init__(self) -> None:
        self.buckets: Final = [_NO_DEADLINES] * BUCKETS
        self.soonest_in: Final = [FAR_FUTURE] * BUCKETS
        self.soonest = FAR_FUTURE
        self.count = 0
        self.sweep_cursor = 0

    def get(self, bucket: int, key: bytes) -> int:
        if self.count == 0:
            return NO_DEADLINE
        entries = item(self.buckets, bucket)
        return entries.get(key, NO_DEADLINE)

    def is_past(self, bucket: int, key: bytes, now: int) -> bool:
        """The bounds answer for most keys, without the cache misses of a look-up."""
        if self.soonest >= now or item(self.soonest_in, bucket) >= now:
            return False
        return NO_DEADLINE < self.get(bucket, key) < now

    def set(self, bucket: int, key: bytes, when: int) -> None:
        entries = item(self.buckets, bucket)
        if entries is _NO_DEADLINES:
            entries = {}
            self.buckets[bucket] = entries
        before = len(entries)
        entries[key] = when
        self.count += len(entries) - before
        if when < item(self.soonest_in, bucket):
            self.soonest_in[bucket] = when
        if when < self.soonest:
            self.soonest = when

    def clear(self, bucket: int, key: bytes) -> bool:
        if self.count == 0:
            return False
        entries = item(self.buckets, bucket)
        if key not in entries:
            return False
        del entries[key]
        self.count -= 1
        if not entries:
            self.buckets[bucket] = _NO_DEADLINES
        return True

    def abandon(self, bucket: int) -> None:
        self.buckets[bucket] = _NO_DEADLINES
