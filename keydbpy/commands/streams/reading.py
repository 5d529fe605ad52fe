"""XREAD and XREADGROUP, which wait for entries if asked to."""

from itertools import islice, pairwise
from typing import Final

from keydbpy.commands.arguments import whole_timeout
from keydbpy.commands.streams.ids import entries_reply, parse_id
from keydbpy.commands.streams.open_group import OpenGroup, open_group
from keydbpy.datatypes.streams.groups import UNKNOWN, Consumer, Group
from keydbpy.datatypes.streams.ids import MAX_ID, format_id
from keydbpy.datatypes.streams.nodes import Entry
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ, FoundKeys
from keydbpy.protocol.numbers import INT64_MAX, integer
from keydbpy.protocol.replies import (
    NULL_ARRAY,
    SYNTAX_ERROR,
    ByVersion,
    CommandError,
    MapReply,
    Reply,
    to_text,
)

_NO_WAIT: Final = -1
_NEW_ENTRIES: Final = MAX_ID
_OPTION_LENGTHS: Final = {b"BLOCK": 2, b"CLAIM": 2, b"COUNT": 2, b"GROUP": 3, b"NOACK": 1}
_STREAMS_SYNTAX: Final = "STREAMS key [key ...] id [id ...]"


class Request:
    """The arguments of either command."""

    def __init__(self, call: Call, args: list[bytes], grouped: bool) -> None:
        self.count = INT64_MAX
        self.timeout_ms = _NO_WAIT
        self.group: bytes | None = None
        self.consumer = b""
        self.acknowledges = True
        # Entries that have been pending for so many ms are taken before new ones.
        self.min_idle: int | None = None
        position = 1
        while position + 1 >= len(args) or args[position].upper() != b"STREAMS":
            position = self._take_option(call, args, position, grouped)
        half, odd = divmod(len(args) - position - 1, 2)
        if odd:
            name, symbol = ("xreadgroup", ">") if grouped else ("xread", "$")
            raise CommandError(
                f"ERR Unbalanced '{name}' list of streams: "
                f"for each stream key an ID or '{symbol}' must be specified."
            )
        self.keys: Final = args[position + 1 : position + 1 + half]
        self.ids: Final = args[position + 1 + half :]

    def _take_option(self, call: Call, args: list[bytes], position: int, grouped: bool) -> int:
        word = args[position].upper() if position < len(args) else b""
        after = position + _OPTION_LENGTHS.get(word, 0)
        if after == position or after > len(args):
            raise CommandError(SYNTAX_ERROR)
        if word == b"COUNT":
            count = integer(args[position + 1])
            self.count = count if count > 0 else INT64_MAX
        elif word == b"BLOCK":
            if call.client.kind == "script":
                raise CommandError(
                    f"ERR {to_text(args[0])} command is not allowed with BLOCK option from scripts"
                )
            self.timeout_ms = whole_timeout(call, args[position + 1])
        elif not grouped:
            raise CommandError(
                f"ERR The {word.decode()} option is only supported by XREADGROUP. "
                "You called XREAD instead."
            )
        elif word == b"GROUP":
            self.group = args[position + 1]
            self.consumer = args[position + 2]
        elif word == b"CLAIM":
            error = "ERR min-idle-time is not an integer or out of range"
            self.min_idle = integer(args[position + 1], error)
            if self.min_idle < 0:
                raise CommandError("ERR min-idle-time must be a positive integer")
        else:
            self.acknowledges = False
        return after


def _key_positions(args: list[bytes]) -> list[int]:
    position = 1
    while position < len(args) and args[position].upper() in _OPTION_LENGTHS:
        position += _OPTION_LENGTHS[args[position].upper()]
    half, odd = divmod(len(args) - position - 1, 2)
    if odd or half <= 0 or args[position].upper() != b"STREAMS":
        return []
    return list(range(position + 1, position + 1 + half))


@command(
    "xread",
    f"[COUNT count] [BLOCK milliseconds] {_STREAMS_SYNTAX}",
    -4,
    "readonly blocking @stream",
    FoundKeys(READ, _key_positions),
    about="Get the entries after an id from each of some streams, or wait for one.",
)
def xread(call: Call, args: list[bytes]) -> Reply:
    request = Request(call, args, grouped=False)
    found: list[Reply] = []
    ids = []
    for key, text in zip(request.keys, request.ids, strict=True):
        stream = call.typed(key, Stream)
        after = _read_position(stream, text)
        ids.append(format_id(after))
        if stream is not None and stream.top_id() > after:
            found += [key, entries_reply(stream.between(after + 1, MAX_ID, request.count))]
    if found or request.timeout_ms == _NO_WAIT:
        return _by_stream(found)
    # `$` means the last id now, not when the client wakes.
    fixed = args[: len(args) - len(ids)] + ids
    return call.block_on(request.keys, Stream, request.timeout_ms, NULL_ARRAY, fixed, ids)


@command(
    "xreadgroup",
    "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] "
    + _STREAMS_SYNTAX,
    -7,
    "write blocking @stream",
    FoundKeys(READ, _key_positions),
    about="Take a group's new entries for a consumer, or read its pending ones again.",
)
def xreadgroup(call: Call, args: list[bytes]) -> Reply:
    request = Request(call, args, grouped=True)
    if request.group is None:
        raise CommandError("ERR Missing GROUP option for XREADGROUP")
    sources = []
    for key, text in zip(request.keys, request.ids, strict=True):
        source = open_group(call, key, request.group, " in XREADGROUP with GROUP option")
        sources.append((source, _group_position(text)))
    found: list[Reply] = []
    for source, after in sources:
        consumer = source.consumer(request.consumer)
        if after != _NEW_ENTRIES:
            found += [source.key, _read_again(source, consumer, after, request.count)]
        elif request.min_idle is not None:
            if entries := _claim_and_read(source, consumer, request, request.min_idle):
                found += [source.key, entries]
        elif source.stream.top_id() > source.group.last_id:
            found += [
                source.key,
                entries_reply(_read_new(source, consumer, request, request.count)),
            ]
    if found or request.timeout_ms == _NO_WAIT:
        return _by_stream(found)
    if request.min_idle is not None and (call.retrying or call.may_block()):
        # No write marks the moment at which an entry has been idle enough, so each tick looks.
        for key in request.keys:
            call.blocking.defer(call.db, key)
    groups = [(request.group, request.min_idle)] * len(request.keys)
    return call.block_on(
        request.keys, Stream, request.timeout_ms, NULL_ARRAY, args, groups, wake_on_removal=True
    )


def _claim_and_read(
    source: OpenGroup, consumer: Consumer, request: Request, min_idle: int
) -> list[Reply]:
    """Each entry comes with how long it was idle, and how often it had been delivered."""
    now = source.call.now()
    # A tick's look is not held back by a pause of writes, as a request is.
    is_paused = source.call.retrying and source.call.status.is_held
    idle = [] if is_paused else sorted(_idle_since(source, now - min_idle))
    found: list[Reply] = []
    for time, entry_id, count in idle[: request.count]:
        found.append([format_id(entry_id), source.stream.get(entry_id), now - time, count])
        source.deliver(consumer, [entry_id], now, min(count + 1, INT64_MAX))
        consumer.active_time = now
    if len(found) < request.count and source.stream.top_id() > source.group.last_id:
        entries = _read_new(source, consumer, request, request.count - len(found))
        found += [[format_id(entry_id), fields, 0, 0] for entry_id, fields in entries]
    return found


def _idle_since(source: OpenGroup, latest: int) -> list[tuple[int, int, int]]:
    """The time, id and count of each delivery up to then whose entry still exists."""
    group = source.group
    if group.oldest_time > latest:
        return []
    idle = []
    oldest = INT64_MAX
    for entry_id, delivery in group.pending.items_from(0):
        if delivery.time <= latest:
            if source.stream.get(entry_id) is None:
                continue
            idle.append((delivery.time, entry_id, delivery.count))
        oldest = min(oldest, delivery.time)
    group.oldest_time = oldest
    return idle


def _read_new(source: OpenGroup, consumer: Consumer, request: Request, count: int) -> list[Entry]:
    stream = source.stream
    entries = stream.between(source.group.last_id + 1, MAX_ID, count)
    ids = [entry_id for entry_id, _ in entries]
    entries_read = _count_as_read(stream, source.group, ids)
    if request.acknowledges:
        consumer.active_time = source.call.now()
        source.deliver(consumer, ids, consumer.active_time, 1)
    source.move_to(ids[-1], entries_read)
    return entries


def _count_as_read(stream: Stream, group: Group, ids: list[int]) -> int:
    """What the group's `entries_read` becomes once it has read these."""
    entries_read = group.entries_read
    for done, (previous, entry_id) in enumerate(pairwise([group.last_id] + ids)):
        if entries_read != UNKNOWN and stream.is_whole_from(previous):
            return min(entries_read + len(ids) - done, INT64_MAX)
        entries_read = stream.added_up_to(entry_id)
    return entries_read


def _read_again(source: OpenGroup, consumer: Consumer, after: int, count: int) -> Reply:
    found: list[Reply] = []
    for entry_id, delivery in list(islice(consumer.pending.items_from(after + 1), count)):
        fields = source.stream.get(entry_id)
        if fields is not None:
            deliveries = min(delivery.count + 1, INT64_MAX)
            source.deliver(consumer, [entry_id], source.call.now(), deliveries)
        found.append([format_id(entry_id), NULL_ARRAY if fields is None else fields])
    return found


def _by_stream(found: list[Reply]) -> Reply:
    if not found:
        return NULL_ARRAY
    return ByVersion([found[at : at + 2] for at in range(0, len(found), 2)], MapReply(found))


def _read_position(stream: Stream | None, text: bytes) -> int:
    if text == b"$":
        return 0 if stream is None else stream.last_id
    if text == b"+":
        return 0 if stream is None else max(stream.top_id() - 1, 0)
    if text == b">":
        raise CommandError(
            "ERR The > ID can be specified only when calling XREADGROUP using the "
            "GROUP <group> <consumer> option."
        )
    return parse_id(text)


def _group_position(text: bytes) -> int:
    if text == b"$":
        raise CommandError(
            "ERR The $ ID is meaningless in the context of XREADGROUP: you want to read the "
            "history of this consumer by specifying a proper ID, or use the > ID to get new "
            "messages. The $ ID would just return an empty result set."
        )
    return _NEW_ENTRIES if text == b">" else parse_id(text)
