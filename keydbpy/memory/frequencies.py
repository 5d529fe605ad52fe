"""How often keys are used, on Redis's logarithmic scale of 0 to 255."""

from random import random
from typing import Final

from keydbpy.config.config import Config
from keydbpy.config.settings.memory import LFU_DECAY_TIME, LFU_LOG_FACTOR
from keydbpy.engine.call import Call
from keydbpy.keyspace.table import Table

# A new key starts above 0, or it would go before it had a chance to be used.
NEW: Final = 5
_MOST: Final = 255
# A key's note is the minute of its last use, then the count in 8 bits.
_MINUTES: Final = 0xFFFF


class Frequencies:
    """Kept only under an LFU policy. Every method needs the key's stripe."""

    def __init__(self, config: Config) -> None:
        self.active = False
        self._config: Final = config

    def count(self, call: Call, key: bytes) -> int:
        return self.count_in(call.table(key), key, call.now())

    def count_in(self, table: Table, key: bytes, now_ms: int) -> int:
        note = table.note(key)
        if note == 0:
            return NEW
        period = self._config[LFU_DECAY_TIME]
        idle = (_minute(now_ms) - (note >> 8)) % _MINUTES
        return max((note & _MOST) - (idle // period if period else 0), 0)

    def set(self, call: Call, key: bytes, count: int) -> None:
        call.table(key).set_note(key, _minute(call.now()) << 8 | count)

    def key_used(self, call: Call, key: bytes) -> None:
        """The use that makes a key does not count."""
        table = call.table(key)
        count = self.count_in(table, key, call.now())
        odds = max(count - NEW, 0) * self._config[LFU_LOG_FACTOR] + 1
        if table.note(key) and count < _MOST and random() * odds < 1:
            count += 1
        self.set(call, key, count)


def _minute(now_ms: int) -> int:
    """Never 0, so that no note is. It comes round again after 45 days."""
    return now_ms // 60_000 % _MINUTES + 1
