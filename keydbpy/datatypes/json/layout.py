"""Spreads compact text over lines."""

from typing import Final

from keydbpy.datatypes.json.errors import REPLY_TOO_LARGE
from keydbpy.datatypes.json.limits import MAX_TEXT
from keydbpy.datatypes.json.scanner import end_of
from keydbpy.protocol.replies import CommandError
from keydbpy.protocol.wire import Buffer

_MAX_TEXT: Final = MAX_TEXT


def laid_out(text: bytes, indent: bytes, newline: bytes, space: bytes) -> bytes:
    out = Buffer()
    position = depth = 0
    while position < len(text):
        byte, end = text[position], position + 1
        is_open = byte in b"[{" and text[end] not in b"]}"
        if byte in b"]}":
            depth -= 1
            _break_line(out, newline, indent, depth)
        elif not is_open and byte not in b",:":
            end = end_of(text, position)
        out.write(text[position:end])
        if byte == ord(":"):
            out.write(space)
        elif is_open or byte == ord(","):
            depth += is_open
            _break_line(out, newline, indent, depth)
        position = end
    return out.take()


def _break_line(out: Buffer, newline: bytes, indent: bytes, depth: int) -> None:
    if len(out) + len(indent) * depth > _MAX_TEXT:
        raise CommandError(REPLY_TOO_LARGE)
    out.write(newline)
    for _ in range(depth):
        out.write(indent)
