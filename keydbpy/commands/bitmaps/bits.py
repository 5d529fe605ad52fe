"""Commands on single bits, ranges of bits and whole bitmaps."""

from keydbpy.commands.bitmaps.offsets import bit_offset
from keydbpy.datatypes import bitmaps, bytewise
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.in_place import check_fits, editable, stored_string
from keydbpy.engine.keyspec import OVERWRITE, READ, READ_UPDATE, Keys
from keydbpy.protocol.numbers import integer, integer_between
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Reply

_SELECTIONS = (b"DIFF", b"DIFF1", b"ANDOR", b"ONE")


@command(
    "setbit",
    "key offset value",
    4,
    "write denyoom @bitmap",
    Keys(READ_UPDATE),
    about="Set or clear one bit, and get what it was.",
)
def setbit(call: Call, args: list[bytes]) -> Reply:
    offset = bit_offset(call, args[2])
    bit = integer_between(args[3], 0, 1, "ERR bit is not an integer or out of range")
    found = stored_string(call, args[1])
    index = offset >> 3
    grows = found is None or len(found) <= index
    data = editable(call, args[1], found, index + 1)
    mask = 0x80 >> (offset & 7)
    old = 1 if data[index] & mask else 0
    if old != bit:
        data[index] ^= mask
    if old != bit or grows:
        call.changed(args[1], events.STRING, b"setbit")
    return old


@command("getbit", "key offset", 3, "readonly fast @bitmap", Keys(READ), about="Get one bit.")
def getbit(call: Call, args: list[bytes]) -> Reply:
    offset = bit_offset(call, args[2])
    data = stored_string(call, args[1])
    if data is None or len(data) <= offset >> 3:
        return 0
    return (data[offset >> 3] >> (7 - (offset & 7))) & 1


@command(
    "bitcount",
    "key [start [end [BYTE|BIT]]]",
    -2,
    "readonly @bitmap",
    Keys(READ),
    about="Count the bits that are set.",
)
def bitcount(call: Call, args: list[bytes]) -> Reply:
    data = stored_string(call, args[1])
    if data is None:
        return 0
    if len(args) == 2:
        return bitmaps.count_ones(data, 0, len(data) * 8 - 1)
    if len(args) > 5:
        raise CommandError(SYNTAX_ERROR)
    start, end = integer(args[2]), integer(args[3]) if len(args) > 3 else -1
    if end < start < 0:
        return 0
    first, last = _bit_range(len(data), start, end, _unit(args[4:]))
    return bitmaps.count_ones(data, first, last)


@command(
    "bitpos",
    "key bit [start [end [BYTE|BIT]]]",
    -3,
    "readonly @bitmap",
    Keys(READ),
    about="Find the first bit that is set, or the first that is clear.",
)
def bitpos(call: Call, args: list[bytes]) -> Reply:
    bit = integer(args[2])
    if bit not in (0, 1):
        raise CommandError("ERR The bit argument must be 1 or 0.")
    data = stored_string(call, args[1])
    if data is None:
        return -bit
    if len(args) > 6:
        raise CommandError(SYNTAX_ERROR)
    start = integer(args[3]) if len(args) > 3 else 0
    unit = _unit(args[5:])
    bounded = len(args) > 4
    first, last = _bit_range(len(data), start, integer(args[4]) if bounded else -1, unit)
    if first > last:
        return -1
    position = bitmaps.find_bit(data, bit, first, last)
    # Without an end, the string is taken to go on in zeros.
    return last + 1 if position < 0 and bit == 0 and not bounded else position


def _is_shift(operation: bytes) -> bool:
    return operation.upper() in (b"LSHIFT", b"RSHIFT")


class _Sources(Keys):
    """BITOP's source keys. The last argument of a shift is a number, not a key."""

    def positions(self, args: list[bytes]) -> list[int]:
        positions = super().positions(args)
        return positions[:1] if positions and _is_shift(args[1]) else positions


@command(
    "bitop",
    "<AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE|LSHIFT|RSHIFT> destkey key [key ...|bits]",
    -4,
    "write denyoom @bitmap",
    Keys(OVERWRITE, 2),
    _Sources(READ, 3, -1),
    about="Combine, invert or shift bitmaps, and store the result.",
)
def bitop(call: Call, args: list[bytes]) -> Reply:
    operation = args[1].upper()
    if operation in (b"AND", b"OR", b"XOR"):
        result = bytewise.combine(operation, [stored_string(call, key) or b"" for key in args[3:]])
    elif operation == b"NOT":
        if len(args) != 4:
            raise CommandError("ERR BITOP NOT must be called with a single source key.")
        result = bytewise.invert(stored_string(call, args[3]) or b"")
    elif operation in _SELECTIONS:
        if len(args) < 5 and operation != b"ONE":
            raise CommandError(
                f"ERR BITOP {operation.decode()} must be called with at least two source keys."
            )
        result = bitmaps.select(operation, [stored_string(call, key) or b"" for key in args[3:]])
    elif _is_shift(operation):
        result = _shift(call, args, 1 if operation == b"LSHIFT" else -1)
    else:
        raise CommandError(SYNTAX_ERROR)
    if result:
        call.put(args[2], result)
        call.changed(args[2], events.STRING, b"set")
    elif call.remove(args[2]):
        call.changed(args[2], events.GENERIC, b"del")
    if operation in _SELECTIONS and call.changes:
        # As commands that an older replica has.
        call.record([b"SET", args[2], result] if result else [b"DEL", args[2]])
    return len(result)


def _shift(call: Call, args: list[bytes], direction: int) -> bytes:
    if len(args) != 5:
        raise CommandError(
            "ERR BITOP SHIFT must be called with a single source key and an integer shift."
        )
    left = direction * integer(args[4], "ERR BITOP SHIFT's last parameter must be an integer")
    data = stored_string(call, args[3]) or b""
    check_fits(call, bitmaps.shifted_length(len(data), left))
    return bitmaps.shift(data, left)


def _unit(words: list[bytes]) -> int:
    """How many bits a range's numbers count by."""
    if not words or words[0].upper() == b"BYTE":
        return 8
    if words[0].upper() == b"BIT":
        return 1
    raise CommandError(SYNTAX_ERROR)


def _bit_range(length: int, start: int, end: int, unit: int) -> tuple[int, int]:
    """The first and last bit of a range whose negative ends count back from the string's end."""
    total = length * 8 // unit
    if start < 0:
        start = max(start + total, 0)
    if end < 0:
        end = max(end + total, 0)
    return start * unit, min(end + 1, total) * unit - 1
