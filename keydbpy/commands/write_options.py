"""The conditions and lifetimes that SET, GETEX and their kin for many keys or fields take."""

from typing import Final

from keydbpy.commands.deadlines import parse_deadline
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.call import Call
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError

TIME_SYNTAX: Final = "EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds"
# For each way to give a time: its unit in ms, and whether it counts from now.
_TIMES: Final = {b"EX": (1000, True), b"PX": (1, True), b"EXAT": (1000, False), b"PXAT": (1, False)}
COMPARISONS: Final = frozenset([b"IFEQ", b"IFNE", b"IFDEQ", b"IFDNE"])
WHEN_READING: Final = frozenset([*_TIMES, b"PERSIST"])
WHEN_STORING: Final = frozenset([*_TIMES, b"KEEPTTL", b"NX", b"XX"])


class WriteOptions:
    """The words from `position` on, each of which is `allowed`. A choice not made is empty."""

    def __init__(self, args: list[bytes], position: int, allowed: frozenset[bytes]) -> None:
        # NX, XX, or one of the `COMPARISONS` with its operand.
        self.condition = self.operand = b""
        # FNX or FXX.
        self.field_condition = b""
        # KEEPTTL, PERSIST, or a unit with its time.
        self.lifetime = self.time = b""
        self.get = False
        while position < len(args):
            word = args[position].upper()
            position += 1
            if word not in allowed:
                raise CommandError(SYNTAX_ERROR)
            if word in _TIMES and position < len(args):
                self.lifetime = _chosen(self.lifetime, word)
                self.time = args[position]
                position += 1
            elif word in (b"NX", b"XX"):
                self.condition = _chosen(self.condition, word)
            elif word in (b"KEEPTTL", b"PERSIST"):
                self.lifetime = _chosen(self.lifetime, word)
            elif word in (b"FNX", b"FXX"):
                self.field_condition = _chosen(self.field_condition, word)
            elif word == b"GET":
                self.get = True
            elif word in COMPARISONS and position < len(args) and not self.condition:
                self.condition = word
                self.operand = args[position]
                position += 1
            else:
                raise CommandError(SYNTAX_ERROR)

    def deadline(self, call: Call, name: str, least: int) -> int:
        """Unix ms, or NO_DEADLINE. `least` is the lowest time that the command takes."""
        if self.lifetime not in _TIMES:
            return NO_DEADLINE
        unit, is_relative = _TIMES[self.lifetime]
        return parse_deadline(self.time, unit, call.now() if is_relative else 0, name, least)


def _chosen(earlier: bytes, word: bytes) -> bytes:
    if earlier and earlier != word:
        raise CommandError(SYNTAX_ERROR)
    return word
