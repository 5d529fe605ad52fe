"""Spreads compact text over lines."""

import re
from typing import Final

from keydbpy.datatypes.json.errors import REPLY_TOO_LARGE
from keydbpy.datatypes.json.limits import MAX_TEXT
from keydbpy.protocol.replies import CommandError

# Up to the next punctuation that is outside strings and empty containers.
_PIECE: Final = re.compile(rb'((?:"(?:[^"\\]++|\\.)*+"|\[\]|\{\}|[^][{},:"]++)*+)(.?)')


def laid_out(text: bytes, indent: bytes, newline: bytes, space: bytes) -> bytes:
    out, depth = bytearray(), 0
    for match in _PIECE.finditer(text):
        plain, mark = match.groups()
        if len(out) + len(indent) * (depth + 1) > MAX_TEXT:
            raise CommandError(REPLY_TOO_LARGE)
        out += plain
        if mark == b":":
            out += mark + space
        elif mark in (b"]", b"}"):
            depth -= 1
            out += newline + indent * depth + mark
        elif mark:
            depth += mark != b","
            out += mark + newline + indent * depth
    return bytes(out)
