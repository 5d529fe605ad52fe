"""The keys of one database in one stripe."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from keydbpy.datatypes.value import NO_DEADLINE, Scheduled, Stored, Value
from keydbpy.keyspace.buckets import Buckets, entry_size
from keydbpy.keyspace.cold import PACKABLE, Packed, packed_if_small, unpacked
from keydbpy.keyspace.deadlines import Deadlines


class Table:
    """A flush replaces a table and `SWAPDB` renumbers it; neither touches its keys.

    Methods take the key's `bucket_of`, so that a caller works it out once.
    """

    def __init__(self, stripe: int, db: int) -> None:
        self.stripe: Final = stripe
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
        self._buckets: Final = Buckets()
        self._jobs: Final[dict[int, dict[bytes, Scheduled]]] = {}

    def get(self, bucket: int, key: bytes) -> Stored | None:
        """Whatever is stored, expired or not."""
        value = self._buckets.get(bucket, key)
        if value is not None and type(value) is not bytes and type(value) is Packed:
            value = unpacked(value)
            self._buckets.put(bucket, key, value)
            self.warm[key] = None
            self._repacked(bucket, key)
        return value

    def prefetch(self, key: bytes, step: int) -> None:
        """Take several keys through step 0 and then step 1, and their waits for memory overlap."""
        self._buckets.prefetch(key, step)

    def touch(self, bucket: int, key: bytes, unix_seconds: int) -> None:
        self._buckets.touch(bucket, key, unix_seconds)

    def last_used(self, bucket: int, key: bytes) -> int:
        """Unix seconds, or 0 for a key that has not been used since it was loaded."""
        return self._buckets.last_used(bucket, key)

    def cool(self, bucket: int, key: bytes) -> None:
        """Pack the key's value if it is small. No handler may be holding the value."""
        value = self._buckets.get(bucket, key)
        if value is not None:
            self._buckets.put(bucket, key, packed_if_small(value))
            self._repacked(bucket, key)
        self.warm.pop(key, None)

    def memory_of(self, bucket: int, key: bytes) -> int:
        """An estimate of the bytes that a key and its value take as they are stored, or 0."""
        value = self._buckets.get(bucket, key)
        if isinstance(value, Value):
            return entry_size(key, b"") + value.memory_usage()
        return 0 if value is None else entry_size(key, value)

    def put(self, bucket: int, key: bytes, value: Stored) -> bool:
        """Store a value and keep the key's deadline. Returns whether the key is new."""
        self.before_change(bucket, key)
        old = self._buckets.put(bucket, key, value)
        if old is None:
            self.size += 1
        if type(value) is not bytes or not (old is None or type(old) is bytes):
            self._reindex(bucket, key, old, value)
        return old is None

    def remove(self, bucket: int, key: bytes) -> bool:
        """Returns whether the key was there."""
        if not self._buckets.has(bucket, key):
            return False
        self.before_change(bucket, key)
        old = self._buckets.pop(bucket, key)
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
        return self._buckets.size_of(bucket)

    def keys_in(self, bucket: int) -> list[bytes]:
        return self._buckets.keys(bucket)

    def stored_in(self, bucket: int) -> dict[bytes, Stored]:
        """A new dict in which packed values stay `Packed`, to be unpacked without the lock."""
        return self._buckets.entries(bucket)

    def jobs_in(self, bucket: int) -> dict[bytes, Scheduled]:
        """The bucket's jobs alone. Read it under the lock and do not change it."""
        return self._jobs.get(bucket) or {}

    def abandon(self, bucket: int) -> None:
        """Free one bucket of a table that is no longer live."""
        self._buckets.clear(bucket)
        self.deadlines.abandon(bucket)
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
