"""What a command may return, whichever version of RESP the client speaks.

| Python | RESP2 | RESP3 |
|---|---|---|
| `bytes`, `str` | bulk string | bulk string |
| `int` | integer | integer |
| `float` | bulk string | double |
| `bool` | 1 or 0 | boolean, so wrap a test in `int()` where Redis gives a number |
| `None` | null bulk string | null |
| `list` | array | array |
| `dict` | flat array | map |

The classes below cover the rest. A reply is encoded after the locks are released, so it must
share nothing mutable with the stored data.
"""

from typing import Any, Final, TypeAlias

# Not a union of the above: compiled code would check it at every return.
Reply: TypeAlias = object


class Status:
    def __init__(self, text: bytes) -> None:
        self.text: Final = one_line(text)
        self.encoded: Final = b"+" + self.text + b"\r\n"


class ErrorReply:
    """`text` starts with the error's code, such as `ERR`."""

    def __init__(self, text: bytes | str) -> None:
        self.text: Final = one_line(text if isinstance(text, bytes) else to_bytes(text))
        # Set on an error that a script passes on, which the statistics have seen already.
        self.counted = False


class CommandError(Exception):
    """Raised to give the client an error. The message starts with its code, such as `ERR`."""

    def reply(self) -> ErrorReply:
        return ErrorReply(self.args[0])


class SetReply:
    def __init__(self, items: list[Any]) -> None:
        self.items: Final = items


class MapReply:
    """A map given as key, value, key, value, which is cheaper to build than a `dict`."""

    def __init__(self, items: list[Any]) -> None:
        self.items: Final = items


class Pairs:
    """a, b, a, b: flat in RESP2, and an array of two-element arrays in RESP3."""

    def __init__(self, items: list[Any]) -> None:
        self.items: Final = items


class Push:
    """Out-of-band data: an array in RESP2. `CLIENT REPLY OFF` does not silence it."""

    def __init__(self, items: list[Any]) -> None:
        self.items: Final = items


class Several:
    """Any number of replies to one command, one after the other."""

    def __init__(self, items: list[Any]) -> None:
        self.items: Final = items


class ByVersion:
    """For the few replies whose two shapes follow no rule."""

    def __init__(self, resp2: Reply, resp3: Reply) -> None:
        self.resp2: Final = resp2
        self.resp3: Final = resp3


class Verbatim:
    def __init__(self, text: bytes, kind: bytes = b"txt") -> None:
        self.text: Final = text
        self.kind: Final = kind


class BigNumber:
    def __init__(self, digits: bytes) -> None:
        self.digits: Final = one_line(digits)


class Decimal:
    """A double that is already formatted."""

    def __init__(self, digits: bytes) -> None:
        self.digits: Final = digits


class Encoded:
    """Bytes that go on the wire as they are."""

    def __init__(self, data: bytes) -> None:
        self.data: Final = data


class NullArray:
    """A null that RESP2 writes as an array. Use `NULL_ARRAY`."""


def one_line(text: bytes) -> bytes:
    return text.replace(b"\r", b" ").replace(b"\n", b" ")


def to_text(data: bytes) -> str:
    """A client's bytes as a `str` that `to_bytes` turns back into the same bytes."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


OK: Final = Status(b"OK")
NULL_ARRAY: Final = NullArray()
NO_REPLY: Final = Several([])

SYNTAX_ERROR: Final = "ERR syntax error"
WRONG_TYPE: Final = "WRONGTYPE Operation against a key holding the wrong kind of value"
NO_SUCH_KEY: Final = "ERR no such key"
