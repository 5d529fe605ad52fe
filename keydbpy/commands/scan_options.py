"""The arguments that SCAN shares with the scans of collections."""

import re
from collections.abc import Callable
from typing import Final

from keydbpy.protocol.glob import matcher
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError

SYNTAX: Final = "cursor [MATCH pattern] [COUNT count]"
_CURSOR: Final = re.compile(rb"(?:([+-]?)0*(\d{1,20}))?")
_CURSORS: Final = 2**64


class ScanOptions:
    def __init__(self, args: list[bytes], first: int, with_type: bool) -> None:
        self.count = 10
        self.type: bytes | None = None
        pattern = b"*"
        for position in range(first, len(args), 2):
            word = args[position].upper() if position + 1 < len(args) else b""
            if word == b"COUNT":
                self.count = integer(args[position + 1])
            elif word == b"MATCH":
                pattern = args[position + 1]
            elif word == b"TYPE" and with_type:
                self.type = args[position + 1].lower()
            else:
                raise CommandError(SYNTAX_ERROR)
            if self.count < 1:
                raise CommandError(SYNTAX_ERROR)
        self.matches: Final = key_matcher(pattern)


def parse_cursor(text: bytes) -> int:
    """Unsigned and of 64 bits. Clients that hold it as signed send large ones as negative."""
    match = _CURSOR.fullmatch(text)
    if match is None or int(match[2] or b"0") >= _CURSORS:
        raise CommandError("ERR invalid cursor")
    return int(match[1] + match[2]) % _CURSORS if text else 0


def key_matcher(pattern: bytes) -> Callable[[bytes], object] | None:
    return None if pattern == b"*" else matcher(pattern)


def matching(names: list[bytes], matches: Callable[[bytes], object] | None) -> list[bytes]:
    return names if matches is None else list(filter(matches, names))
