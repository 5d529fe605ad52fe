"""A run of a stream's entries. Compiled, `nodes.pyx` takes this module's place.

There a node is kept as an RDB holds it, in a listpack:

    live count, deleted count, name count, names..., 0, entries...

An entry is `flags, ms, sequence, values..., item count` if it has the node's names, and otherwise
`flags, ms, sequence, field count, name, value..., item count`. Its id is relative to the node's
base. A deleted entry stays, with a flag. Only the live ones need be in order: a stream's last id
can be set back.
"""

from __future__ import annotations

from typing import Final, TypeAlias

from keydbpy.datatypes import listpack
from keydbpy.datatypes.streams.ids import MAX_PART, make_id, split_id
from keydbpy.protocol.numbers import try_integer

# An id, and then name, value, name, value.
Entry: TypeAlias = tuple[int, list[bytes]]

_DELETED: Final = 1
_SAME_NAMES: Final = 2
_SIGN_BIT: Final = 1 << 63
_EMPTY_LISTPACK: Final = 7
# The listpack's header and end, and the two counts while they are small.
_FRAME: Final = 11
_MAX_SIZE: Final = 1 << 30
_DAMAGED: Final = "a stream's node is damaged"


class Node:
    """Made by `new_node` or `load_node`. `generation` is for its stream to use."""

    def __init__(self, base: int, names: list[bytes]) -> None:
        self.generation = 0
        self.length = 0
        self._base: Final = base
        self._names: Final = names
        self._entries: list[tuple[int, int, list[bytes]]] = []
        self._size = _FRAME + _size_of([b"%d" % len(names), *names, b"0"])

    def base(self) -> int:
        """The id that it began with."""
        return self._base

    def first_id(self) -> int:
        return next(entry_id for flags, entry_id, _ in self._entries if not flags & _DELETED)

    def top_id(self) -> int:
        return next(entry_id for flags, entry_id, _ in self._entries[::-1] if not flags & _DELETED)

    def end_id(self) -> int:
        """The highest id, counting deleted entries."""
        return max([entry_id for _, entry_id, _ in self._entries])

    def size(self) -> int:
        """About the size of `dump`."""
        return self._size

    def copy(self) -> Node:
        twin = Node(self._base, self._names)
        twin.length, twin._entries, twin._size = self.length, self._entries.copy(), self._size
        return twin

    def has_room(self, fields: list[bytes], max_entries: int, max_bytes: int) -> bool:
        """By Redis's rule, so that nodes end where its do. A limit of 0 is no limit."""
        size = self._size + sum([len(field) for field in fields])
        is_full = 0 < max_entries <= len(self._entries)
        return not is_full and size < min(max_bytes or _MAX_SIZE, _MAX_SIZE)

    def append(self, entry_id: int, fields: list[bytes]) -> None:
        """The id must be above `top_id`. If memory runs out, nothing has changed."""
        self._add(_SAME_NAMES if fields[::2] == self._names else 0, entry_id, fields.copy())

    def read(self, found: list[Entry], low: int, high: int, count: int, reverse: bool) -> None:
        """Add its entries from `low` to `high`, both included, until `found` has `count`."""
        for flags, entry_id, fields in self._entries[::-1] if reverse else self._entries:
            if low <= entry_id <= high and not flags & _DELETED and len(found) < count:
                found.append((entry_id, fields.copy()))

    def count_below(self, limit: int) -> int:
        return sum([i < limit and not flags & _DELETED for flags, i, _ in self._entries])

    def delete(self, low: int, count: int) -> None:
        """Delete the first `count` entries from the id `low` on."""
        for place, (flags, entry_id, fields) in enumerate(self._entries):
            if entry_id >= low and not flags & _DELETED and count > 0:
                self._entries[place] = (flags | _DELETED, entry_id, fields)
                self.length -= 1
                count -= 1

    def dump(self) -> bytes:
        counts = (self.length, len(self._entries) - self.length, len(self._names))
        items = [b"%d" % count for count in counts] + self._names + [b"0"]
        for flags, entry_id, fields in self._entries:
            items += self._items(flags, entry_id, fields)
        return listpack.pack(items)

    def _add(self, flags: int, entry_id: int, fields: list[bytes]) -> None:
        self._size += _size_of(self._items(flags, entry_id, fields))
        self._entries.append((flags, entry_id, fields))
        self.length += not flags & _DELETED

    def _items(self, flags: int, entry_id: int, fields: list[bytes]) -> list[bytes]:
        items = [b"%d" % flags]
        for part, base in zip(split_id(entry_id), split_id(self._base), strict=True):
            items.append(b"%d" % (((part - base + _SIGN_BIT) & MAX_PART) - _SIGN_BIT))
        items += fields[1::2] if flags & _SAME_NAMES else [b"%d" % (len(fields) // 2), *fields]
        return [*items, b"%d" % len(items)]


def new_node(entry_id: int, fields: list[bytes]) -> Node:
    node = Node(entry_id, fields[::2])
    node.append(entry_id, fields)
    return node


def load_node(base: int, data: bytes) -> Node:
    """Safe for any bytes: raises `ValueError`. The node may have no live entry."""
    items = _Items(listpack.unpack(data))
    live, deleted = items.integer(), items.integer()
    names = items.take(items.integer())
    node = Node(base, names)
    base_ms, base_sequence = split_id(base)
    lowest = base
    _require(items.integer() == 0)
    while items.position < items.count:
        start = items.position
        flags = items.integer()
        ms = (base_ms + items.integer()) & MAX_PART
        entry_id = make_id(ms, (base_sequence + items.integer()) & MAX_PART)
        if flags & _SAME_NAMES:
            pairs = zip(names, items.take(len(names)), strict=True)
            fields = [item for pair in pairs for item in pair]
        else:
            fields = items.take(2 * items.integer())
        _require(0 <= flags <= _DELETED | _SAME_NAMES and items.position - start == items.integer())
        if not flags & _DELETED:
            _require(entry_id >= lowest)
            lowest = entry_id + 1
        node._add(flags, entry_id, fields)
    _require((live, live + deleted) == (node.length, len(node._entries)))
    return node


class _Items:
    """A node's items, taken from the front."""

    def __init__(self, items: list[bytes]) -> None:
        self.position = 0
        self.count: Final = len(items)
        self._items: Final = items

    def take(self, count: int) -> list[bytes]:
        _require(0 < count <= self.count - self.position)
        self.position += count
        return self._items[self.position - count : self.position]

    def integer(self) -> int:
        number = try_integer(self.take(1)[0])
        if number is None:
            raise ValueError(_DAMAGED)
        return number


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError(_DAMAGED)


def _size_of(items: list[bytes]) -> int:
    return len(listpack.pack(items)) - _EMPTY_LISTPACK
