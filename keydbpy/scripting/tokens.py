"""Replies as flat lists of scalars, which is all that may cross between Python and Lua.

A string, a number or `False` stands for itself. `True` is followed by a kind and a payload:
the text, the number, or the count of the values that come next. `lua/tokens.lua` is the
other end.
"""

from typing import Any, Final

from keydbpy.protocol.numbers import INT64_MIN, format_double, format_integer
from keydbpy.protocol.replies import (
    OK,
    BigNumber,
    ByVersion,
    Decimal,
    ErrorReply,
    MapReply,
    NullArray,
    Pairs,
    Push,
    Reply,
    SetReply,
    Several,
    Status,
    Verbatim,
    to_bytes,
)

STATUS: Final = 1
ERROR: Final = 2
ARRAY: Final = 3
MAP: Final = 4
SET: Final = 5
DOUBLE: Final = 6
BIG_NUMBER: Final = 7
VERBATIM: Final = 8
BOOLEAN: Final = 9
NULL: Final = 10
# These are no values. The tokens are to be pulled; the script must end; it has failed.
STREAM: Final = 11
STOP: Final = 12
FAILURE: Final = 13

_EXACT: Final = 2**62


def argument(number: object) -> bytes:
    """A Lua number as a command's argument."""
    if isinstance(number, int) and -_EXACT <= number <= _EXACT:
        return format_integer(number)
    assert isinstance(number, (int, float))
    return format_double(float(number))


def truncated(number: float) -> int:
    """A Lua number as an integer reply. As in Redis, what does not fit is the lowest."""
    return int(number) if -9.223372036854775808e18 < number < 9.223372036854775808e18 else INT64_MIN


def flatten(out: list[object], reply: Reply, version: int) -> None:
    """Append the tokens of what a client that speaks this version of RESP would get."""
    if isinstance(reply, bytes):
        out.append(reply)
    elif isinstance(reply, bool):
        out.extend([True, BOOLEAN, reply] if version == 3 else [int(reply)])
    elif isinstance(reply, int):
        out.append(reply if -_EXACT <= reply <= _EXACT else float(reply))
    elif reply is None or isinstance(reply, NullArray):
        out.extend([True, NULL, 0] if version == 3 else [False])
    elif isinstance(reply, list):
        _flatten_items(out, ARRAY, reply, version)
    elif isinstance(reply, (Status, ErrorReply)):
        out.extend([True, STATUS if isinstance(reply, Status) else ERROR, reply.text])
    elif isinstance(reply, str):
        out.append(to_bytes(reply))
    elif isinstance(reply, dict):
        flatten(out, MapReply([item for pair in reply.items() for item in pair]), version)
    elif isinstance(reply, ByVersion):
        flatten(out, reply.resp3 if version == 3 else reply.resp2, version)
    elif isinstance(reply, Several):
        flatten(out, reply.items[0] if reply.items else None, version)
    elif version == 3:
        _flatten_resp3(out, reply)
    else:
        flatten(out, _in_resp2(reply), version)


def _in_resp2(reply: Reply) -> Reply:
    if isinstance(reply, (MapReply, SetReply, Pairs, Push)):
        return reply.items
    if isinstance(reply, float):
        return format_double(reply)
    if isinstance(reply, (Decimal, BigNumber)):
        return reply.digits
    if isinstance(reply, Verbatim):
        return reply.text
    raise TypeError(f"a script cannot be given a {type(reply).__name__}")


def _flatten_resp3(out: list[object], reply: Reply) -> None:
    if isinstance(reply, MapReply):
        _flatten_items(out, MAP, reply.items, 3)
    elif isinstance(reply, SetReply):
        _flatten_items(out, SET, reply.items, 3)
    elif isinstance(reply, Pairs):
        pairs = [reply.items[start : start + 2] for start in range(0, len(reply.items), 2)]
        _flatten_items(out, ARRAY, pairs, 3)
    elif isinstance(reply, float):
        out.extend([True, DOUBLE, reply])
    elif isinstance(reply, Decimal):
        out.extend([True, DOUBLE, float(reply.digits)])
    elif isinstance(reply, BigNumber):
        out.extend([True, BIG_NUMBER, reply.digits])
    elif isinstance(reply, Verbatim):
        out.extend([True, VERBATIM, reply.kind, reply.text])
    else:
        flatten(out, _in_resp2(reply), 3)


def _flatten_items(out: list[object], kind: int, items: list[Any], version: int) -> None:
    out.extend([True, kind, len(items)])
    for item in items:
        if isinstance(item, bytes):
            out.append(item)
        else:
            flatten(out, item, version)


class ReplyBuilder:
    """Reads the tokens of what a script returned. Lua has bounded their depth and size."""

    def __init__(self, tokens: list[Any], version: int) -> None:
        self._tokens: Final = tokens
        self._version: Final = version
        self._position = 0

    def build(self) -> Reply:
        token = self._next()
        if token is not True:
            return truncated(token) if isinstance(token, float) else token
        kind: int = self._next()
        payload = self._next()
        if kind == VERBATIM:
            return Verbatim(self._next(), payload[:3].ljust(3))
        if kind not in (ARRAY, MAP, SET):
            return tagged(kind, payload, self._version)
        items = [self.build() for _ in range(payload)]
        if kind == ARRAY:
            return items
        return MapReply(items) if kind == MAP else SetReply(items)

    def _next(self) -> Any:
        self._position += 1
        return self._tokens[self._position - 1]


def tagged(kind: int, payload: Any, version: int) -> Reply:
    """The reply for a kind whose payload is all of it. `version` is the script's."""
    if kind == STATUS:
        return OK if payload == b"OK" else Status(payload)
    if kind == BOOLEAN:
        return payload if version == 3 else (1 if payload else None)
    if kind == ERROR:
        return ErrorReply(payload)
    if kind == DOUBLE:
        return float(payload)
    return BigNumber(payload) if kind == BIG_NUMBER else None
