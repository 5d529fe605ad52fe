"""Commands on the entries that a group has delivered: list, acknowledge and claim them."""

from typing import Final

from keydbpy.commands.streams.ids import parse_end, parse_id, parse_start, try_id
from keydbpy.commands.streams.open_group import OpenGroup, open_group
from keydbpy.datatypes.streams.groups import NOBODY, RELEASED, Consumer, Group
from keydbpy.datatypes.streams.ids import format_id
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import DELETE, READ, UPDATE, Keys
from keydbpy.persistence.vintage import Vintage
from keydbpy.protocol.numbers import INT64_MAX, format_integer, integer, integer_between
from keydbpy.protocol.replies import NULL_ARRAY, SYNTAX_ERROR, CommandError, Reply, to_text

_AUTOCLAIM_COUNT: Final = 100
# XAUTOCLAIM looks at no more than this many pending entries for each that it may claim.
_LOOKS_PER_CLAIM: Final = 10
_MAX_AUTOCLAIM_COUNT: Final = INT64_MAX // 16


class Claim:
    """The terms on which XCLAIM or XAUTOCLAIM takes entries."""

    def __init__(self, now: int, min_idle: bytes, name: str) -> None:
        self.now: Final = now
        self.min_idle: Final = integer(min_idle, f"ERR Invalid min-idle-time argument for {name}")
        self.time = now
        self.deliveries = -1
        self.forced = False
        self.just_ids = False
        self.last_id: int | None = None
        self.taken: Final[list[Reply]] = []

    def take_option(self, args: list[bytes], position: int) -> int:
        word = args[position].upper()
        if word == b"FORCE" or word == b"JUSTID":
            self.forced |= word == b"FORCE"
            self.just_ids |= word == b"JUSTID"
            return position + 1
        if position + 1 == len(args) or word not in (b"IDLE", b"TIME", b"RETRYCOUNT", b"LASTID"):
            raise CommandError(f"ERR Unrecognized XCLAIM option '{to_text(args[position])}'")
        text = args[position + 1]
        if word == b"LASTID":
            self.last_id = parse_id(text)
            return position + 2
        number = integer(text, f"ERR Invalid {word.decode()} option argument for XCLAIM")
        if word == b"RETRYCOUNT":
            self.deliveries = number
        else:
            self.time = number if word == b"TIME" else self.now - number
        return position + 2

    def attempt(
        self, source: OpenGroup, consumer: Consumer, entry_id: int, fields: list[bytes]
    ) -> None:
        delivery = source.group.pending.get(entry_id)
        if delivery is None:
            if not self.forced:
                return
        elif self.min_idle > 0 and self.now - delivery.time < self.min_idle:
            return
        deliveries = self.deliveries
        if deliveries < 0:
            earlier = 1 if delivery is None else delivery.count
            deliveries = earlier if self.just_ids else min(earlier + 1, INT64_MAX)
        source.deliver(consumer, [entry_id], self.time, deliveries)
        consumer.active_time = self.now
        id_text = format_id(entry_id)
        self.taken.append(id_text if self.just_ids else [id_text, fields])


@command(
    "xack",
    "key group id [id ...]",
    -4,
    "write fast @stream",
    Keys(UPDATE),
    about="Mark entries as done, so that they are no longer pending.",
)
def xack(call: Call, args: list[bytes]) -> Reply:
    stream = call.typed(args[1], Stream)
    group = None if stream is None else stream.groups.get(args[2])
    if group is None:
        return 0
    ids = [parse_id(text) for text in args[3:]]
    acknowledged = sum([int(group.acknowledge(entry_id)) for entry_id in ids])
    call.count_change(acknowledged)
    return acknowledged


@command(
    "xpending",
    "key group [[IDLE min-idle-time] start end count [consumer]]",
    -3,
    "readonly @stream",
    Keys(READ),
    about="Sum up or list the entries that a group has delivered and not had acknowledged.",
)
def xpending(call: Call, args: list[bytes]) -> Reply:
    if len(args) == 3:
        return _summary(open_group(call, args[1], args[2]).group)
    if not 6 <= len(args) <= 9:
        raise CommandError(SYNTAX_ERROR)
    rest = args[3:]
    min_idle = 0
    if rest[0].upper() == b"IDLE":
        min_idle = integer(rest[1])
        rest = rest[2:]
        if len(rest) < 3:
            raise CommandError(SYNTAX_ERROR)
    count = integer(rest[2])
    low, high = parse_start(rest[0]), parse_end(rest[1])
    group = open_group(call, args[1], args[2]).group
    pending = group.pending
    if len(rest) > 3:
        if rest[3] not in group.consumers:
            return []
        pending = group.consumers[rest[3]].pending
    rows: list[Reply] = []
    for entry_id, delivery in pending.items_from(low):
        if len(rows) >= count or entry_id > high:
            break
        idle = max(call.now() - delivery.time, 0)
        if idle >= min_idle:
            shown = -1 if (delivery.consumer, delivery.time) == (NOBODY, RELEASED) else idle
            rows.append([format_id(entry_id), delivery.consumer, shown, delivery.count])
    return rows


@command(
    "xclaim",
    "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] "
    "[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
    -6,
    "write fast @stream",
    Keys(UPDATE),
    about="Give pending entries that have been idle long enough to another consumer.",
)
def xclaim(call: Call, args: list[bytes]) -> Reply:
    source = open_group(call, args[1], args[2])
    claim = Claim(call.now(), args[4], "XCLAIM")
    ids = []
    position = 5
    while position < len(args) and (parsed := try_id(args[position])) is not None:
        ids.append(parsed)
        position += 1
    while position < len(args):
        position = claim.take_option(args, position)
    # A record's time stands even if this clock is behind the one that wrote it.
    if claim.time < 0 or (claim.time > claim.now and not call.client.replaying):
        claim.time = claim.now

    if claim.last_id is not None and claim.last_id > source.group.last_id:
        source.move_to(claim.last_id, source.group.entries_read)
    consumer = source.consumer(args[3])
    for entry_id in ids:
        fields = source.stream.get(entry_id)
        if fields is not None:
            claim.attempt(source, consumer, entry_id, fields)
        elif call.client.replaying and _keeps_deleted_entries(call, claim):
            claim.attempt(source, consumer, entry_id, [])
        else:
            source.forget(entry_id)
    return claim.taken


@command(
    "xautoclaim",
    "key group consumer min-idle-time start [COUNT count] [JUSTID]",
    -6,
    "write fast @stream",
    Keys(DELETE),
    about="Scan a group's pending entries, and claim those that have been idle long enough.",
)
def xautoclaim(call: Call, args: list[bytes]) -> Reply:
    claim = Claim(call.now(), args[4], "XAUTOCLAIM")
    start = parse_start(args[5])
    count = _autoclaim_options(args, claim)
    source = open_group(call, args[1], args[2])
    consumer = source.consumer(args[3])
    entry_id = source.group.pending.id_from(start)
    looks = count * _LOOKS_PER_CLAIM
    deleted: list[bytes] = []
    while entry_id is not None and looks > 0 and len(claim.taken) + len(deleted) < count:
        looks -= 1
        fields = source.stream.get(entry_id)
        if fields is None:
            source.forget(entry_id)
            deleted.append(format_id(entry_id))
        else:
            claim.attempt(source, consumer, entry_id, fields)
        entry_id = source.group.pending.id_from(entry_id + 1)
    return [format_id(entry_id or 0), claim.taken, deleted]


def _keeps_deleted_entries(call: Call, claim: Claim) -> bool:
    """Only Redis 7's record of a claim, which has a LASTID, says that such an entry was dropped."""
    return claim.last_id is None or call.client.extension(Vintage).before_redis_7


def _autoclaim_options(args: list[bytes], claim: Claim) -> int:
    count = _AUTOCLAIM_COUNT
    position = 6
    while position < len(args):
        word = args[position].upper()
        position += 1
        if word == b"JUSTID":
            claim.just_ids = True
        elif word == b"COUNT" and position < len(args):
            count = integer_between(
                args[position], 1, _MAX_AUTOCLAIM_COUNT, "ERR COUNT must be > 0"
            )
            position += 1
        else:
            raise CommandError(SYNTAX_ERROR)
    return count


def _summary(group: Group) -> Reply:
    pending = group.pending
    first = pending.id_from(0)
    if first is None:
        return [0, None, None, NULL_ARRAY]
    counts = [(name, group.consumers[name].pending.size) for name in sorted(group.consumers)]
    holders = [[name, format_integer(count)] for name, count in counts if count]
    return [pending.size, format_id(first), format_id(pending.last_id()), holders]
