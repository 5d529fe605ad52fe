"""JSON's strings. Bytes above 127 pass as they are, whether or not they are UTF-8."""

import re
from typing import Final

from keydbpy.datatypes.json.errors import BAD_JSON
from keydbpy.protocol.replies import CommandError

_LETTERS: Final = {
    b'"': b'"', b"\\": b"\\", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t",
}  # fmt: skip
_ESCAPED: Final = {bytes([code]): b"\\u%04X" % code for code in range(32)} | {
    byte: b"\\" + letter for letter, byte in _LETTERS.items()
}
_NEEDS_ESCAPE: Final = re.compile(rb'["\\\x00-\x1f]')
_ESCAPE: Final = re.compile(
    rb"\\(?:u((?i:d[89ab][0-9a-f]{2}))\\u((?i:d[c-f][0-9a-f]{2}))|u([0-9a-fA-F]{4})|(.?))", re.S
)


def quote(content: bytes) -> bytes:
    """In the one spelling that compact text has, so equal strings are equal bytes."""
    return b'"' + _NEEDS_ESCAPE.sub(_escaped, content) + b'"'


def unquote(string: bytes) -> bytes:
    """Raises `CommandError` for a bad escape, or half of a surrogate pair."""
    content = string[1:-1]
    return _ESCAPE.sub(_unescaped, content) if b"\\" in content else content


def _escaped(match: re.Match[bytes]) -> bytes:
    return _ESCAPED[match[0]]


def _unescaped(match: re.Match[bytes]) -> bytes:
    high, low, single, letter = match.groups()
    if high:
        return bytes.fromhex((high + low).decode()).decode("utf-16-be").encode()
    if single and not 0xD800 <= int(single, 16) <= 0xDFFF:
        return chr(int(single, 16)).encode()
    if letter == b"/":
        return letter
    if letter not in _LETTERS:
        raise CommandError(BAD_JSON)
    return _LETTERS[letter]
