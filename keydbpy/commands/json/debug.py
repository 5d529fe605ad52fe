"""`JSON.DEBUG`, which measures documents."""

from collections.abc import Callable
from typing import Final

from keydbpy.commands.json.access import document_at, last_path, shaped
from keydbpy.datatypes.json.document import OVERHEAD, Document
from keydbpy.datatypes.json.scanner import containers, count
from keydbpy.datatypes.json.selection import to_read
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ, Keys
from keydbpy.protocol.replies import Reply, Status

_OF_ONE: Final = "readonly @json"
_OF_ALL: Final = "readonly exclusive @json @dangerous"
_KEY: Final = Keys(READ, 2)


@command(
    "json.debug|memory", "key [path]", -3, _OF_ONE, _KEY,
    about="Count the bytes that the values at a path take.",
)  # fmt: skip
def memory(call: Call, args: list[bytes]) -> Reply:
    return _measures(call, args[2], last_path(args, 3, "json.debug|memory"), _size)


@command(
    "json.debug|fields", "key [path]", -3, _OF_ONE, _KEY,
    about="Count all the values inside those at a path.",
)  # fmt: skip
def fields(call: Call, args: list[bytes]) -> Reply:
    return _measures(call, args[2], last_path(args, 3, "json.debug|fields"), _field_count)


@command(
    "json.debug|depth", "key", 3, _OF_ONE, _KEY,
    about="Count the steps to a document's deepest value.",
)  # fmt: skip
def depth(call: Call, args: list[bytes]) -> Reply:
    document = document_at(call, args[2])
    return None if document is None else _depth(document.text())


@command(
    "json.debug|max-depth-key", "", 2, _OF_ALL,
    about="Find the database's deepest document, by reading them all.",
)  # fmt: skip
def max_depth_key(call: Call, args: list[bytes]) -> Reply:
    return _greatest(call, _depth)


@command(
    "json.debug|max-size-key", "", 2, _OF_ALL,
    about="Find the database's largest document, by reading them all.",
)  # fmt: skip
def max_size_key(call: Call, args: list[bytes]) -> Reply:
    return _greatest(call, _size)


def _measures(call: Call, key: bytes, path: bytes, measure: Callable[[bytes], int]) -> Reply:
    document = document_at(call, key)
    if document is None:
        return None
    text = document.text()
    return shaped(path, [measure(text[start:end]) for start, end in to_read(text, path)])


def _greatest(call: Call, measure: Callable[[bytes], int]) -> Reply:
    most, name = 0, b""
    for table in call.keyspace.tables_of(call.db):
        for key in table.keys_in():
            value = call.find(key)
            if isinstance(value, Document) and (own := measure(value.text())) > most:
                most, name = own, key
    return [most, Status(name)]


def _size(value: bytes) -> int:
    """As a document of its own."""
    return OVERHEAD + len(value)


def _field_count(value: bytes) -> int:
    spans = containers(value, 0)
    return sum([count(value, start) for start, _ in spans]) if spans else 1


def _depth(value: bytes) -> int:
    deepest = 0
    # Of the containers around the present one.
    ends: list[int] = []
    for start, end in containers(value, 0):
        while ends and ends[-1] <= start:
            ends.pop()
        ends.append(end)
        if end - start > len(b"[]"):
            deepest = max(deepest, len(ends))
    return deepest
