"""Adds a producer's message only once, however often it is sent."""

from typing import Final

from xxhash import xxh3_128

from keydbpy.commands.streams.ids import parse_id
from keydbpy.config.settings.streams import STREAM_IDMP_DURATION, STREAM_IDMP_MAXSIZE
from keydbpy.datatypes.streams.ids import format_id, split_id
from keydbpy.datatypes.streams.receipts import MAX_SECONDS, MAX_SIZE, Receipts
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import UPDATE, Keys
from keydbpy.protocol.numbers import format_integer, integer
from keydbpy.protocol.replies import NO_SUCH_KEY, OK, SYNTAX_ERROR, CommandError, Reply

# The highest value of each limit, and its unit.
_LIMITS: Final = {
    b"IDMP-DURATION": (MAX_SECONDS, "seconds"),
    b"IDMP-MAXSIZE": (MAX_SIZE, "entries"),
}


class Message:
    """From `IDMP producer message`, or `IDMPAUTO producer` where the fields name the message."""

    def __init__(self, words: list[bytes]) -> None:
        if not all(words):
            what = "idempotent" if words[1] else "producer"
            raise CommandError(
                f"ERR syntax error, {words[0].upper().decode()} requires a non-empty {what} ID"
            )
        self._producer: Final = words[1]
        self._name = words[2] if len(words) > 2 else b""

    def earlier_id(
        self, call: Call, stream: Stream, id_text: bytes, fields: list[bytes]
    ) -> bytes | None:
        """What to answer if it is a repeat. Redis journals a repeat too, with `*` for its id."""
        self._name = self._name or _digest(fields)
        if id_text != b"*":
            if call.client.replaying:
                return None
            raise CommandError(
                "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs"
            )
        found = stream.receipts and stream.receipts.find(self._producer, self._name, call.now())
        if found:
            return format_id(found)
        return id_text if call.client.replaying else None

    def note(self, call: Call, key: bytes, stream: Stream, entry_id: int) -> None:
        _remember(call, key, stream, self._producer, self._name, entry_id)


@command(
    "xidmprecord", "key producer message id", 5, "write denyoom fast @stream", Keys(UPDATE),
    about="Note which entry a producer's message became, as the journal does for XADD IDMP.",
)  # fmt: skip
def xidmprecord(call: Call, args: list[bytes]) -> Reply:
    _, key, producer, message, id_text = args
    entry_id = parse_id(id_text)
    if not (producer and message):
        raise CommandError(f"ERR {'idempotent' if producer else 'producer'} ID must be non-empty")
    stream = _stream(call, key)
    if not call.client.replaying:
        if stream.get(entry_id) is None:
            raise CommandError("ERR No such message in stream")
        earlier = stream.receipts and stream.receipts.find(producer, message, call.now())
        if earlier and earlier != entry_id:
            raise CommandError(
                "ERR IID already exists for this producer with a different stream ID"
            )
    _remember(call, key, stream, producer, message, entry_id)
    return OK


@command(
    "xcfgset", "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]", -2, "write fast @stream",
    Keys(UPDATE), about="Set how long, and how many of, a producer's messages are remembered.",
)  # fmt: skip
def xcfgset(call: Call, args: list[bytes]) -> Reply:
    stream = _stream(call, args[1])
    given = _limits(args[2:])
    old = _receipts_of(call, stream)
    new = given.get(b"IDMP-DURATION", old.seconds), given.get(b"IDMP-MAXSIZE", old.size)
    if stream.receipts is None or new != (old.seconds, old.size):
        _set_limits(call, args[1], stream, Receipts(*new))
    return OK


def _limits(words: list[bytes]) -> dict[bytes, int]:
    if not words:
        raise CommandError("ERR At least one parameter must be specified")
    given: dict[bytes, int] = {}
    for position in range(0, len(words), 2):
        word = words[position].upper()
        if word not in _LIMITS or position + 1 == len(words):
            raise CommandError(SYNTAX_ERROR)
        if word in given:
            raise CommandError(f"ERR {word.decode()} specified multiple times")
        highest, unit = _LIMITS[word]
        given[word] = integer(words[position + 1])
        if not 1 <= given[word] <= highest:
            raise CommandError(f"ERR {word.decode()} must be between 1 and {highest} {unit}")
    return given


def _remember(
    call: Call, key: bytes, stream: Stream, producer: bytes, message: bytes, entry_id: int
) -> None:
    receipts = _receipts_of(call, stream)
    if stream.receipts is None:
        _set_limits(call, key, stream, receipts)
    # Never by a later time than the entry's, so that a replay forgets no more than the original.
    receipts.drop_silent_producers(min(split_id(entry_id)[0], call.now()))
    receipts.add(producer, message, entry_id)
    call.count_change()
    call.record([b"XIDMPRECORD", key, producer, message, format_id(entry_id)])


def _receipts_of(call: Call, stream: Stream) -> Receipts:
    config = call.config
    return stream.receipts or Receipts(config[STREAM_IDMP_DURATION], config[STREAM_IDMP_MAXSIZE])


def _set_limits(call: Call, key: bytes, stream: Stream, receipts: Receipts) -> None:
    """Both are journaled, because a replay may have other settings."""
    stream.receipts = receipts
    seconds, size = format_integer(receipts.seconds), format_integer(receipts.size)
    call.count_change()
    call.record([b"XCFGSET", key, b"IDMP-DURATION", seconds, b"IDMP-MAXSIZE", size])


def _stream(call: Call, key: bytes) -> Stream:
    stream = call.typed(key, Stream)
    if stream is None:
        raise CommandError(NO_SUCH_KEY)
    return stream


def _digest(fields: list[bytes]) -> bytes:
    """The same for the same pairs in any order."""
    digest = xxh3_128()
    for name, value in sorted(zip(fields[::2], fields[1::2], strict=True)):
        digest.update(b"%d,%d:%b%b" % (len(name), len(value), name, value))
    return digest.digest()
