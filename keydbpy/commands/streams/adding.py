"""Commands that add entries to a stream and trim it."""

from typing import Final

from keydbpy.commands.streams import references
from keydbpy.commands.streams.idempotence import Message
from keydbpy.commands.streams.ids import INVALID_ID, parse_id
from keydbpy.commands.streams.references import POLICIES, POLICY_SYNTAX
from keydbpy.config.settings.streams import STREAM_NODE_MAX_BYTES, STREAM_NODE_MAX_ENTRIES
from keydbpy.datatypes.streams.ids import MAX_ID, MAX_PART, format_id, make_id
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.engine.events import STREAM
from keydbpy.engine.keyspec import DELETE, UPDATE, Keys
from keydbpy.protocol.numbers import format_integer, integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Reply

_TRIM_SYNTAX: Final = "<MAXLEN|MINID> [=|~] threshold [LIMIT count]"
_IDMP_SYNTAX: Final = "[IDMP producer message|IDMPAUTO producer]"
_IDMP_LENGTHS: Final = {b"IDMP": 3, b"IDMPAUTO": 2}
_NOT_GIVEN: Final = -1
# With `~` and no LIMIT, one command removes at most this many blocks' worth, or entries.
_DEFAULT_BLOCKS: Final = 100
_DEFAULT_ENTRIES: Final = 10_000
_MAX_DEFAULT_ENTRIES: Final = 1_000_000


class Trimming:
    """The options that XADD and XTRIM share."""

    def __init__(self) -> None:
        self.strategy = b""
        self.threshold = 0
        self.approximate = False
        self.limit = _NOT_GIVEN
        self.policy = b""
        # Whether the policy is one that looks at the groups.
        self.minds_groups = False

    def take(self, args: list[bytes], position: int) -> int:
        """Read an option, if one is at `position`. Returns the position after it."""
        word = args[position].upper()
        if position + 1 == len(args) or (word != b"MAXLEN" and word != b"MINID"):
            return self._take_other(args, position, word)
        if self.strategy:
            raise CommandError(
                "ERR syntax error, MAXLEN and MINID options at the same time are not compatible"
            )
        self.strategy = word
        position += 1
        if position + 1 < len(args) and args[position] in (b"~", b"="):
            self.approximate = args[position] == b"~"
            position += 1
        text = args[position]
        self.threshold = _not_negative(text, "MAXLEN") if word == b"MAXLEN" else parse_id(text)
        return position + 1

    def _take_other(self, args: list[bytes], position: int, word: bytes) -> int:
        if word == b"LIMIT" and position + 1 < len(args):
            self.limit = _not_negative(args[position + 1], "LIMIT")
            return position + 2
        if word in POLICIES and not self.policy:
            self.policy = word
            self.minds_groups = word != b"KEEPREF"
            return position + 1
        return position

    def check(self, call: Call, required: bool) -> None:
        if self.limit > 0 and not self.strategy:
            raise CommandError(
                "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy"
            )
        if required and not self.strategy:
            raise CommandError("ERR syntax error, XTRIM must be called with a trimming strategy")
        if self.limit == _NOT_GIVEN and not self.approximate:
            # The usual case, in which a replay changes nothing either.
            return
        if call.client.replaying:
            # Redis's journal turns `~` into `=` and leaves the LIMIT in, to be ignored.
            self.limit = 0
        elif self.limit != _NOT_GIVEN and not self.approximate:
            raise CommandError(
                "ERR syntax error, LIMIT cannot be used without the special ~ option"
            )

    def apply(self, call: Call, key: bytes, stream: Stream) -> int:
        """The caller journals it, unless it `minds_groups`."""
        if not self.strategy:
            return 0
        limit = self.limit
        if limit == _NOT_GIVEN and self.approximate:
            per_block = call.config[STREAM_NODE_MAX_ENTRIES]
            limit = min(_DEFAULT_BLOCKS * per_block or _DEFAULT_ENTRIES, _MAX_DEFAULT_ENTRIES)
        if limit <= 0:
            limit = stream.length()
        if self.minds_groups:
            return self._apply_policy(call, key, stream, limit)
        if self.strategy == b"MAXLEN":
            excess = min(stream.length() - self.threshold, limit)
        else:
            excess = stream.count_below(self.threshold, limit, self.approximate)
        return stream.trim(excess, self.approximate) if excess > 0 else 0

    def _apply_policy(self, call: Call, key: bytes, stream: Stream, limit: int) -> int:
        keep, below = (
            (self.threshold, MAX_ID + 1) if self.strategy == b"MAXLEN" else (0, self.threshold)
        )
        chosen = references.choose_to_trim(stream, self.policy, keep, below, limit)
        if chosen:
            references.trim(call, key, stream, self.policy, chosen)
        return len(chosen)


@command(
    "xadd",
    f"key [NOMKSTREAM] {POLICY_SYNTAX} {_IDMP_SYNTAX} [{_TRIM_SYNTAX}] "
    "<*|id> field value [field value ...]",
    -5,
    "write denyoom fast @stream",
    Keys(UPDATE),
    about="Append an entry to a stream, and trim the stream if asked to.",
)
def xadd(call: Call, args: list[bytes]) -> Reply:
    trimming = Trimming()
    creates = True
    message = None
    position = 2
    while position < len(args) and args[position] != b"*":
        after = trimming.take(args, position)
        if after == position:
            word = args[position].upper()
            if word == b"NOMKSTREAM":
                creates = False
                after += 1
            elif word in _IDMP_LENGTHS and position + _IDMP_LENGTHS[word] <= len(args):
                if message is not None:
                    raise CommandError("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
                after += _IDMP_LENGTHS[word]
                message = Message(args[position:after])
            else:
                break
        position = after
    lowest, highest = _wanted_ids(call, args[position] if position < len(args) else b"*")
    trimming.check(call, False)
    fields = args[position + 1 :]
    if not fields or len(fields) % 2:
        raise CommandError(wrong_arity("xadd"))
    if highest == 0:
        raise CommandError("ERR The ID specified in XADD must be greater than 0-0")

    key = args[1]
    found = call.typed(key, Stream)
    if found is None and not creates:
        return None
    stream: Stream = Stream() if found is None else found
    if message is not None:
        earlier = message.earlier_id(call, stream, args[position], fields)
        if earlier is not None:
            return earlier
    entry_id = _next_id(stream, lowest, highest)
    config = call.config
    stream.append(entry_id, fields, config[STREAM_NODE_MAX_ENTRIES], config[STREAM_NODE_MAX_BYTES])
    if found is None:
        call.put(key, stream)
    call.changed(key, STREAM, b"xadd")
    id_text = format_id(entry_id)
    if message is not None or trimming.minds_groups:
        call.record([b"XADD", key, id_text, *fields])
        if message is not None:
            message.note(call, key, stream, entry_id)
        if _trim(call, key, stream, trimming):
            call.notify(key, STREAM, b"xtrim")
    elif trimming.apply(call, key, stream):
        call.notify(key, STREAM, b"xtrim")
        call.record([b"XADD", key] + _exact_trim(stream) + [id_text] + fields)
    else:
        call.record([b"XADD", key, id_text, *fields])
    return id_text


@command(
    "xtrim",
    f"key {_TRIM_SYNTAX} {POLICY_SYNTAX}",
    -4,
    "write @stream",
    Keys(DELETE),
    about="Remove a stream's oldest entries.",
)
def xtrim(call: Call, args: list[bytes]) -> Reply:
    trimming = Trimming()
    position = 2
    while position < len(args):
        after = trimming.take(args, position)
        if after == position:
            raise CommandError(SYNTAX_ERROR)
        position = after
    trimming.check(call, True)
    stream = call.typed(args[1], Stream)
    if stream is None:
        return 0
    removed = _trim(call, args[1], stream, trimming)
    if removed:
        call.changed(args[1], STREAM, b"xtrim")
    return removed


def _trim(call: Call, key: bytes, stream: Stream, trimming: Trimming) -> int:
    """Trim, and journal that by itself."""
    removed = trimming.apply(call, key, stream)
    if removed and not trimming.minds_groups:
        call.record([b"XTRIM", key] + _exact_trim(stream))
    return removed


def _wanted_ids(call: Call, text: bytes) -> tuple[int, int]:
    """The lowest and the highest id that XADD's argument allows."""
    if text == b"*":
        return make_id(call.now(), 0), MAX_ID
    if text.endswith(b"-*"):
        if text.count(b"-") > 1:
            raise CommandError(INVALID_ID)
        lowest = parse_id(text[:-2])
        return lowest, lowest + MAX_PART
    exact = parse_id(text)
    return exact, exact


def _next_id(stream: Stream, lowest: int, highest: int) -> int:
    if lowest > stream.last_id:
        return lowest
    if stream.last_id < highest:
        return stream.last_id + 1
    if stream.last_id == MAX_ID:
        raise CommandError(
            "ERR The stream has exhausted the last possible ID, unable to add more items"
        )
    raise CommandError(
        "ERR The ID specified in XADD is equal or smaller than the target stream top item"
    )


def _exact_trim(stream: Stream) -> list[bytes]:
    """What `~` removes depends on where blocks end, which a replay need not share."""
    return [b"MAXLEN", b"=", format_integer(stream.length())]


def _not_negative(text: bytes, option: str) -> int:
    number = integer(text)
    if number < 0:
        raise CommandError(f"ERR The {option} argument must be >= 0.")
    return number
