"""Streams in RDB: nodes of entries, then counters, then consumer groups."""

from collections.abc import Iterator
from typing import Final

from keydbpy.datatypes.streams import MAX_PART, UNKNOWN, Block, Group, Stream, make_id, split_id
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.compact import ListpackWriter, read_listpack
from keydbpy.persistence.rdb.data_type import Origin
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.output import (
    aux_prefix,
    write_aux,
    write_length,
    write_string,
    write_time,
)
from keydbpy.persistence.rdb.source import Source
from keydbpy.protocol.numbers import try_integer

_DELETED: Final = 1
_SAME_NAMES: Final = 2
_ID_BYTES: Final = 16
_SIGN_BIT: Final = 1 << 63
_DAMAGED_NODE: Final = "a stream's node is damaged"
_NEWER_FIELDS: Final = aux_prefix(rdb.AUX_STREAM)


def save_stream(out: bytearray, stream: Stream, kind: int) -> Iterator[None]:
    write_stream(out, stream, kind)
    if kind == rdb.STREAM:
        write_aux(out, rdb.AUX_STREAM, newer_fields(stream))
    yield


def load_stream(source: Source, kind: int, origin: Origin) -> Stream:
    stream = read_stream(source, kind)
    if source.accept(_NEWER_FIELDS):
        read_newer_fields(source.string(), stream)
    return stream


def write_stream(out: bytearray, stream: Stream, kind: int) -> None:
    """`kind` is STREAM, which leaves out what `newer_fields` gives, or STREAM_3."""
    write_length(out, len(stream.blocks))
    for block in stream.blocks:
        write_string(out, block.ids[0].to_bytes(_ID_BYTES, "big"))
        write_string(out, _node(block))
    write_length(out, stream.length())
    _write_id(out, stream.last_id)
    if kind == rdb.STREAM_3:
        _write_id(out, stream.first_id())
        _write_id(out, stream.max_deleted_id)
        write_length(out, stream.entries_added)
    write_length(out, len(stream.groups))
    for name, group in stream.groups.items():
        write_string(out, name)
        _write_group(out, group, kind)


def read_stream(source: Source, kind: int) -> Stream:
    stream = Stream()
    for _ in range(source.length()):
        base = source.string()
        if len(base) != _ID_BYTES:
            raise RdbError(_DAMAGED_NODE)
        _read_node(stream, int.from_bytes(base, "big"), _Items(read_listpack(source.string())))
    length = source.length()
    stream.last_id = _read_id(source)
    if length != stream.length() or stream.last_id < stream.top_id():
        raise RdbError("a stream's counters do not match its entries")
    if kind >= rdb.STREAM_2:
        _read_id(source)
        _read_counters(source, stream)
    for _ in range(source.length()):
        name = source.string()
        if name in stream.groups:
            raise RdbError("a stream has the same group twice")
        stream.groups[name] = _read_group(source, stream, kind)
    return stream


def newer_fields(stream: Stream) -> bytes:
    """What version 9 has no place for, with groups and consumers in the order of the value."""
    out = bytearray()
    _write_id(out, stream.max_deleted_id)
    write_length(out, stream.entries_added)
    for group in stream.groups.values():
        write_length(out, group.entries_read & MAX_PART)
        for consumer in group.consumers.values():
            write_time(out, consumer.active_time)
    return bytes(out)


def read_newer_fields(data: bytes, stream: Stream) -> None:
    source = Source(data)
    _read_counters(source, stream)
    for group in stream.groups.values():
        group.entries_read = _as_signed(source.length())
        for consumer in group.consumers.values():
            consumer.active_time = source.signed(8)


def _node(block: Block) -> bytes:
    """The first entry's names are written once, for all the entries that share them."""
    node = ListpackWriter()
    names = block.fields[0][::2]
    base_ms, base_sequence = split_id(block.ids[0])
    for number in (len(block.ids), 0, len(names)):
        node.add_integer(number)
    for name in names:
        node.add_string(name)
    node.add_integer(0)
    for entry_id, fields in zip(block.ids, block.fields, strict=True):
        ms, sequence = split_id(entry_id)
        same_names = fields[::2] == names
        node.add_integer(_SAME_NAMES if same_names else 0)
        node.add_integer(_as_signed(ms - base_ms))
        node.add_integer(_as_signed(sequence - base_sequence))
        if not same_names:
            node.add_integer(len(fields) // 2)
        for item in fields[1::2] if same_names else fields:
            node.add_string(item)
        node.add_integer(3 + (len(names) if same_names else len(fields) + 1))
    return node.finish()


def _write_group(out: bytearray, group: Group, kind: int) -> None:
    _write_id(out, group.last_id)
    if kind == rdb.STREAM_3:
        write_length(out, group.entries_read & MAX_PART)
    write_length(out, len(group.pending))
    for entry_id in group.pending_ids:
        delivery = group.pending[entry_id]
        out.extend(entry_id.to_bytes(_ID_BYTES, "big"))
        write_time(out, delivery.time)
        write_length(out, delivery.count & MAX_PART)
    write_length(out, len(group.consumers))
    for name, consumer in group.consumers.items():
        write_string(out, name)
        write_time(out, consumer.seen_time)
        if kind == rdb.STREAM_3:
            write_time(out, consumer.active_time)
        write_length(out, len(consumer.pending_ids))
        for entry_id in consumer.pending_ids:
            out.extend(entry_id.to_bytes(_ID_BYTES, "big"))


class _Items:
    """A node's items, taken from the front."""

    def __init__(self, items: list[bytes]) -> None:
        self._items: Final = items
        self._position = 0

    def remain(self) -> bool:
        return self._position < len(self._items)

    def take(self, count: int) -> list[bytes]:
        if not 0 < count <= len(self._items) - self._position:
            raise RdbError(_DAMAGED_NODE)
        self._position += count
        return self._items[self._position - count : self._position]

    def integer(self) -> int:
        number = try_integer(self.take(1)[0])
        if number is None:
            raise RdbError(_DAMAGED_NODE)
        return number


def _read_node(stream: Stream, base: int, items: _Items) -> None:
    base_ms, base_sequence = split_id(base)
    items.take(2)
    names = items.take(items.integer())
    items.take(1)
    while items.remain():
        flags = items.integer()
        ms = (base_ms + items.integer()) & MAX_PART
        entry_id = make_id(ms, (base_sequence + items.integer()) & MAX_PART)
        if flags & _SAME_NAMES:
            values = items.take(len(names))
            fields = [item for pair in zip(names, values, strict=True) for item in pair]
        else:
            fields = items.take(2 * items.integer())
        items.take(1)
        if not flags & _DELETED:
            if entry_id <= stream.top_id():
                raise RdbError("a stream's entries are out of order")
            stream.append(entry_id, fields)


def _read_counters(source: Source, stream: Stream) -> None:
    stream.max_deleted_id = _read_id(source)
    stream.entries_added = source.length()
    if not stream.length() <= stream.entries_added < _SIGN_BIT:
        raise RdbError("a stream's count of added entries is impossible")


def _read_group(source: Source, stream: Stream, kind: int) -> Group:
    group = Group(_read_id(source), UNKNOWN)
    if kind >= rdb.STREAM_2:
        group.entries_read = _as_signed(source.length())
    else:
        group.entries_read = stream.added_up_to(group.last_id)
    unowned: dict[bytes, tuple[int, int]] = {}
    for _ in range(source.length()):
        raw_id = source.take(_ID_BYTES)
        unowned[raw_id] = (source.signed(8), _as_signed(source.length()))
    for _ in range(source.length()):
        name = source.string()
        if name in group.consumers:
            raise RdbError("a group has the same consumer twice")
        seen = source.signed(8)
        active = source.signed(8) if kind == rdb.STREAM_3 else seen
        consumer = group.add_consumer(name, seen, active)
        for _ in range(source.length()):
            raw_id = source.take(_ID_BYTES)
            if raw_id not in unowned:
                raise RdbError("a consumer holds an entry that is not pending in its group")
            time, count = unowned.pop(raw_id)
            group.deliver(int.from_bytes(raw_id, "big"), consumer, time, count)
    if unowned:
        raise RdbError("a group has a pending entry that no consumer holds")
    return group


def _write_id(out: bytearray, entry_id: int) -> None:
    ms, sequence = split_id(entry_id)
    write_length(out, ms)
    write_length(out, sequence)


def _read_id(source: Source) -> int:
    ms = source.length()
    return make_id(ms, source.length())


def _as_signed(number: int) -> int:
    return ((number + _SIGN_BIT) & MAX_PART) - _SIGN_BIT
