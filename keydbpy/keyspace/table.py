"""The keys of one database in one shard."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from keydbpy.datatypes.value import NO_DEADLINE, Scheduled, Stored, Value, memory_usage
from keydbpy.keyspace.cold import PACKABLE, Packed, packed_if_small, unpacked
from shards.native import item

# One big dict stalls for hundreds of milliseconds when it grows; 1,024 small ones do not.
# A key never changes bucket, which gives SCAN its cursor and snapshots a unit of work.
BUCKETS: Final = 1024
FAR_FUTURE: Final = 2**62 - 1
_BUCKET_MASK: Final = BUCKETS - 1

# Stand in for every bucket that has no dict yet. Never written to.
_NO_VALUES: Final[dict[bytes, Stored]] = {}
_NO_DEADLINES: Final[dict[bytes, int]] = {}


def bucket_of(key: bytes) -> int:
    # High bits, because each dict spreads its keys by the low ones.
    return (hash(key) >> 40) & _BUCKET_MASK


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

    def set(self, bucket: int, key: bytes, when: int) -> None:
        entries = item(self.buckets, bucket)
        if entries is _NO_DEADLINES:
            entries = {}
            self.buckets[bucket] = entries
        before = len(entries)
        entries[key] = when
        self.count += len(entries) - before
        if when < self.soonest_in[bucket]:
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


class Table:
    """A flush replaces a table and `SWAPDB` renumbers it; neither touches its keys.

    Methods take the key's `bucket_of`, so that a caller works it out once.
    """

    def __init__(self, shard: int, db: int) -> None:
        self.shard: Final = shard
        self.db = db
        self.size = 0
        self.deadlines: Final = Deadlines()
        # For each key with member deadlines, a time no later than the earliest of them.
        self.member_deadlines: Final = Deadlines()
        self.job_count = 0
        # Set while the table is part of a keyspace: told (table, key, old job, new job).
        self.on_job: JobListener | None = None
        # Set by a snapshot: called with (table, bucket, key) before that key changes.
        self.guard: Callable[[Table, int, bytes], None] | None = None
        # Set while memory is limited: called likewise after a value is packed or unpacked.
        self.on_repack: Callable[[Table, int, bytes], None] | None = None
        # Keys of collections that may be worth packing: those made or unpacked lately.
        self.warm: dict[bytes, None] = {}
        self._buckets: Final = [_NO_VALUES] * BUCKETS
        self._jobs: Final[dict[int, dict[bytes, Scheduled]]] = {}

    def get(self, bucket: int, key: bytes) -> Stored | None:
        """Whatever is stored, expired or not."""
        entries = item(self._buckets, bucket)
        value = entries.get(key)
        if value is not None and type(value) is not bytes and type(value) is Packed:
            value = entries[key] = unpacked(value)
            self.warm[key] = None
            self._repacked(bucket, key)
        return value

    def cool(self, bucket: int, key: bytes) -> None:
        """Pack the key's value if it is small. No handler may be holding the value."""
        entries = item(self._buckets, bucket)
        value = entries.get(key)
        if value is not None:
            entries[key] = packed_if_small(value)
            self._repacked(bucket, key)
        self.warm.pop(key, None)

    def memory_of(self, bucket: int, key: bytes) -> int:
        """An estimate of the bytes that the key's value takes as it is stored, or 0."""
        value = self._buckets[bucket].get(key)
        return 0 if value is None else memory_usage(value)

    def put(self, bucket: int, key: bytes, value: Stored) -> bool:
        """Store a value and keep the key's deadline. Returns whether the key is new."""
        self.before_change(bucket, key)
        entries = item(self._buckets, bucket)
        if entries is _NO_VALUES:
            entries = {}
            self._buckets[bucket] = entries
        if type(value) is bytes and self.job_count == 0 and self.member_deadlines.count == 0:
            # No index can hold the old value, so one look-up is enough. `warm` may go stale.
            before = len(entries)
            entries[key] = value
            self.size += len(entries) - before
            return len(entries) > before
        old = entries.get(key)
        entries[key] = value
        if old is None:
            self.size += 1
        if type(value) is not bytes or not (old is None or type(old) is bytes):
            self._reindex(bucket, key, old, value)
        return old is None

    def remove(self, bucket: int, key: bytes) -> bool:
        """Returns whether the key was there."""
        entries = item(self._buckets, bucket)
        old = entries.get(key)
        if old is None:
            return False
        self.before_change(bucket, key)
        del entries[key]
        if not entries:
            self._buckets[bucket] = _NO_VALUES
        self.size -= 1
        self.deadlines.clear(bucket, key)
        if type(old) is not bytes:
            self._reindex(bucket, key, old, None)
        return True

    def set_deadline(self, bucket: int, key: bytes, when: int) -> None:
        self.before_change(bucket, key)
        self.deadlines.set(bucket, key, when)

    def clear_deadline(self, bucket: int, key: bytes) -> bool:
        if self.deadlines.count == 0:
            return False
        self.before_change(bucket, key)
        return self.deadlines.clear(bucket, key)

    def index_members(self, bucket: int, key: bytes, value: Stored | None) -> None:
        """Take note of a value's `member_deadline`, so that the sweep finds it."""
        if isinstance(value, Value) and value.member_deadline != NO_DEADLINE:
            self.member_deadlines.set(bucket, key, value.member_deadline)
        else:
            self.member_deadlines.clear(bucket, key)

    def before_change(self, bucket: int, key: bytes) -> None:
        guard = self.guard
        if guard is not None:
            guard(self, bucket, key)

    def bucket_size(self, bucket: int) -> int:
        return len(self._buckets[bucket])

    def keys_in(self, bucket: int) -> list[bytes]:
        return list(self._buckets[bucket])

    def entries_in(self, bucket: int) -> dict[bytes, Stored]:
        """A new dict of the stored values themselves, or copies of those that are packed."""
        entries = item(self._buckets, bucket).copy()
        for key, value in entries.items():
            if type(value) is not bytes and type(value) is Packed:
                entries[key] = unpacked(value)
        return entries

    def stored_in(self, bucket: int) -> dict[bytes, Stored]:
        """A new dict in which packed values stay `Packed`, to be unpacked without the lock."""
        return self._buckets[bucket].copy()

    def jobs_in(self, bucket: int) -> dict[bytes, Scheduled]:
        """The bucket's jobs alone. Read it under the lock and do not change it."""
        return self._jobs.get(bucket) or {}

    def abandon(self, bucket: int) -> None:
        """Free one bucket of a table that is no longer live."""
        self._buckets[bucket] = _NO_VALUES
        self.deadlines.buckets[bucket] = _NO_DEADLINES
        self._jobs.pop(bucket, None)

    def _repacked(self, bucket: int, key: bytes) -> None:
        if self.on_repack is not None:
            self.on_repack(self, bucket, key)

    def _reindex(self, bucket: int, key: bytes, old: Stored | None, new: Stored | None) -> None:
        self.index_members(bucket, key, new)
        if isinstance(new, PACKABLE):
            self.warm[key] = None
        else:
            self.warm.pop(key, None)
        old_job = old if isinstance(old, Scheduled) else None
        new_job = new if isinstance(new, Scheduled) else None
        if old_job is None and new_job is None:
            return
        if old_job is not None:
            del self._jobs[bucket][key]
            self.job_count -= 1
        if new_job is not None:
            self._jobs.setdefault(bucket, {})[key] = new_job
            self.job_count += 1
        on_job = self.on_job
        if on_job is not None:
            on_job(self, key, old_job, new_job)


JobListener = Callable[[Table, bytes, Scheduled | None, Scheduled | None], None]
