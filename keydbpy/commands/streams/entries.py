"""Commands that read ranges of a stream, delete entries and set its counters."""

from keydbpy.commands.streams.ids import entries_reply, parse_end, parse_id, parse_start
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import DELETE, INSPECT, READ, UPDATE, Keys
from keydbpy.protocol.numbers import INT64_MAX, integer
from keydbpy.protocol.replies import NO_SUCH_KEY, NULL_ARRAY, OK, SYNTAX_ERROR, CommandError, Reply


@command(
    "xlen", "key", 2, "readonly fast @stream", Keys(INSPECT), about="Count a stream's entries."
)
def xlen(call: Call, args: list[bytes]) -> Reply:
    stream = call.typed(args[1], Stream)
    return 0 if stream is None else stream.length()


@command(
    "xrange",
    "key start end [COUNT count]",
    -4,
    "readonly @stream",
    Keys(READ),
    about="Get the entries between two ids, oldest first.",
)
def xrange(call: Call, args: list[bytes]) -> Reply:
    return _range(call, args, parse_start(args[2]), parse_end(args[3]), reverse=False)


@command(
    "xrevrange",
    "key end start [COUNT count]",
    -4,
    "readonly @stream",
    Keys(READ),
    about="Get the entries between two ids, newest first.",
)
def xrevrange(call: Call, args: list[bytes]) -> Reply:
    return _range(call, args, parse_start(args[3]), parse_end(args[2]), reverse=True)


@command(
    "xdel",
    "key id [id ...]",
    -3,
    "write fast @stream",
    Keys(DELETE),
    about="Delete entries from a stream.",
)
def xdel(call: Call, args: list[bytes]) -> Reply:
    stream = call.typed(args[1], Stream)
    if stream is None:
        return 0
    ids = [parse_id(text) for text in args[2:]]
    deleted = sum([int(stream.delete(entry_id)) for entry_id in ids])
    if deleted:
        call.changed(args[1], events.STREAM, b"xdel")
    return deleted


@command(
    "xsetid",
    "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
    -3,
    "write denyoom fast @stream",
    Keys(UPDATE),
    about="Set a stream's last id and its counters.",
)
def xsetid(call: Call, args: list[bytes]) -> Reply:
    last_id = parse_id(args[2])
    entries_added, max_deleted_id = _counters(args, last_id)
    stream = call.typed(args[1], Stream)
    if stream is None:
        raise CommandError(NO_SUCH_KEY)
    if last_id < stream.max_deleted_id:
        raise _too_small("ID", "current max_deleted_entry_id")
    if last_id < stream.top_id():
        raise _too_small("ID", "the target stream top item")
    if entries_added is not None:
        if entries_added < stream.length():
            raise _too_small("entries_added", "the target stream length")
        stream.entries_added = entries_added
    stream.last_id = last_id
    stream.max_deleted_id = max_deleted_id or stream.max_deleted_id
    call.count_change()
    call.notify(args[1], events.STREAM, b"xsetid")
    return OK


def _range(call: Call, args: list[bytes], low: int, high: int, reverse: bool) -> Reply:
    count = INT64_MAX
    for position in range(4, len(args), 2):
        if args[position].upper() != b"COUNT" or position + 1 == len(args):
            raise CommandError(SYNTAX_ERROR)
        count = integer(args[position + 1])
    stream = call.typed(args[1], Stream)
    if stream is None:
        return []
    if count <= 0:
        return NULL_ARRAY
    if reverse:
        return entries_reply(stream.between_reversed(low, high, count))
    return entries_reply(stream.between(low, high, count))


def _counters(args: list[bytes], last_id: int) -> tuple[int | None, int]:
    entries_added = None
    max_deleted_id = 0
    for position in range(3, len(args), 2):
        word = args[position].upper() if position + 1 < len(args) else b""
        if word == b"ENTRIESADDED":
            entries_added = integer(args[position + 1])
            if entries_added < 0:
                raise CommandError("ERR entries_added must be positive")
        elif word == b"MAXDELETEDID":
            max_deleted_id = parse_id(args[position + 1])
            if last_id < max_deleted_id:
                raise _too_small("ID", "the provided max_deleted_entry_id")
        else:
            raise CommandError(SYNTAX_ERROR)
    return entries_added, max_deleted_id


def _too_small(what: str, than: str) -> CommandError:
    return CommandError(f"ERR The {what} specified in XSETID is smaller than {than}")
