"""Chooses the keys to evict."""

import math
import random
from typing import Final, NamedTuple

from keydbpy.config.config import Config
from keydbpy.config.settings.memory import MAXMEMORY_POLICY, MAXMEMORY_SAMPLES
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.keyspace.buckets import BUCKETS
from keydbpy.keyspace.keyspace import Keyspace
from keydbpy.keyspace.table import Table
from keydbpy.memory.frequencies import Frequencies

# Each look at the keyspace chooses this many, from `maxmemory-samples` times as many.
_BATCH: Final = 16


class Victim(NamedTuple):
    # The lowest goes first.
    worth: int
    table: Table
    bucket: int
    key: bytes


class Victims:
    """Used with every lock held. A hand goes round the buckets, so every key gets looked at."""

    def __init__(self, keyspace: Keyspace, config: Config, frequencies: Frequencies) -> None:
        self._keyspace: Final = keyspace
        self._config: Final = config
        self._frequencies: Final = frequencies
        self._volatile = False
        self._order = ""
        self._hand = 0
        self._chosen: list[Victim] = []

    def start_over(self) -> None:
        """After a change of policy, or of tables."""
        scope, _, self._order = self._config[MAXMEMORY_POLICY].partition("-")
        self._volatile = scope == "volatile"
        self._chosen = []

    def next(self, now_ms: int) -> Victim | None:
        """None when the policy leaves nothing to evict."""
        while self._chosen:
            victim = self._chosen.pop()
            if self._still_stands(victim, now_ms):
                return victim
        if self._order:
            self._choose(now_ms)
        return self._chosen.pop() if self._chosen else None

    def _choose(self, now_ms: int) -> None:
        samples = self._config[MAXMEMORY_SAMPLES]
        seen = [
            Victim(self._worth(table, bucket, key, now_ms), table, bucket, key)
            for table, bucket, key in self._sample(_BATCH * samples)
        ]
        # Ties are common, and must not fall on the same shard or database each time.
        random.shuffle(seen)
        seen.sort(key=lambda victim: victim.worth)
        self._chosen = seen[: math.ceil(len(seen) / samples)][::-1]

    def _sample(self, wanted: int) -> list[tuple[Table, int, bytes]]:
        tables = [
            t for stripe in self._keyspace.stripes for t in stripe.tables if self._population(t)
        ]
        if not tables:
            return []
        share = min(wanted * BUCKETS / sum([self._population(table) for table in tables]), 1.0)
        found: list[tuple[Table, int, bytes]] = []
        for _ in range(BUCKETS):
            bucket = self._hand = (self._hand + 1) % BUCKETS
            for table in tables:
                if table.bucket_size(bucket):
                    keys = self._evictable_in(table, bucket)
                    taken = random.sample(keys, math.ceil(len(keys) * share))
                    found += [(table, bucket, key) for key in taken]
            if len(found) >= wanted:
                break
        return found

    def _population(self, table: Table) -> int:
        return table.deadlines.count if self._volatile else table.size - table.job_count

    def _evictable_in(self, table: Table, bucket: int) -> list[bytes]:
        keys = list(table.deadlines.buckets[bucket]) if self._volatile else table.keys_in(bucket)
        jobs = table.jobs_in(bucket)
        return [key for key in keys if key not in jobs] if jobs else keys

    def _worth(self, table: Table, bucket: int, key: bytes, now_ms: int) -> int:
        if self._order == "lru":
            return table.last_used(bucket, key)
        if self._order == "lfu":
            return self._frequencies.count_in(table, bucket, key, now_ms)
        return table.deadlines.get(bucket, key) if self._order == "ttl" else 0

    def _still_stands(self, victim: Victim, now_ms: int) -> bool:
        """It was chosen in an earlier unit, and may have been used or replaced since."""
        worth, table, bucket, key = victim
        return (
            self._keyspace.is_live(table)
            and table.memory_of(bucket, key) > 0
            and key not in table.jobs_in(bucket)
            and not (self._volatile and table.deadlines.get(bucket, key) == NO_DEADLINE)
            and self._worth(table, bucket, key, now_ms) <= worth
        )
