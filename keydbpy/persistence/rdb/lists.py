"""Lists in RDB."""

from collections.abc import Iterator
from typing import Final

from keydbpy.datatypes.lists import List
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.compact import read_listpack, read_ziplist
from keydbpy.persistence.rdb.data_type import Origin
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.output import write_length, write_string
from keydbpy.persistence.rdb.source import Source

_PLAIN_NODE: Final = 1
_PACKED_NODE: Final = 2
# Elements become objects this many at a time.
_BATCH: Final = 128
_MOST_AT_ONCE: Final = 10_000


def save_list(out: bytearray, value: List, kind: int) -> Iterator[None]:
    write_length(out, value.length())
    # Taking from the left needs no search.
    rest = value.copy()
    while rest.length():
        for element in rest.pop_many(_BATCH, True):
            write_string(out, element)
        yield


def load_list(source: Source, kind: int, origin: Origin) -> List | None:
    value = List()
    if kind == rdb.LIST:
        size = source.length()
        while value.length() < size:
            # The first way reads any string and waits for more data. The second is quicker.
            value.push([source.string()], 0, False)
            source.lend(value.push_prefixed, min(size - value.length(), _MOST_AT_ONCE))
    elif kind == rdb.LIST_ZIPLIST:
        value.push(read_ziplist(source.string()), 0, False)
    else:
        for _ in range(source.length()):
            value.push(_node(source, kind), 0, False)
    return value if value.length() else None


def _node(source: Source, kind: int) -> list[bytes]:
    if kind == rdb.LIST_QUICKLIST:
        return read_ziplist(source.string())
    container = source.length()
    if container == _PACKED_NODE:
        return read_listpack(source.string())
    if container == _PLAIN_NODE:
        return [source.string()]
    raise RdbError("a list's node is damaged")
