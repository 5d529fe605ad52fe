"""What makes `XADD IDMP` idempotent: the entry that each recent message of a producer became."""

from __future__ import annotations

from collections import OrderedDict
from typing import Final

from keydbpy.datatypes.streams.ids import split_id

DEFAULT_SECONDS: Final = 100
MAX_SECONDS: Final = 86_400
DEFAULT_SIZE: Final = 100
MAX_SIZE: Final = 10_000


class Receipts:
    """Each lasts `seconds` from its entry's time, and a producer has `size` at most."""

    def __init__(self, seconds: int, size: int) -> None:
        self.seconds = seconds
        self.size = size
        # Entry ids by producer and message, both oldest first. No producer is without one.
        self.producers: Final[OrderedDict[bytes, OrderedDict[bytes, int]]] = OrderedDict()

    def find(self, producer: bytes, message: bytes, now: int) -> int | None:
        entry_id = self.producers[producer].get(message) if producer in self.producers else None
        return None if entry_id is None or self._has_lapsed(entry_id, now) else entry_id

    def add(self, producer: bytes, message: bytes, entry_id: int) -> None:
        messages = self.producers.setdefault(producer, OrderedDict())
        messages[message] = entry_id
        messages.move_to_end(message)
        self.producers.move_to_end(producer)
        if len(messages) > self.size:
            messages.popitem(last=False)

    def drop_silent_producers(self, now: int) -> None:
        while self.producers:
            messages = next(iter(self.producers.values()))
            if not self._has_lapsed(next(reversed(messages.values())), now):
                return
            self.producers.popitem(last=False)

    def count(self) -> int:
        return sum(map(len, self.producers.values()))

    def copy(self) -> Receipts:
        twin = Receipts(self.seconds, self.size)
        for producer, messages in self.producers.items():
            twin.producers[producer] = messages.copy()
        return twin

    def _has_lapsed(self, entry_id: int, now: int) -> bool:
        return split_id(entry_id)[0] + self.seconds * 1000 <= now
