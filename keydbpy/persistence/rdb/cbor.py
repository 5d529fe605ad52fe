"""Turns the CBOR (RFC 8949) that newer RedisJSON saves into JSON."""

import struct
from math import isfinite
from typing import Final

from keydbpy.datatypes.json.limits import MAX_DEPTH
from keydbpy.datatypes.json.numbers import shortest
from keydbpy.datatypes.json.strings import quote
from keydbpy.datatypes.json.values import array_of, object_of
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.source import Source

_UNSIGNED, _NEGATIVE, _BYTES, _TEXT, _ARRAY, _MAP, _TAG = range(7)
_WORDS: Final = {0xF4: b"false", 0xF5: b"true", 0xF6: b"null"}
_FLOATS: Final = {0xF9: ">e", 0xFA: ">f", 0xFB: ">d"}
# The tags of RFC 8746 for arrays of one type of number.
_PACKED: Final = {
    64: "<B", 69: "<H", 70: "<I", 71: "<Q", 72: "<b", 77: "<h", 78: "<i", 79: "<q",
    84: "<e", 85: "<f", 86: "<d",
}  # fmt: skip
# RedisJSON's own, for the upper halves of 32-bit floats.
_HALF_FLOATS: Final = 0x10000
_DAMAGED: Final = "a JSON document's CBOR is damaged"


def json_of_cbor(data: bytes) -> bytes:
    source = Source(data)
    json = _item(source, 0)
    if source.has(1):
        raise RdbError(_DAMAGED)
    return json


def _item(source: Source, depth: int) -> bytes:
    """Whatever count a container claims, each of its items takes a byte."""
    first = source.byte()
    if first in _WORDS:
        return _WORDS[first]
    if first in _FLOATS:
        return _number(struct.unpack(_FLOATS[first], source.take(2 << first - 0xF9))[0])
    major, argument = first >> 5, _argument(source, first)
    if major in (_UNSIGNED, _NEGATIVE):
        return b"%d" % (argument if major == _UNSIGNED else -1 - argument)
    if major == _TEXT:
        return quote(source.take(argument))
    if major == _ARRAY and depth < MAX_DEPTH:
        return array_of([_item(source, depth + 1) for _ in range(argument)])
    if major == _MAP and depth < MAX_DEPTH:
        return object_of(
            {quote(_string(source, _TEXT)): _item(source, depth + 1) for _ in range(argument)}
        )
    if major == _TAG:
        return array_of([_number(each) for each in _unpacked(argument, _string(source, _BYTES))])
    raise RdbError(_DAMAGED)


def _argument(source: Source, first: int) -> int:
    short = first & 31
    if short > 27:
        raise RdbError(_DAMAGED)
    return short if short < 24 else int.from_bytes(source.take(1 << short - 24))


def _string(source: Source, major: int) -> bytes:
    first = source.byte()
    if first >> 5 != major:
        raise RdbError(_DAMAGED)
    return source.take(_argument(source, first))


def _unpacked(tag: int, data: bytes) -> list[int | float]:
    layout = "<2s" if tag == _HALF_FLOATS else _PACKED.get(tag)
    if layout is None or len(data) % struct.calcsize(layout):
        raise RdbError(_DAMAGED)
    items = [item for (item,) in struct.iter_unpack(layout, data)]
    if tag == _HALF_FLOATS:
        return [struct.unpack("<f", b"\0\0" + half)[0] for half in items]
    return items


def _number(number: int | float) -> bytes:
    if isinstance(number, int):
        return b"%d" % number
    return shortest(number) if isfinite(number) else b"null"
