"""Finds streams, groups and consumers for commands, and journals what changes in them.

A change to a group is not a change to its key: as in Redis, it breaks no `WATCH`.
"""

from typing import Final

from keydbpy.datatypes.streams.groups import Consumer, Group
from keydbpy.datatypes.streams.ids import format_id
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import format_integer
from keydbpy.protocol.replies import NO_SUCH_KEY, CommandError, to_text


class OpenGroup:
    """A group, with the names that effects on it need. It lasts for one command."""

    def __init__(self, call: Call, key: bytes, name: bytes, stream: Stream, group: Group) -> None:
        self.call: Final = call
        self.key: Final = key
        self.name: Final = name
        self.stream: Final = stream
        self.group: Final = group

    def consumer(self, name: bytes) -> Consumer:
        """The consumer who is asking, made if it is new."""
        consumer = self.group.consumers.get(name)
        if consumer is None:
            consumer = self.group.add_consumer(name, self.call.now())
            self.call.notify(self.key, events.STREAM, b"xgroup-createconsumer")
            self._record([b"XGROUP", b"CREATECONSUMER", self.key, self.name, name])
        consumer.seen_time = self.call.now()
        return consumer

    def deliver(self, consumer: Consumer, ids: list[int], time: int, count: int) -> None:
        self.group.deliver(ids, consumer, time, count)
        self._record(
            [b"XCLAIM", self.key, self.name, consumer.name, b"0"]
            + [format_id(entry_id) for entry_id in ids]
            + [b"TIME", format_integer(time), b"RETRYCOUNT", format_integer(count)]
            + [b"FORCE", b"JUSTID"]
        )

    def forget(self, entry_id: int) -> None:
        """Drop the delivery of an entry that is no longer in the stream."""
        if self.group.acknowledge(entry_id):
            self._record([b"XACK", self.key, self.name, format_id(entry_id)])

    def move_to(self, last_id: int, entries_read: int) -> None:
        self.group.last_id = last_id
        self.group.entries_read = entries_read
        place = [format_id(last_id), b"ENTRIESREAD", format_integer(entries_read)]
        self._record([b"XGROUP", b"SETID", self.key, self.name] + place)

    def _record(self, effect: list[bytes]) -> None:
        self.call.count_change()
        self.call.record(effect)


def open_group(call: Call, key: bytes, name: bytes, context: str = "") -> OpenGroup:
    stream = call.typed(key, Stream)
    group = None if stream is None else stream.groups.get(name)
    if stream is None or group is None:
        raise CommandError(
            f"NOGROUP No such key '{to_text(key)}' or consumer group '{to_text(name)}'{context}"
        )
    return OpenGroup(call, key, name, stream, group)


def stream_at(call: Call, key: bytes) -> Stream:
    stream = call.typed(key, Stream)
    if stream is None:
        raise CommandError(NO_SUCH_KEY)
    return stream


def group_of(stream: Stream, key: bytes, name: bytes) -> Group:
    group = stream.groups.get(name)
    if group is None:
        raise CommandError(
            f"NOGROUP No such consumer group '{to_text(name)}' for key name '{to_text(key)}'"
        )
    return group
