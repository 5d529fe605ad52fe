"""Streams in RDB: nodes of entries, then counters, then consumer groups."""

from collections.abc import Iterator
from typing import Final

from keydbpy.datatypes.streams.groups import NOBODY, RELEASED, UNKNOWN, Group
from keydbpy.datatypes.streams.ids import MAX_PART, make_id, split_id
from keydbpy.datatypes.streams.nodes import load_node
from keydbpy.datatypes.streams.receipts import (
    DEFAULT_SECONDS,
    DEFAULT_SIZE,
    MAX_SECONDS,
    MAX_SIZE,
    Receipts,
)
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.data_type import Origin
from keydbpy.persistence.rdb.format import Audience, RdbError
from keydbpy.persistence.rdb.output import (
    aux_prefix,
    write_aux,
    write_length,
    write_string,
    write_time,
)
from keydbpy.persistence.rdb.source import Source

_ID_BYTES: Final = 16
_SIGN_BIT: Final = 1 << 63
_NEWER_FIELDS: Final = aux_prefix(rdb.AUX_STREAM)
_RECEIPTS: Final = aux_prefix(rdb.AUX_RECEIPTS)


def stream_kind_for(stream: Stream, audience: Audience) -> int:
    """From the oldest kind, a loader works out the counters as if no entry had been deleted."""
    if audience is Audience.PAYLOAD:
        return rdb.STREAM_3
    if audience is Audience.EVERY_SERVER_IF_HARMLESS:
        return rdb.STREAM_2 if stream.max_deleted_id else rdb.STREAM
    return rdb.STREAM_2 if audience is Audience.REPLICA else rdb.STREAM


def save_stream(out: bytearray, stream: Stream, kind: int) -> Iterator[None]:
    write_length(out, stream.node_count())
    for node in stream.nodes():
        write_string(out, node.base().to_bytes(_ID_BYTES, "big"))
        write_string(out, node.dump())
        yield
    write_length(out, stream.length())
    _write_id(out, stream.last_id)
    if kind >= rdb.STREAM_2:
        _write_id(out, stream.first_id())
        _write_id(out, stream.max_deleted_id)
        write_length(out, stream.entries_added)
    write_length(out, len(stream.groups))
    for name, group in stream.groups.items():
        write_string(out, name)
        yield from _save_group(out, group, kind)
    if kind != rdb.STREAM_3:
        write_aux(out, rdb.AUX_STREAM, _newer_fields(stream))
    if stream.receipts is not None:
        write_aux(out, rdb.AUX_RECEIPTS, _receipts_field(stream.receipts))


def load_stream(source: Source, kind: int, origin: Origin) -> Stream:
    stream = Stream()
    for _ in range(source.length()):
        _read_node(source, stream)
    # Redis has saved counters that lag behind the entries, and loads them. The entries count.
    source.length()
    stream.last_id = max(_read_id(source), stream.top_id())
    stream.entries_added = stream.length()
    if kind >= rdb.STREAM_2:
        _read_id(source)
        _read_counters(source, stream)
    for _ in range(source.length()):
        name = source.string()
        if name in stream.groups:
            raise RdbError("a stream has the same group twice")
        stream.groups[name] = _read_group(source, stream, kind)
    if kind >= rdb.STREAM_4:
        receipts = _read_receipts(source)
        # Redis saves its default limits with every stream.
        if receipts.producers or (receipts.seconds, receipts.size) != (
            DEFAULT_SECONDS,
            DEFAULT_SIZE,
        ):
            stream.receipts = receipts
        # Two statistics.
        source.length()
        source.length()
    if source.accept(_NEWER_FIELDS):
        _read_newer_fields(Source(source.string()), stream)
    if source.accept(_RECEIPTS):
        stream.receipts = _read_receipts(Source(source.string()))
    return stream


def _newer_fields(stream: Stream) -> bytes:
    """What the oldest kind has no place for, with groups and consumers in the value's order."""
    out = bytearray()
    _write_id(out, stream.max_deleted_id)
    write_length(out, stream.entries_added)
    for group in stream.groups.values():
        write_length(out, group.entries_read & MAX_PART)
        for consumer in group.consumers.values():
            write_time(out, consumer.active_time)
    return bytes(out)


def _read_newer_fields(source: Source, stream: Stream) -> None:
    _read_counters(source, stream)
    for group in stream.groups.values():
        group.entries_read = _as_signed(source.length())
        for consumer in group.consumers.values():
            consumer.active_time = source.signed(8)


def _save_group(out: bytearray, group: Group, kind: int) -> Iterator[None]:
    _write_id(out, group.last_id)
    if kind >= rdb.STREAM_2:
        write_length(out, group.entries_read & MAX_PART)
    write_length(out, group.pending.size)
    for entry_id, delivery in group.pending.items_from(0):
        out.extend(entry_id.to_bytes(_ID_BYTES, "big"))
        write_time(out, delivery.time)
        write_length(out, delivery.count & MAX_PART)
        yield
    write_length(out, len(group.consumers))
    for name, consumer in group.consumers.items():
        write_string(out, name)
        write_time(out, consumer.seen_time)
        if kind == rdb.STREAM_3:
            write_time(out, consumer.active_time)
        write_length(out, consumer.pending.size)
        for entry_id, _ in consumer.pending.items_from(0):
            out.extend(entry_id.to_bytes(_ID_BYTES, "big"))
            yield


def _read_node(source: Source, stream: Stream) -> None:
    raw_base = source.string()
    if len(raw_base) != _ID_BYTES:
        raise RdbError("a stream's node has no id")
    try:
        node = load_node(int.from_bytes(raw_base, "big"), source.string())
    except ValueError as error:
        raise RdbError(str(error)) from None
    if node.length:
        if node.first_id() == 0 or (stream.length() and node.base() <= stream.top_id()):
            raise RdbError("a stream's entries are out of order")
        stream.add_node(node)


def _read_counters(source: Source, stream: Stream) -> None:
    stream.max_deleted_id = _read_id(source)
    added = source.length()
    if added >= _SIGN_BIT:
        raise RdbError("a stream's count of added entries is impossible")
    stream.entries_added = max(added, stream.length())


def _receipts_field(receipts: Receipts) -> bytes:
    """Laid out as in Redis's own kind: two limits, then each producer's messages."""
    out = bytearray()
    for number in (receipts.seconds, receipts.size, len(receipts.producers)):
        write_length(out, number)
    for producer, messages in receipts.producers.items():
        write_string(out, producer)
        write_length(out, len(messages))
        for message, entry_id in messages.items():
            write_string(out, message)
            _write_id(out, entry_id)
    return bytes(out)


def _read_receipts(source: Source) -> Receipts:
    receipts = Receipts(source.length(), source.length())
    if not (0 < receipts.seconds <= MAX_SECONDS and 0 < receipts.size <= MAX_SIZE):
        raise RdbError("a stream's limits for idempotence are impossible")
    for _ in range(source.length()):
        producer = source.string()
        for _ in range(source.length()):
            receipts.add(producer, source.string(), _read_id(source))
    return receipts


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
        active = source.signed(8) if kind >= rdb.STREAM_3 else seen
        consumer = group.add_consumer(name, seen, active)
        for _ in range(source.length()):
            raw_id = source.take(_ID_BYTES)
            if raw_id not in unowned:
                raise RdbError("a consumer holds an entry that is not pending in its group")
            time, count = unowned.pop(raw_id)
            group.deliver([int.from_bytes(raw_id, "big")], consumer, time, count)
    for _ in range(source.length() if kind >= rdb.STREAM_5 else 0):
        raw_id = source.take(_ID_BYTES)
        if raw_id not in unowned:
            raise RdbError("an entry was released that is not pending in its group")
        nobody = group.consumers.get(NOBODY) or group.add_consumer(NOBODY, RELEASED)
        group.deliver([int.from_bytes(raw_id, "big")], nobody, RELEASED, unowned.pop(raw_id)[1])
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
