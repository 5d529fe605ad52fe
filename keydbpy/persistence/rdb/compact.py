"""The compact forms that other servers store inside one string: ziplist, listpack and so on."""

from typing import Final

from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.source import Source

_END: Final = 0xFF
# In a header's count of elements: too many to say.
_UNCOUNTED: Final = 0xFFFF
_LONG: Final = 0xFE
_ZIPLIST_INTEGER_WIDTHS: Final = {0xFE: 1, 0xC0: 2, 0xF0: 3, 0xD0: 4, 0xE0: 8}
_LISTPACK_INTEGER_WIDTHS: Final = {0xF1: 2, 0xF2: 3, 0xF3: 4, 0xF4: 8}
_LISTPACK_LONG_STRING: Final = 0xF0
_LISTPACK_HEADER: Final = 6
# An entry's size follows it, in one more byte for each of these that it reaches.
_BACK_LENGTH_STEPS: Final = [128, 16383, 2097151, 268435455]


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
    _check_totals("ziplist", source, size, count, len(items))
    return items


def read_listpack(data: bytes) -> list[bytes]:
    source = Source(data)
    size = _unsigned(source, 4)
    count = _unsigned(source, 2)
    items: list[bytes] = []
    while (first := source.byte()) != _END:
        start = source.offset() - 1
        items.append(_listpack_item(source, first))
        _skip_back_length(source, source.offset() - start)
    _check_totals("listpack", source, size, count, len(items))
    return items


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


class ListpackWriter:
    def __init__(self) -> None:
        self._out: Final = bytearray()
        self._count = 0

    def add_string(self, item: bytes) -> None:
        length = len(item)
        if length < 1 << 6:
            head = bytes([0x80 | length])
        elif length < 1 << 12:
            head = (0xE000 | length).to_bytes(2, "big")
        else:
            head = bytes([_LISTPACK_LONG_STRING]) + length.to_bytes(4, "little")
        self._add(head + item)

    def add_integer(self, number: int) -> None:
        """It must fit 64 bits with its sign."""
        if 0 <= number < 1 << 7:
            self._add(bytes([number]))
        elif -(1 << 12) <= number < 1 << 12:
            self._add((0xC000 | number & 0x1FFF).to_bytes(2, "big"))
        else:
            self._add(b"\xf4" + number.to_bytes(8, "little", signed=True))

    def finish(self) -> bytes:
        size = _LISTPACK_HEADER + len(self._out) + 1
        count = min(self._count, _UNCOUNTED)
        header = size.to_bytes(4, "little") + count.to_bytes(2, "little")
        return header + bytes(self._out) + bytes([_END])

    def _add(self, entry: bytes) -> None:
        self._count += 1
        self._out.extend(entry)
        width = _back_length_width(len(entry))
        for index in range(width):
            digit = len(entry) >> 7 * (width - 1 - index) & 0x7F
            self._out.append(digit | 0x80 if index else digit)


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


def _listpack_item(source: Source, first: int) -> bytes:
    if first < 0x80:
        return b"%d" % first
    if first < 0xC0:
        return source.take(first & 0x3F)
    if first < 0xE0:
        number = (first & 0x1F) << 8 | int(source.byte())
        return b"%d" % (number if number < 1 << 12 else number - (1 << 13))
    if first < _LISTPACK_LONG_STRING:
        return source.take((first & 0x0F) << 8 | int(source.byte()))
    if first == _LISTPACK_LONG_STRING:
        return source.take(_unsigned(source, 4))
    if first in _LISTPACK_INTEGER_WIDTHS:
        return b"%d" % source.signed(_LISTPACK_INTEGER_WIDTHS[first])
    raise RdbError("a listpack is damaged")


def _skip_back_length(source: Source, size: int) -> None:
    width = _back_length_width(size)
    # At exactly one of the steps Redis writes a leading zero, and Valkey 9 does not.
    if source.byte() != 0 and size in _BACK_LENGTH_STEPS[1:]:
        width -= 1
    source.take(width - 1)


def _back_length_width(size: int) -> int:
    width = 1
    while width <= len(_BACK_LENGTH_STEPS) and size >= _BACK_LENGTH_STEPS[width - 1]:
        width += 1
    return width


def _zipmap_length(source: Source, first: int) -> int:
    return first if first < _LONG else _unsigned(source, 4)


def _unsigned(source: Source, width: int) -> int:
    return int.from_bytes(source.take(width), "little")


def _check_totals(name: str, source: Source, size: int, count: int, found: int) -> None:
    if source.offset() != size or source.has(1) or count not in (found, _UNCOUNTED):
        raise RdbError(f"a {name} does not match its header")
