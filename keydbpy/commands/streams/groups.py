"""XGROUP: makes, moves and removes groups and consumers."""

from keydbpy.commands.arguments import misused
from keydbpy.commands.streams.ids import parse_bound, parse_id
from keydbpy.commands.streams.open_group import group_of
from keydbpy.datatypes.streams.groups import UNKNOWN, Group
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import DELETE, INSERT, UPDATE, Keys
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import OK, CommandError, Reply


@command(
    "xgroup|create",
    "key group <id|$> [MKSTREAM] [ENTRIESREAD entries-read]",
    -5,
    "write denyoom @stream",
    Keys(INSERT, 2),
    about="Make a consumer group that reads on from an id.",
)
def create(call: Call, args: list[bytes]) -> Reply:
    entries_read, makes_stream = _options(args, may_make_stream=True)
    key = args[2]
    stream = call.typed(key, Stream) if makes_stream else _existing_stream(call, key)
    if len(args) > 8:
        raise misused(args)
    last_id = None if args[4] == b"$" else parse_id(args[4])
    if stream is None:
        stream = Stream()
        call.put(key, stream)
        call.signal(key)
    if args[3] in stream.groups:
        raise CommandError("BUSYGROUP Consumer Group name already exists")
    stream.groups[args[3]] = Group(stream.last_id if last_id is None else last_id, entries_read)
    _changed(call, key, b"xgroup-create")
    return OK


@command(
    "xgroup|setid",
    "key group <id|$> [ENTRIESREAD entries-read]",
    -5,
    "write @stream",
    Keys(UPDATE, 2),
    about="Set the id that a group reads on from.",
)
def setid(call: Call, args: list[bytes]) -> Reply:
    entries_read, _ = _options(args, may_make_stream=False)
    stream = _existing_stream(call, args[2])
    group = group_of(stream, args[2], args[3])
    if len(args) > 7:
        raise misused(args)
    group.last_id = stream.last_id if args[4] == b"$" else parse_bound(args[4])
    group.entries_read = entries_read
    _changed(call, args[2], b"xgroup-setid")
    return OK


@command(
    "xgroup|destroy",
    "key group",
    4,
    "write @stream",
    Keys(DELETE, 2),
    about="Remove a group, with its consumers and pending entries.",
)
def destroy(call: Call, args: list[bytes]) -> Reply:
    if _existing_stream(call, args[2]).groups.pop(args[3], None) is None:
        return 0
    _changed(call, args[2], b"xgroup-destroy")
    call.wake_waiters(args[2])
    return 1


@command(
    "xgroup|createconsumer",
    "key group consumer",
    5,
    "write denyoom @stream",
    Keys(INSERT, 2),
    about="Add a consumer to a group.",
)
def createconsumer(call: Call, args: list[bytes]) -> Reply:
    group = group_of(_existing_stream(call, args[2]), args[2], args[3])
    if args[4] in group.consumers:
        return 0
    group.add_consumer(args[4], call.now())
    _changed(call, args[2], b"xgroup-createconsumer")
    return 1


@command(
    "xgroup|delconsumer",
    "key group consumer",
    5,
    "write @stream",
    Keys(DELETE, 2),
    about="Remove a consumer, and count the pending entries that go with it.",
)
def delconsumer(call: Call, args: list[bytes]) -> Reply:
    group = group_of(_existing_stream(call, args[2]), args[2], args[3])
    consumer = group.consumers.get(args[4])
    if consumer is None:
        return 0
    group.remove_consumer(consumer)
    _changed(call, args[2], b"xgroup-delconsumer")
    return consumer.pending.size


def _options(args: list[bytes], may_make_stream: bool) -> tuple[int, bool]:
    entries_read = UNKNOWN
    makes_stream = False
    position = 5
    while position < len(args):
        word = args[position].upper()
        position += 1
        if word == b"MKSTREAM" and may_make_stream:
            makes_stream = True
        elif word == b"ENTRIESREAD" and position < len(args):
            entries_read = integer(args[position])
            if entries_read < UNKNOWN:
                raise CommandError("ERR value for ENTRIESREAD must be positive or -1")
            position += 1
        else:
            raise misused(args)
    return entries_read, makes_stream


def _existing_stream(call: Call, key: bytes) -> Stream:
    stream = call.typed(key, Stream)
    if stream is None:
        raise CommandError(
            "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may "
            "want to use the MKSTREAM option to create an empty stream automatically."
        )
    return stream


def _changed(call: Call, key: bytes, event: bytes) -> None:
    call.count_change()
    call.notify(key, events.STREAM, event)
