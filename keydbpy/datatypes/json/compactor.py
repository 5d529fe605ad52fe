"""Checks JSON and makes it compact. Compiled, `compactor.pyx` takes this module's place.

Compact text has no space between tokens, and spells strings as `strings.quote` does. Numbers keep
their text, but for `-0`, which is `0`.
"""

import re
from typing import Final

from keydbpy.datatypes.json.errors import BAD_JSON, TOO_DEEP
from keydbpy.datatypes.json.strings import quote, unquote
from keydbpy.protocol.replies import CommandError

_TOKEN: Final = re.compile(
    rb'[ \t\n\r]*+([][{}:,]|"(?:[^"\\\x00-\x1f]++|\\.)*+"|true|false|null'
    rb"|-?(?:0|[1-9]\d*+)(?:\.(\d++))?(?:[eE](?:-\d++|\+?(\d++)))?)"
)
_MAX_EXPONENT: Final = 308
# What may come next.
_VALUE, _NAME, _COLON, _COMMA = range(4)


def compact(text: bytes, max_depth: int) -> tuple[bytes, int, bool]:
    """The compact text, its depth, and whether an object may have a name twice.

    Raises `CommandError`. `max_depth` is at most `limits.MAX_DEPTH`.
    """
    out = bytearray()
    # For each open object its names so far, and None for an array.
    opened: list[set[bytes] | None] = []
    position = depth = 0
    expected, repeats = _VALUE, False
    while opened or expected != _COMMA:
        match = _TOKEN.match(text, position)
        if match is None:
            raise CommandError(BAD_JSON)
        token, position = match[1], match.end()
        names = opened[-1] if opened else None
        if token in (b"]", b"}"):
            may_close = opened and (expected == _COMMA or out[-1] in b"[{")
            _require(bool(may_close) and (names is None) == (token == b"]"))
            opened.pop()
            expected = _COMMA
        elif token == b",":
            _require(expected == _COMMA)
            expected = _VALUE if names is None else _NAME
        elif token == b":":
            _require(expected == _COLON)
            expected = _VALUE
        elif expected == _NAME and names is not None:
            _require(token.startswith(b'"'))
            token = _respelled(match)
            repeats = repeats or token in names
            names.add(token)
            expected = _COLON
        elif token in (b"[", b"{"):
            _require(expected == _VALUE)
            opened.append(None if token == b"[" else set())
            depth = max(depth, len(opened))
            if depth > max_depth:
                raise CommandError(TOO_DEEP)
            expected = _VALUE if token == b"[" else _NAME
        else:
            _require(expected == _VALUE)
            token = _respelled(match)
            expected = _COMMA
        out += token
    _require(not text[position:].strip(b" \t\n\r"))
    return bytes(out), depth, repeats


def _respelled(match: re.Match[bytes]) -> bytes:
    token, fraction, exponent = match.groups(b"")
    if b"\\" in token:
        return quote(unquote(token))
    if exponent:
        # Twelve digits are more than any fraction can make up for.
        _require(int(exponent.lstrip(b"0")[:12] or b"0") <= _MAX_EXPONENT + len(fraction))
    return b"0" if token == b"-0" else token


def _require(condition: bool) -> None:
    if not condition:
        raise CommandError(BAD_JSON)
