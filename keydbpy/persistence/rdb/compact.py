"""The compact forms that other servers store inside one string: ziplist, listpack and so on."""

from typing import Final

from keydbpy.datatypes import listpack
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.source import Source

_END: Final = 0xFF
# In a header's count of elements: too many to say.
_UNCOUNTED: Final = 0xFFFF
_LONG: Final = 0xFE
_ZIPLIST_INTEGER_WIDTHS: Final = {0xFE: 1, 0xC0: 2, 0xF0: 3, 0xD0: 4, 0xE0: 8}


def read_ziplist(data: bytes) -> list[bytes]:
    source = Source(data)
    size = _unsigned(source, 4)
    source.take(4)
    count = _unsigned(source, 2)
    items: list[bytes] = []
    while (previous_size := source.byte()) != _END:
        if previous_size == _LONG:
            source.take(4)
        items.append(_ziplist_item(source))
    if source.offset() != size or source.has(1) or count not in (len(items), _UNCOUNTED):
        raise RdbError("a ziplist does not match its header")
    return items


def read_listpack(data: bytes) -> list[bytes]:
    try:
        return listpack.unpack(data)
    except ValueError as error:
        raise RdbError(str(error)) from None


def read_intset(data: bytes) -> list[bytes]:
    source = Source(data)
    width = _unsigned(source, 4)
    count = _unsigned(source, 4)
    if width not in (2, 4, 8) or len(data) != 8 + width * count:
        raise RdbError("a set of integers is damaged")
    return [b"%d" % source.signed(width) for _ in range(count)]


def read_zipmap(data: bytes) -> list[bytes]:
    """Field, value, field, value."""
    source = Source(data)
    source.byte()
    items: list[bytes] = []
    while (first := source.byte()) != _END:
        items.append(source.take(_zipmap_length(source, first)))
        length = _zipmap_length(source, source.byte())
        spare = source.byte()
        items.append(source.take(length))
        source.take(spare)
    return items


def _ziplist_item(source: Source) -> bytes:
    first = int(source.byte())
    if first < 0x40:
        return source.take(first)
    if first < 0x80:
        return source.take((first & 0x3F) << 8 | int(source.byte()))
    if first < 0xC0:
        return source.take(int.from_bytes(source.take(4), "big"))
    if first in _ZIPLIST_INTEGER_WIDTHS:
        return b"%d" % source.signed(_ZIPLIST_INTEGER_WIDTHS[first])
    if 0xF1 <= first <= 0xFD:
        return b"%d" % (first - 0xF1)
    raise RdbError("a ziplist is damaged")


def _zipmap_length(source: Source, first: int) -> int:
    return first if first < _LONG else _unsigned(source, 4)


def _unsigned(source: Source, width: int) -> int:
    return int.from_bytes(source.take(width), "little")
