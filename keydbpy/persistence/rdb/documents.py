"""JSON documents in RDB, as the module type that valkey-json and RedisJSON share."""

from collections.abc import Iterator
from math import isfinite
from typing import Any, Final

from keydbpy.datatypes.json.document import TYPE_NAME, Document
from keydbpy.datatypes.json.limits import MAX_DEPTH, MAX_TEXT
from keydbpy.datatypes.json.numbers import shortest
from keydbpy.datatypes.json.strings import quote
from keydbpy.datatypes.json.values import array_of, object_of, parse
from keydbpy.persistence.rdb.cbor import json_of_cbor
from keydbpy.persistence.rdb.format import CannotHoldError, RdbError
from keydbpy.persistence.rdb.module_values import Field, FieldKind, save_module_value, type_id
from keydbpy.protocol.replies import CommandError

DOCUMENT_TYPE: Final = TYPE_NAME.decode()

# The encoding versions. RedisJSON 2.0's previews put the name of an index after the text.
_TREE, _TEXT_AND_INDEX, _TEXT, _CBOR = 0, 2, 3, 4
_SAVED_AS: Final = type_id(DOCUMENT_TYPE, _TEXT)
# What a tree has before each node.
_NULL, _STRING, _DOUBLE, _INTEGER, _BOOLEAN, _OBJECT, _ARRAY, _MEMBER = (1 << n for n in range(8))
_DAMAGED: Final = "a JSON document is damaged"


def save_document(out: bytearray, document: Document, kind: int) -> Iterator[None]:
    return save_module_value(out, _SAVED_AS, [(FieldKind.STRING, document.text())])


def load_document(version: int, fields: list[Field]) -> Document:
    """The settings' limits are for new writes, and do not apply."""
    remaining = iter(fields)
    if version == _TREE:
        json = _node(remaining, 0)
    elif version in (_TEXT, _TEXT_AND_INDEX):
        json = _next(remaining, bytes)
    elif version == _CBOR:
        json = json_of_cbor(_next(remaining, bytes))
    else:
        raise CannotHoldError(f"a JSON document in encoding version {version}")
    if version != _TEXT_AND_INDEX and next(remaining, None) is not None:
        raise RdbError(_DAMAGED)
    try:
        text = parse(json, MAX_DEPTH)[0]
    except CommandError as error:
        raise RdbError(f"a JSON document is refused: {error}") from None
    if len(text) > MAX_TEXT:
        raise CannotHoldError(f"a JSON document of {len(text)} bytes")
    return Document(text)


def _node(fields: Iterator[Field], depth: int) -> bytes:
    """Whatever count a container claims, each of its items takes a field."""
    if depth > MAX_DEPTH:
        raise CannotHoldError(f"a JSON document that is over {MAX_DEPTH} deep")
    code = _next(fields, int)
    if code == _NULL:
        return b"null"
    if code == _STRING:
        return quote(_next(fields, bytes))
    if code == _INTEGER:
        return b"%d" % _next(fields, int)
    if code == _DOUBLE and isfinite(number := _next(fields, float)):
        return shortest(number)
    if code == _BOOLEAN and (digit := _next(fields, bytes)) in (b"0", b"1"):
        return b"true" if digit == b"1" else b"false"
    if code == _ARRAY:
        return array_of([_node(fields, depth + 1) for _ in range(_next(fields, int))])
    if code == _OBJECT:
        return object_of(dict([_member(fields, depth + 1) for _ in range(_next(fields, int))]))
    raise RdbError(_DAMAGED)


def _member(fields: Iterator[Field], depth: int) -> tuple[bytes, bytes]:
    if _next(fields, int) != _MEMBER:
        raise RdbError(_DAMAGED)
    return quote(_next(fields, bytes)), _node(fields, depth)


def _next(fields: Iterator[Field], kind: type) -> Any:
    _, content = next(fields, (None, None))
    if not isinstance(content, kind):
        raise RdbError(_DAMAGED)
    return content
