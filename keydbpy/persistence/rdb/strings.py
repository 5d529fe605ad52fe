"""Strings in RDB."""

from collections.abc import Iterator
from typing import Final

from keydbpy.persistence.rdb.data_type import Origin
from keydbpy.persistence.rdb.output import write_length
from keydbpy.persistence.rdb.source import Source

PIECE: Final = 64 * 1024


def save_string(out: bytearray, value: bytes | bytearray, kind: int) -> Iterator[None]:
    write_length(out, len(value))
    for start in range(0, len(value), PIECE):
        out.extend(value[start : start + PIECE])
        yield


def load_string(source: Source, kind: int, origin: Origin) -> bytes:
    return source.string()
