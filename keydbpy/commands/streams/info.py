"""XINFO: describes a stream, its groups and their consumers."""

from itertools import islice
from typing import Final

from keydbpy.commands.arguments import misused
from keydbpy.commands.streams.ids import entries_reply
from keydbpy.commands.streams.open_group import group_of
from keydbpy.datatypes.streams.groups import UNKNOWN, Consumer, Group
from keydbpy.datatypes.streams.ids import MAX_ID, format_id
from keydbpy.datatypes.streams.nodes import Entry
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ, Keys
from keydbpy.protocol.numbers import INT64_MAX, integer
from keydbpy.protocol.replies import NO_SUCH_KEY, CommandError, Reply

_FULL_COUNT: Final = 10


@command(
    "xinfo|stream",
    "key [FULL [COUNT count]]",
    -3,
    "readonly @stream",
    Keys(READ, 2),
    about="Describe a stream, or with FULL its entries, groups and consumers too.",
)
def describe_stream(call: Call, args: list[bytes]) -> Reply:
    stream = _stream(call, args[2])
    facts: dict[str, Reply] = {
        "length": stream.length(),
        # There is no radix tree. These describe the map of nodes that does its job.
        "radix-tree-keys": stream.node_count(),
        "radix-tree-nodes": stream.node_count() + 1,
        "last-generated-id": format_id(stream.last_id),
        "max-deleted-entry-id": format_id(stream.max_deleted_id),
        "entries-added": stream.entries_added,
        "recorded-first-entry-id": format_id(stream.first_id()),
    }
    if stream.receipts is not None:
        facts["idmp-duration"] = stream.receipts.seconds
        facts["idmp-maxsize"] = stream.receipts.size
        facts["pids-tracked"] = len(stream.receipts.producers)
        facts["iids-tracked"] = stream.receipts.count()
    if len(args) == 3:
        facts["groups"] = len(stream.groups)
        facts["first-entry"] = _only(stream.between(0, MAX_ID, 1))
        facts["last-entry"] = _only(stream.between_reversed(0, MAX_ID, 1))
    else:
        count = _full_count(args)
        facts["entries"] = entries_reply(stream.between(0, MAX_ID, count))
        facts["groups"] = [_full_group(stream, name, count) for name in sorted(stream.groups)]
    return facts


@command(
    "xinfo|groups",
    "key",
    3,
    "readonly @stream",
    Keys(READ, 2),
    about="List a stream's groups, with how far behind each is.",
)
def describe_groups(call: Call, args: list[bytes]) -> Reply:
    stream = _stream(call, args[2])
    rows: list[Reply] = []
    for name in sorted(stream.groups):
        group = stream.groups[name]
        sizes = {"name": name, "consumers": len(group.consumers), "pending": group.pending.size}
        rows.append({**sizes, **_progress(stream, group)})
    return rows


@command(
    "xinfo|consumers",
    "key group",
    4,
    "readonly @stream",
    Keys(READ, 2),
    about="List a group's consumers, with how long each has been idle.",
)
def describe_consumers(call: Call, args: list[bytes]) -> Reply:
    group = group_of(_stream(call, args[2]), args[2], args[3])
    now = call.now()
    return [
        {
            "name": consumer.name,
            "pending": consumer.pending.size,
            "idle": max(now - consumer.seen_time, 0),
            "inactive": -1 if consumer.active_time == UNKNOWN else now - consumer.active_time,
        }
        for consumer in _consumers(group)
    ]


def _stream(call: Call, key: bytes) -> Stream:
    stream = call.typed(key, Stream)
    if stream is None:
        raise CommandError(NO_SUCH_KEY)
    return stream


def _only(entries: list[Entry]) -> Reply:
    return entries_reply(entries)[0] if entries else None


def _consumers(group: Group) -> list[Consumer]:
    return [group.consumers[name] for name in sorted(group.consumers)]


def _full_count(args: list[bytes]) -> int:
    counted = len(args) == 6 and args[4].upper() == b"COUNT"
    if args[3].upper() != b"FULL" or not (counted or len(args) == 4):
        raise misused(args)
    count = integer(args[5]) if counted else _FULL_COUNT
    return _FULL_COUNT if count < 0 else count or INT64_MAX


def _progress(stream: Stream, group: Group) -> dict[str, Reply]:
    return {
        "last-delivered-id": format_id(group.last_id),
        "entries-read": None if group.entries_read == UNKNOWN else group.entries_read,
        "lag": stream.lag_of(group),
    }


def _full_group(stream: Stream, name: bytes, count: int) -> Reply:
    group = stream.groups[name]
    pending: list[Reply] = []
    for entry_id, delivery in islice(group.pending.items_from(0), count):
        pending.append([format_id(entry_id), delivery.consumer, delivery.time, delivery.count])
    return {
        "name": name,
        **_progress(stream, group),
        "pel-count": group.pending.size,
        "pending": pending,
        "consumers": [_full_consumer(consumer, count) for consumer in _consumers(group)],
    }


def _full_consumer(consumer: Consumer, count: int) -> Reply:
    return {
        "name": consumer.name,
        "seen-time": consumer.seen_time,
        "active-time": consumer.active_time,
        "pel-count": consumer.pending.size,
        "pending": [
            [format_id(entry_id), delivery.time, delivery.count]
            for entry_id, delivery in islice(consumer.pending.items_from(0), count)
        ],
    }
