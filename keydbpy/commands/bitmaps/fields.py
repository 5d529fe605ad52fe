"""BITFIELD: integers of any width at any offset."""

from typing import Final

from keydbpy.commands.bitmaps.offsets import bit_offset
from keydbpy.datatypes.bitmaps import Bits, read_field, write_field
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.in_place import editable, stored_string
from keydbpy.engine.keyspec import READ, READ_UPDATE, Keys
from keydbpy.protocol.numbers import integer, try_integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Reply

_LENGTHS: Final = {b"GET": 3, b"SET": 4, b"INCRBY": 4, b"OVERFLOW": 2}


class Operation:
    """One GET, SET or INCRBY."""

    def __init__(self, call: Call, words: list[bytes], overflow: bytes) -> None:
        self.verb: Final = words[0].upper()
        self.signed: Final = words[1].startswith(b"i")
        self.width: Final = _width(words[1])
        self.offset: Final = bit_offset(call, words[2], self.width)
        self.operand: Final = 0 if self.verb == b"GET" else integer(words[3])
        self.overflow: Final = overflow
        self.lowest: Final = -(1 << (self.width - 1)) if self.signed else 0
        self.highest: Final = self.lowest + (1 << self.width) - 1

    def read(self, data: Bits) -> int:
        return self._wrap(read_field(data, self.offset, self.width))

    def outcome(self, old: int) -> int | None:
        """The field's new value, or None if it overflows and that is to fail."""
        if self.verb == b"INCRBY":
            wanted = old + self.operand
        else:
            # An unsigned field takes a negative number as its 64-bit pattern.
            wanted = self.operand if self.signed else self.operand % (1 << 64)
        if self.lowest <= wanted <= self.highest:
            return wanted
        if self.overflow == b"SAT":
            return self.lowest if wanted < self.lowest else self.highest
        return self._wrap(wanted) if self.overflow == b"WRAP" else None

    def _wrap(self, number: int) -> int:
        return (number - self.lowest) % (1 << self.width) + self.lowest


@command(
    "bitfield",
    "key [GET encoding offset | [OVERFLOW <WRAP|SAT|FAIL>] "
    "<SET encoding offset value | INCRBY encoding offset increment> ...]",
    -2,
    "write denyoom @bitmap",
    Keys(READ_UPDATE + " variable_flags"),
    about="Get, set and increment integers of any width inside a string.",
)
def bitfield(call: Call, args: list[bytes]) -> Reply:
    operations = _parse(call, args)
    ends = [step.offset + step.width for step in operations if step.verb != b"GET"]
    if not ends:
        return _read_all(call, args[1], operations)
    length = (max(ends) + 7) >> 3
    found = stored_string(call, args[1])
    grows = found is None or len(found) < length
    data = editable(call, args[1], found, length)
    changed = False
    replies: list[int | None] = []
    for operation in operations:
        old = operation.read(data)
        new = old if operation.verb == b"GET" else operation.outcome(old)
        if new is not None and (new != old or (grows and operation.verb != b"GET")):
            write_field(data, operation.offset, operation.width, new)
            changed = True
        replies.append(old if operation.verb == b"SET" and new is not None else new)
    if changed:
        call.changed(args[1], events.STRING, b"setbit")
    elif grows:
        # Every write failed, but the string is longer for them.
        call.count_change()
        call.signal(args[1])
    return replies


@command(
    "bitfield_ro",
    "key [GET encoding offset ...]",
    -2,
    "readonly fast @bitmap",
    Keys(READ),
    about="Get integers of any width from a string.",
)
def bitfield_ro(call: Call, args: list[bytes]) -> Reply:
    operations = _parse(call, args)
    if any(operation.verb != b"GET" for operation in operations):
        raise CommandError("ERR BITFIELD_RO only supports the GET subcommand")
    return _read_all(call, args[1], operations)


def _read_all(call: Call, key: bytes, operations: list[Operation]) -> Reply:
    data = stored_string(call, key) or b""
    return [operation.read(data) for operation in operations]


def _parse(call: Call, args: list[bytes]) -> list[Operation]:
    operations = []
    overflow = b"WRAP"
    position = 2
    while position < len(args):
        verb = args[position].upper()
        after = position + _LENGTHS.get(verb, 0)
        if after == position or after > len(args):
            raise CommandError(SYNTAX_ERROR)
        if verb == b"OVERFLOW":
            overflow = args[position + 1].upper()
            if overflow not in (b"WRAP", b"SAT", b"FAIL"):
                raise CommandError("ERR Invalid OVERFLOW type specified")
        else:
            operations.append(Operation(call, args[position:after], overflow))
        position = after
    return operations


def _width(encoding: bytes) -> int:
    width = try_integer(encoding[1:])
    widest = 64 if encoding.startswith(b"i") else 63 if encoding.startswith(b"u") else 0
    if width is None or not 1 <= width <= widest:
        raise CommandError(
            "ERR Invalid bitfield type. Use something like i16 u8. "
            "Note that u64 is not supported but i64 is."
        )
    return width
