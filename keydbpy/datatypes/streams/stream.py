"""A stream: its entries in nodes, its counters and its groups."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Final

from keydbpy.datatypes.streams.groups import UNKNOWN, Group
from keydbpy.datatypes.streams.id_map import IdMap
from keydbpy.datatypes.streams.nodes import Entry, Node, new_node
from keydbpy.datatypes.streams.receipts import Receipts
from keydbpy.datatypes.value import Value
from keydbpy.protocol.numbers import INT64_MAX

NODE_ENTRIES: Final = 100
NODE_BYTES: Final = 4096

_SAMPLE: Final = 5
_NODE_OVERHEAD: Final = 176
_PENDING_SIZE: Final = 96
_RECEIPT_SIZE: Final = 192
# Of an empty stream, a group or a consumer.
_HOLDER_SIZE: Final = 500


class Stream(Value):
    """To load one, `add_node` its nodes and then set `last_id` and the two counters after it."""

    def __init__(self) -> None:
        self.last_id = 0
        self.max_deleted_id = 0
        self.entries_added = 0
        self.groups: Final[dict[bytes, Group]] = {}
        self.receipts: Receipts | None = None
        # By their bases. Each has a live entry, and is shared unless it has the map's generation.
        self._nodes = IdMap()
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
        for name, group in self.groups.items():
            twin.groups[name] = group.copy()
        twin.receipts = None if self.receipts is None else self.receipts.copy()
        twin._nodes = self._nodes.copy()
        twin._length = self._length
        return twin

    def memory_usage(self) -> int:
        usage = _HOLDER_SIZE * (1 + len(self.groups))
        if self._length:
            first, last = self._nodes.first(), self._nodes.last()
            usage += (first.size() + _NODE_OVERHEAD) * (self._nodes.size - 1)
            usage += last.size() + _NODE_OVERHEAD
        groups = list(islice(self.groups.values(), _SAMPLE)) if self.groups else []
        for group in groups:
            held = group.pending.size * _PENDING_SIZE + len(group.consumers) * _HOLDER_SIZE
            usage += held * len(self.groups) // len(groups)
        return usage + (0 if self.receipts is None else self.receipts.count() * _RECEIPT_SIZE)

    def node_count(self) -> int:
        return self._nodes.size

    def nodes(self) -> Iterator[Node]:
        for _, node in self._nodes.items_from(0):
            yield node

    def first_id(self) -> int:
        """0 when there is no entry."""
        node: Node | None = self._nodes.first()
        return 0 if node is None else node.first_id()

    def top_id(self) -> int:
        """Of the last entry that is still there; 0 when there is none."""
        node: Node | None = self._nodes.last()
        return 0 if node is None else node.top_id()

    def add_node(self, node: Node) -> None:
        """Its base must be above every id here."""
        node.generation = self._nodes.generation
        self._nodes.put(node.base(), node)
        self._length += node.length

    def append(
        self,
        entry_id: int,
        fields: list[bytes],
        node_entries: int = NODE_ENTRIES,
        node_bytes: int = NODE_BYTES,
    ) -> None:
        """`entry_id` must be above every id here. A limit of 0 is no limit."""
        node = self._nodes.last()
        if node is not None and node.has_room(fields, node_entries, node_bytes):
            self._own(node).append(entry_id, fields)
            self._length += 1
        else:
            self.add_node(new_node(entry_id, fields))
        self.last_id = entry_id
        if self.entries_added < INT64_MAX:
            self.entries_added += 1

    def get(self, entry_id: int) -> list[bytes] | None:
        found: list[Entry] = []
        node = self._nodes.at_or_before(entry_id)
        if node is not None:
            node.read(found, entry_id, entry_id, 1, False)
        return found[0][1] if found else None

    def between(self, low: int, high: int, count: int) -> list[Entry]:
        """The first `count` entries from `low` to `high`, both included."""
        found: list[Entry] = []
        node = self._nodes.at_or_before(low)
        if node is None:
            node = self._nodes.first()
        while node is not None:
            node.read(found, low, high, count, False)
            base = self._nodes.id_from(node.base() + 1) if len(found) < count else None
            node = None if base is None or base > high else self._nodes.get(base)
        return found

    def between_reversed(self, low: int, high: int, count: int) -> list[Entry]:
        found: list[Entry] = []
        node = self._nodes.at_or_before(high)
        while node is not None and len(found) < count and node.top_id() >= low:
            node.read(found, low, high, count, True)
            node = self._nodes.at_or_before(node.base() - 1)
        return found

    def delete(self, entry_id: int) -> bool:
        if self.get(entry_id) is None:
            return False
        self._delete_from(self._nodes.at_or_before(entry_id), entry_id, 1)
        self.max_deleted_id = max(self.max_deleted_id, entry_id)
        return True

    def count_below(self, entry_id: int, at_most: int, whole_nodes: bool) -> int:
        """How many entries have a lower id. The work is bounded by `at_most`."""
        count = 0
        for _, node in self._nodes.items_from(0):
            if count >= at_most or node.end_id() >= entry_id:
                below = 0 if whole_nodes else node.count_below(entry_id)
                count += below
                if count >= at_most or below < node.length:
                    break
            else:
                count += node.length
        return min(count, at_most)

    def trim(self, count: int, whole_nodes: bool) -> int:
        """Remove the oldest `count` entries, or as many as make whole nodes. Says how many."""
        removed = 0
        while removed < count and self._length:
            node = self._nodes.first()
            step = min(node.length, count - removed)
            if whole_nodes and step < node.length:
                break
            self._delete_from(node, 0, step)
            removed += step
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

    def _delete_from(self, node: Node, low: int, count: int) -> None:
        """The node has at least `count` entries from the id `low` on."""
        if count == node.length:
            self._nodes.pop(node.base())
        else:
            self._own(node).delete(low, count)
        self._length -= count

    def _own(self, node: Node) -> Node:
        if node.generation != self._nodes.generation:
            node = node.copy()
            node.generation = self._nodes.generation
            self._nodes.put(node.base(), node)
        return node
