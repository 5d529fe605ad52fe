"""Commands that delete and clear values of any type."""

from typing import Final

from keydbpy.commands.json.access import (
    EDITS,
    document_at,
    existing,
    last_path,
    save,
)
from keydbpy.commands.json.dialect import is_redis, record_document
from keydbpy.datatypes.json import edits, errors
from keydbpy.datatypes.json.numbers import NUMBER_STARTS, number_of
from keydbpy.datatypes.json.scanner import Span
from keydbpy.datatypes.json.selection import is_root, to_change, to_delete
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.events import GENERIC
from keydbpy.engine.keyspec import DELETE, Keys
from keydbpy.protocol.replies import CommandError, Reply

# What RedisJSON takes for finding nothing.
_NO_VALUE: Final = (
    errors.NO_PLACE_FOR_MEMBER, errors.OUT_OF_BOUNDS, errors.NOT_ARRAY, errors.BAD_WILDCARD,
)  # fmt: skip
_EMPTIED: Final = {b"{": b"{}", b"[": b"[]", b'"': b'""', b"t": b"false"}


@command("json.forget", "key [path]", -2, EDITS, Keys(DELETE), about="The same as JSON.DEL.")
def json_forget(call: Call, args: list[bytes]) -> Reply:
    return _delete(call, args[1], last_path(args, 2, "json.forget"))


@command(
    "json.del", "key [path]", -2, EDITS, Keys(DELETE),
    about="Delete the values at a path, or the key.",
)  # fmt: skip
def json_del(call: Call, args: list[bytes]) -> Reply:
    return _delete(call, args[1], last_path(args, 2, "json.del"))


@command(
    "json.clear", "key [path]", -2, EDITS, Keys(DELETE),
    about="Make the values at a path empty, zero or false.",
)  # fmt: skip
def json_clear(call: Call, args: list[bytes]) -> Reply:
    path = last_path(args, 2, "json.clear")
    document = existing(call, args[1])
    text = document.text()
    spans = to_change(text, path)
    as_valkey, as_redis = _clearings(text, spans, False), _clearings(text, spans, True)
    splices = as_redis if is_redis(call) else as_valkey
    text = edits.edited(text, splices)
    save(call, args[1], document, text, b"json.clear")
    if as_valkey != as_redis:
        record_document(call, args[1], text)
    return len(splices)


def _delete(call: Call, key: bytes, path: bytes) -> int:
    document = document_at(call, key)
    if document is None:
        return 0
    if is_root(path):
        _remove(call, key)
        return 1
    text = document.text()
    try:
        spans = to_delete(text, path)
    except CommandError as error:
        if is_redis(call) and error.args[0] in _NO_VALUE:
            return 0
        raise
    if not spans:
        return 0
    text = edits.edited(text, edits.removals(text, spans))
    if text not in (b"{}", b"[]"):
        save(call, key, document, text, b"json.del")
    elif is_redis(call):
        _remove(call, key)
        call.record([b"JSON.DEL", key])
    else:
        save(call, key, document, text, b"json.del")
        record_document(call, key, text)
    if is_redis(call):
        return len(edits.outermost([(start, end, b"") for start, end in spans]))
    return len(spans)


def _remove(call: Call, key: bytes) -> None:
    call.remove(key)
    call.changed(key, GENERIC, b"json.del")


def _clearings(text: bytes, spans: list[Span], as_redis: bool) -> list[edits.Splice]:
    splices = []
    for start, end in spans:
        value = text[start:end]
        if (cleared := _cleared(value, as_redis)) != value:
            splices.append((start, end, cleared))
    return edits.outermost(splices)


def _cleared(value: bytes, as_redis: bool) -> bytes:
    if value[0] not in NUMBER_STARTS:
        return value if as_redis and value[0] in b'"t' else _EMPTIED.get(value[:1], value)
    number = number_of(value)
    return value if number == 0 else b"0" if as_redis or isinstance(number, int) else b"0.0"
