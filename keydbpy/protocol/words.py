"""Splits a line into words, with the quoting of inline commands and config files."""

import re
from typing import Final

_WORD: Final = re.compile(
    rb"""([^\s"']*+)(?:"((?:[^"\\]|\\.)*+)"|'((?:\\'|[^'])*+)')?(?:\s++|\Z)""", re.DOTALL
)
_ESCAPE: Final = re.compile(rb"\\(x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED: Final = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"a": b"\a"}
_ESCAPE_FOR: Final = {ord(raw): "\\" + letter.decode() for letter, raw in _ESCAPED.items()} | {
    ord('"'): '\\"',
    ord("\\"): "\\\\",
}
_SPELLINGS: Final = [
    _ESCAPE_FOR.get(byte, chr(byte) if 32 <= byte < 127 else f"\\x{byte:02x}")
    for byte in range(256)
]


def split_words(line: bytes) -> list[bytes] | None:
    """None when a quote is left open, or is closed in the middle of a word."""
    line = line.lstrip()
    words = []
    position = 0
    while position < len(line):
        match = _WORD.match(line, position)
        if match is None:
            return None
        word, double_quoted, single_quoted = match.groups()
        if double_quoted:
            word += _ESCAPE.sub(_unescape, double_quoted)
        elif single_quoted:
            word += single_quoted.replace(b"\\'", b"'")
        words.append(word)
        position = match.end()
    return words


def quote(word: bytes) -> str:
    """Printable ASCII in double quotes, which `split_words` reads back as `word`."""
    return '"' + "".join([_SPELLINGS[byte] for byte in word]) + '"'


def _unescape(match: re.Match[bytes]) -> bytes:
    escape = match[1]
    if len(escape) == 3:
        return bytes([int(escape[1:], 16)])
    return _ESCAPED.get(escape, escape)
