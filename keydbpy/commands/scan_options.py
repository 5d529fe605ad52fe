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
_NAMES_ONLY: Final = {b"NOVALUES": "HSCAN", b"NOSCORES": "ZSCAN"}


class ScanOptions:
    def __init__(self, args: list[bytes], first: int, extra: bytes) -> None:
        """`extra` is the command's own option: TYPE, NOVALUES, NOSCORES or nothing."""
        self.count = 10
        self.type: bytes | None = None
        pattern = b"*"
        self.names_only = False
        words = iter(args[first:])
        for word in map(bytes.upper, words):
            if word in _NAMES_ONLY:
                if word != extra:
                    raise CommandError(
                        f"ERR {word.decode()} option can only be used in {_NAMES_ONLY[word]}"
                    )
                self.names_only = True
            elif (operand := next(words, None)) is None:
                raise CommandError(SYNTAX_ERROR)
            elif word == b"COUNT":
                self.count = integer(operand)
            elif word == b"MATCH":
                pattern = operand
            elif word == extra == b"TYPE":
                self.type = operand.lower()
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
