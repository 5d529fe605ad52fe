"""Reads RDB's lengths, strings and numbers from a stream of bytes."""

import struct
from collections.abc import Callable
from typing import Final

from keydbpy.persistence.rdb.format import RdbError, crc64
from keydbpy.persistence.rdb.lzf import decompress
from keydbpy.protocol.wire import digits_of

# Given a count: up to that many bytes, and none at the end.
Read = Callable[[int], bytes]

_CHUNK: Final = 256 * 1024
_UNLIMITED: Final = 2**62 - 1
_ENDS_EARLY: Final = "the data ends early"
_COMPRESSED: Final = 0xC3
_UNPACK_DOUBLE: Final = struct.Struct("<d").unpack


class Source:
    """It holds only bytes that have arrived, whatever lengths they claim."""

    def __init__(self, data: bytes, read: Read | None = None) -> None:
        # How many more bytes compressed strings may expand to.
        self.inflatable = _UNLIMITED
        self._read: Final = read
        # Compiled, `_bytes` points into `_data`, and nothing checks an index but this class.
        self._data = data
        self._bytes = data
        self._size = len(data)
        self._position = 0
        self._dropped = 0
        self._dropped_checksum = 0

    def offset(self) -> int:
        return self._dropped + self._position

    def checksum(self) -> int:
        """Of all that was taken so far."""
        return crc64(self._data[: self._position], self._dropped_checksum)

    def has(self, count: int) -> bool:
        return count <= self._size - self._position or self._fill(count)

    def byte(self) -> int:
        if self._position == self._size and not self._fill(1):
            raise RdbError(_ENDS_EARLY)
        self._position += 1
        return self._bytes[self._position - 1]

    def take(self, count: int) -> bytes:
        if count < 0 or (count > self._size - self._position and not self._fill(count)):
            raise RdbError(_ENDS_EARLY)
        start = self._position
        self._position += count
        return self._bytes[start : self._position]

    def accept(self, expected: bytes) -> bool:
        """Take these bytes if they come next."""
        if not self.has(len(expected)) or self._data[self._position] != expected[0]:
            return False
        if self._data[self._position : self._position + len(expected)] != expected:
            return False
        self._position += len(expected)
        return True

    def length(self) -> int:
        return self._length_from(self.byte())

    def string(self) -> bytes:
        first = self.byte()
        start = self._position
        if first < 64 and start + first <= self._size:
            self._position = start + first
            return self._bytes[start : start + first]
        if first < 0xC0:
            return self.take(self._length_from(first))
        if first < _COMPRESSED:
            return digits_of(self._integer(1 << (first & 3)))
        if first == _COMPRESSED:
            return self._compressed_string()
        raise RdbError(f"a string has the unknown encoding {first}")

    def strings(self, count: int) -> list[bytes]:
        found: list[bytes] = []
        while len(found) < count:
            found.append(self.string())
        return found

    def lend(self, reader: Callable[[bytes, int, int], int], count: int) -> None:
        """`reader(data, position, count)` takes of what has arrived, and says where it stopped."""
        position = reader(self._data, self._position, count)
        assert self._position <= position <= self._size
        self._position = position

    def signed(self, width: int) -> int:
        """Little-endian, of 1 to 8 bytes."""
        return self._integer(width)

    def _integer(self, width: int) -> int:
        if width > self._size - self._position and not self._fill(width):
            raise RdbError(_ENDS_EARLY)
        number = self._bytes[self._position + width - 1]
        if number > 127:
            number -= 256
        for index in range(width - 2, -1, -1):
            number = number * 256 + self._bytes[self._position + index]
        self._position += width
        return number

    def double(self) -> float:
        value: float = _UNPACK_DOUBLE(self.take(8))[0]
        return value

    def _length_from(self, first: int) -> int:
        if first < 64:
            return first
        if first < 128:
            return (first & 63) << 8 | self.byte()
        if first > 0x81:
            raise RdbError(f"a length has the unknown encoding {first}")
        return int.from_bytes(self.take(4 if first == 0x80 else 8), "big")

    def _compressed_string(self) -> bytes:
        stored = self.length()
        size = self.length()
        if size > self.inflatable:
            raise RdbError(f"a compressed string claims {size} bytes, which is over the limit")
        self.inflatable -= size
        return decompress(self.take(stored), size)

    def _fill(self, count: int) -> bool:
        """Try to have `count` bytes ahead of the position."""
        read = self._read
        if read is None:
            return False
        self._dropped_checksum = self.checksum()
        self._dropped += self._position
        chunks = [self._data[self._position :]]
        held = len(chunks[0])
        while held < count and (chunk := read(_CHUNK)):
            chunks.append(chunk)
            held += len(chunk)
        self._data = b"".join(chunks)
        self._bytes = self._data
        self._size = held
        self._position = 0
        return held >= count
