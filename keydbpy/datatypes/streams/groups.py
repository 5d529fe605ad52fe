"""Consumer groups, and the entries that they have delivered."""

from __future__ import annotations

from typing import Final

from keydbpy.datatypes.streams.id_map import IdMap

# For `Group.entries_read` and `Consumer.active_time`.
UNKNOWN: Final = -1
# The consumer and the time of an entry that `XNACK` gave back. As an ordinary delivery, it fits
# every file and every replica.
NOBODY: Final = b""
RELEASED: Final = 0


class Delivery:
    """How an entry was given to a consumer. It never changes, so entries and copies share it."""

    def __init__(self, consumer: bytes, time: int, count: int) -> None:
        self.consumer: Final = consumer
        self.time: Final = time
        self.count: Final = count


class Consumer:
    def __init__(self, name: bytes, seen_time: int, active_time: int) -> None:
        self.name: Final = name
        self.seen_time = seen_time
        self.active_time = active_time
        # Its part of the group's `pending`.
        self.pending = IdMap()


class Group:
    """Its `pending` and its consumers' change through the methods alone."""

    def __init__(self, last_id: int, entries_read: int = UNKNOWN) -> None:
        self.last_id = last_id
        self.entries_read = entries_read
        self.consumers: Final[dict[bytes, Consumer]] = {}
        # The `Delivery` of each entry that has not been acknowledged.
        self.pending = IdMap()
        # No delivery is older, so that a search for idle entries can often be left out.
        self.oldest_time = 0

    def add_consumer(self, name: bytes, seen_time: int, active_time: int = UNKNOWN) -> Consumer:
        consumer = Consumer(name, seen_time, active_time)
        self.consumers[name] = consumer
        return consumer

    def remove_consumer(self, consumer: Consumer) -> None:
        for entry_id, _ in consumer.pending.items_from(0):
            self.pending.pop(entry_id)
        del self.consumers[consumer.name]

    def deliver(self, ids: list[int], consumer: Consumer, time: int, count: int) -> None:
        """Make entries pending for `consumer`, taking them from whoever had them."""
        delivery = Delivery(consumer.name, time, count)
        if delivery.time < self.oldest_time:
            self.oldest_time = delivery.time
        for entry_id in ids:
            earlier = self.pending.put(entry_id, delivery)
            if earlier is not None and earlier.consumer != consumer.name:
                self.consumers[earlier.consumer].pending.pop(entry_id)
            consumer.pending.put(entry_id, delivery)

    def acknowledge(self, entry_id: int) -> bool:
        delivery = self.pending.pop(entry_id)
        if delivery is None:
            return False
        consumer = self.consumers[delivery.consumer]
        consumer.pending.pop(entry_id)
        return True

    def copy(self) -> Group:
        twin = Group(self.last_id, self.entries_read)
        twin.pending = self.pending.copy()
        for name, consumer in self.consumers.items():
            copied = twin.add_consumer(name, consumer.seen_time, consumer.active_time)
            copied.pending = consumer.pending.copy()
        return twin
