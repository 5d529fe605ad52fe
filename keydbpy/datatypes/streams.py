"""A stream: entries in order of id, and the groups that consume them.

An id is one integer, milliseconds above the 64 bits of the sequence number.
"""

from __future__ import annotations

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import Final, TypeAlias

from sortedcontainers import SortedList

from keydbpy.datatypes.value import Value
from keydbpy.protocol.numbers import INT64_MAX

MAX_PART: Final = (1 << 64) - 1
MAX_ID: Final = (1 << 128) - 1
# For `Group.entries_read` and `Consumer.active_time`.
UNKNOWN: Final = -1
BLOCK_ENTRIES: Final = 100
BLOCK_BYTES: Final = 4096

_SAMPLE: Final = 5
_ENTRY_OVERHEAD: Final = 72
_PENDING_SIZE: Final = 240
_READER_SIZE: Final = 900

# name, value, name, value
Fields: TypeAlias = tuple[bytes, ...]
Entry: TypeAlias = tuple[int, Fields]


def make_id(ms: int, sequence: int) -> int:
    return ms << 64 | sequence


def split_id(entry_id: int) -> tuple[int, int]:
    return entry_id >> 64, entry_id & MAX_PART


def format_id(entry_id: int) -> bytes:
    return b"%d-%d" % (entry_id >> 64, entry_id & MAX_PART)


class Consumer:
    def __init__(self, name: bytes, seen_time: int, active_time: int = UNKNOWN) -> None:
        self.name: Final = name
        self.seen_time = seen_time
        self.active_time = active_time
        self.pending_ids: Final[SortedList[int]] = SortedList()


class Delivery:
    """An entry that a consumer has been given and has not acknowledged."""

    def __init__(self, consumer: Consumer, time: int, count: int) -> None:
        self.consumer: Final = consumer
        self.time: Final = time
        self.count: Final = count


class Group:
    """`pending`, `pending_ids` and the consumers' ids change through the methods alone."""

    def __init__(self, last_id: int, entries_read: int = UNKNOWN) -> None:
        self.last_id = last_id
        self.entries_read = entries_read
        self.consumers: Final[dict[bytes, Consumer]] = {}
        self.pending: Final[dict[int, Delivery]] = {}
        self.pending_ids: Final[SortedList[int]] = SortedList()

    def add_consumer(self, name: bytes, seen_time: int, active_time: int = UNKNOWN) -> Consumer:
        consumer = Consumer(name, seen_time, active_time)
        self.consumers[name] = consumer
        return consumer

    def remove_consumer(self, consumer: Consumer) -> None:
        for entry_id in consumer.pending_ids:
            del self.pending[entry_id]
            self.pending_ids.remove(entry_id)
        del self.consumers[consumer.name]

    def deliver(self, entry_id: int, consumer: Consumer, time: int, count: int) -> None:
        """Make an entry pending for `consumer`, taking it from whoever had it."""
        earlier = self.pending.get(entry_id)
        if earlier is None:
            self.pending_ids.add(entry_id)
            consumer.pending_ids.add(entry_id)
        elif earlier.consumer is not consumer:
            earlier.consumer.pending_ids.remove(entry_id)
            consumer.pending_ids.add(entry_id)
        self.pending[entry_id] = Delivery(consumer, time, count)

    def acknowledge(self, entry_id: int) -> bool:
        delivery = self.pending.pop(entry_id, None)
        if delivery is None:
            return False
        self.pending_ids.remove(entry_id)
        delivery.consumer.pending_ids.remove(entry_id)
        return True

    def copy(self) -> Group:
        twin = Group(self.last_id, self.entries_read)
        for name, consumer in self.consumers.items():
            owner = twin.add_consumer(name, consumer.seen_time, consumer.active_time)
            for entry_id in consumer.pending_ids:
                delivery = self.pending[entry_id]
                twin.deliver(entry_id, owner, delivery.time, delivery.count)
        return twin


class Block:
    """A run of entries, never empty. `end`, `added` and `size` go on counting the deleted ones."""

    def __init__(self) -> None:
        self.ids: list[int] = []
        self.fields: list[Fields] = []
        self.end = 0
        self.added = 0
        self.size = 0

    def copy(self) -> Block:
        twin = Block()
        twin.ids = self.ids.copy()
        twin.fields = self.fields.copy()
        twin.end = self.end
        twin.added = self.added
        twin.size = self.size
        return twin


class Stream(Value):
    """To load one, `append` its entries and then set `last_id` and the two counters after it."""

    def __init__(self) -> None:
        super().__init__()
        self.last_id = 0
        self.max_deleted_id = 0
        self.entries_added = 0
        self.groups: Final[dict[bytes, Group]] = {}
        self.blocks: Final[list[Block]] = []
        # For each block, the id that it began with.
        self._starts: Final[list[int]] = []
        self._length = 0

    def type_name(self) -> bytes:
        return b"stream"

    def length(self) -> int:
        return self._length

    def copy(self) -> Stream:
        twin = Stream()
        twin.last_id = self.last_id
        twin.max_deleted_id = self.max_deleted_id
        twin.entries_added = self.entries_added
        twin.groups.update({name: group.copy() for name, group in self.groups.items()})
        twin.blocks.extend([block.copy() for block in self.blocks])
        twin._starts.extend(self._starts)
        twin._length = self._length
        return twin

    def memory_usage(self) -> int:
        usage = _READER_SIZE * (1 + len(self.groups))
        sample = [_size_of(fields) for _, fields in self.between(0, MAX_ID, _SAMPLE)]
        if sample:
            usage += sum(sample) * self._length // len(sample)
        groups = list(islice(self.groups.values(), _SAMPLE))
        for group in groups:
            held = len(group.pending) * _PENDING_SIZE + len(group.consumers) * _READER_SIZE
            usage += held * len(self.groups) // len(groups)
        return usage

    def first_id(self) -> int:
        """0 when there is no entry."""
        return self.blocks[0].ids[0] if self.blocks else 0

    def top_id(self) -> int:
        """Of the last entry that is still there; 0 when there is none."""
        return self.blocks[-1].ids[-1] if self.blocks else 0

    def append(
        self,
        entry_id: int,
        fields: list[bytes],
        block_entries: int = BLOCK_ENTRIES,
        block_bytes: int = BLOCK_BYTES,
    ) -> None:
        """`entry_id` must be above every id here. A limit of 0 is no limit."""
        size = 0
        for part in fields:
            size += len(part)
        block = self.blocks[-1] if self.blocks else None
        if (
            block is None
            or 0 < block_entries <= block.added
            or 0 < block_bytes <= block.size + size
        ):
            block = Block()
            self.blocks.append(block)
            self._starts.append(entry_id)
        else:
            fields = fields.copy()
            size -= _share_names(fields, block.fields[-1])
        block.ids.append(entry_id)
        block.fields.append(tuple(fields))
        block.end = entry_id
        block.added += 1
        # About what the entry takes in a snapshot, so that blocks end where Redis's nodes do.
        block.size += size + len(fields) + 8
        self.last_id = entry_id
        self.entries_added = min(self.entries_added + 1, INT64_MAX)
        self._length += 1

    def entries(self) -> Iterator[Entry]:
        for block in self.blocks:
            yield from zip(block.ids, block.fields, strict=True)

    def get(self, entry_id: int) -> Fields | None:
        index, position = self._locate(entry_id)
        return None if position < 0 else self.blocks[index].fields[position]

    def between(self, low: int, high: int, count: int) -> list[Entry]:
        """The first `count` entries from `low` to `high`, both included."""
        found: list[Entry] = []
        for index in range(max(bisect_right(self._starts, low) - 1, 0), len(self.blocks)):
            block = self.blocks[index]
            for position in range(bisect_left(block.ids, low), len(block.ids)):
                if block.ids[position] > high or len(found) >= count:
                    return found
                found.append((block.ids[position], block.fields[position]))
        return found

    def between_reversed(self, low: int, high: int, count: int) -> list[Entry]:
        found: list[Entry] = []
        for index in range(bisect_right(self._starts, high) - 1, -1, -1):
            block = self.blocks[index]
            for position in range(bisect_right(block.ids, high) - 1, -1, -1):
                if block.ids[position] < low or len(found) >= count:
                    return found
                found.append((block.ids[position], block.fields[position]))
        return found

    def delete(self, entry_id: int) -> bool:
        index, position = self._locate(entry_id)
        if position < 0:
            return False
        block = self.blocks[index]
        del block.ids[position]
        del block.fields[position]
        if not block.ids:
            del self.blocks[index]
            del self._starts[index]
        self._length -= 1
        self.max_deleted_id = max(self.max_deleted_id, entry_id)
        return True

    def count_below(self, entry_id: int, at_most: int, whole_blocks: bool) -> int:
        """How many entries have a lower id. The work is bounded by `at_most`."""
        count = 0
        for block in self.blocks:
            if block.end >= entry_id or count >= at_most:
                count += 0 if whole_blocks else bisect_left(block.ids, entry_id)
                break
            count += len(block.ids)
        return min(count, at_most)

    def trim(self, count: int, whole_blocks: bool) -> int:
        """Remove the oldest `count` entries, or as many as make whole blocks. Says how many."""
        removed = 0
        index = 0
        while index < len(self.blocks) and removed + len(self.blocks[index].ids) <= count:
            removed += len(self.blocks[index].ids)
            index += 1
        del self.blocks[:index]
        del self._starts[:index]
        if self.blocks and removed < count and not whole_blocks:
            del self.blocks[0].ids[: count - removed]
            del self.blocks[0].fields[: count - removed]
            removed = count
        self._length -= removed
        return removed

    def is_whole_from(self, entry_id: int) -> bool:
        """Whether no entry from this id on has been trimmed or deleted."""
        return self.first_id() <= entry_id and not 0 < self.max_deleted_id >= entry_id

    def lag_of(self, group: Group) -> int | None:
        """How many entries it has yet to read, or None where deletions hide that."""
        if self._length == 0:
            return 0
        if max(group.last_id, self.max_deleted_id) < self.first_id():
            return self._length
        passed = group.entries_read
        if passed == UNKNOWN or not self.is_whole_from(group.last_id):
            passed = self.added_up_to(group.last_id)
        return None if passed == UNKNOWN else self.entries_added - passed

    def added_up_to(self, entry_id: int) -> int:
        """How many entries were ever added up to this id, or UNKNOWN where no counter tells."""
        if self.entries_added == 0 or entry_id == self.last_id:
            return self.entries_added
        if entry_id > self.last_id:
            return UNKNOWN
        if self._length == 0:
            return self.entries_added
        first = self.first_id()
        if entry_id > first or self.max_deleted_id >= first:
            return UNKNOWN
        return self.entries_added - self._length + int(entry_id == first)

    def _locate(self, entry_id: int) -> tuple[int, int]:
        """The index of its block and its position there, which is -1 if there is no such entry."""
        index = bisect_right(self._starts, entry_id) - 1
        if index >= 0:
            ids = self.blocks[index].ids
            position = bisect_left(ids, entry_id)
            if position < len(ids) and ids[position] == entry_id:
                return index, position
        return index, -1


def _share_names(fields: list[bytes], previous: Fields) -> int:
    """Store once the names that neighbours have in common. Returns the bytes saved."""
    saved = 0
    for position in range(0, min(len(fields), len(previous)), 2):
        if fields[position] == previous[position]:
            fields[position] = previous[position]
            saved += len(previous[position])
    return saved


def _size_of(fields: Fields) -> int:
    values = [sys.getsizeof(value) for value in fields[1 : 2 * _SAMPLE : 2]]
    return _ENTRY_OVERHEAD + sys.getsizeof(fields) + sum(values) * len(fields) // (2 * len(values))
