"""Chooses the keys to evict."""

from random import getrandbits
from typing import Final

from keydbpy.config.config import Config
from keydbpy.config.settings.memory import MAXMEMORY_POLICY, MAXMEMORY_SAMPLES
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.keyspace.entries import POSITIONS, position_of
from keydbpy.keyspace.keyspace import Keyspace
from keydbpy.keyspace.table import Table
from keydbpy.memory.frequencies import Frequencies
from shards.routing import lock_of

# Each look at the keyspace chooses about this many, from `maxmemory-samples` times as many.
_BATCH: Final = 16

# Its worth, of which the lowest goes first; two numbers that settle ties; its table and its key.
Candidate = tuple[int, int, int, Table, bytes]


class Victims:
    """For one thread at a time. A hand goes round the positions, so every key gets looked at."""

    def __init__(self, keyspace: Keyspace, config: Config, frequencies: Frequencies) -> None:
        self._keyspace: Final = keyspace
        self._config: Final = config
        self._frequencies: Final = frequencies
        self._volatile = False
        self._order = ""
        self._hand = 0
        self._held = 0
        self._chosen: list[Candidate] = []

    def start_over(self) -> None:
        """After a change of policy, or of tables."""
        scope, _, self._order = self._config[MAXMEMORY_POLICY].partition("-")
        self._volatile = scope == "volatile"
        self._chosen = []

    def next(self, now_ms: int, held: int) -> tuple[Table, bytes] | None:
        """None when the policy leaves nothing to evict in the stripes that are `held`."""
        self._held = held
        while self._order and (self._chosen or self._choose(now_ms)):
            worth, _, _, table, key = self._chosen.pop()
            if lock_of(key) & held and self._still_stands(table, key, worth, now_ms):
                return table, key
        return None

    def _choose(self, now_ms: int) -> bool:
        samples = self._config[MAXMEMORY_SAMPLES]
        seen = self._sample(_BATCH * samples, now_ms)
        seen.sort(reverse=True)
        self._chosen = seen[-len(seen) // samples :]
        return len(seen) > 0

    def _sample(self, wanted: int, now_ms: int) -> list[Candidate]:
        tables: list[Table] = []
        population = 0
        for stripe in self._keyspace.stripes:
            for table in stripe.tables if self._held >> stripe.index & 1 else ():
                count = table.deadline_count if self._volatile else table.size - table.job_count
                if count:
                    tables.append(table)
                    population += count
        seen: list[Candidate] = []
        left = POSITIONS if tables else 0
        # Ties are common, and must not fall on the same keys, stripe or database each time.
        shuffle = getrandbits(30)
        while left and len(seen) < wanted:
            start = self._hand
            width = min(POSITIONS * max(wanted - len(seen), _BATCH) // population + 1, left)
            stop = min(start + width, POSITIONS)
            self._hand = stop % POSITIONS
            left -= stop - start
            for table in tables:
                for key in table.keys_in(start, stop, self._volatile):
                    if not table.is_job(key):
                        draw = (position_of(key) ^ shuffle) & 0xFF
                        seen.append((self._worth(table, key, now_ms), draw, len(seen), table, key))
        return seen

    def _worth(self, table: Table, key: bytes, now_ms: int) -> int:
        if self._order == "lru":
            return table.last_used(key)
        if self._order == "lfu":
            return self._frequencies.count_in(table, key, now_ms)
        return table.deadline(key) if self._order == "ttl" else 0

    def _still_stands(self, table: Table, key: bytes, worth: int, now_ms: int) -> bool:
        """It may have been chosen in an earlier unit, and used or replaced since."""
        return (
            self._keyspace.is_live(table)
            and table.has(key)
            and not table.is_job(key)
            and not (self._volatile and table.deadline(key) == NO_DEADLINE)
            and self._worth(table, key, now_ms) <= worth
        )
