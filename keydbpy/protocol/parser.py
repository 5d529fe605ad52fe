"""Turns a stream of bytes into requests, however the stream is cut up."""

from typing import Final

from mypy_extensions import i64

from keydbpy.protocol.numbers import try_integer
from keydbpy.protocol.words import split_words

MAX_LINE: Final = 64 * 1024
MAX_ARGUMENTS: Final = 2**31 - 1
MAX_BULK: Final = 512 * 1024 * 1024
GUEST_MAX_ARGUMENTS: Final = 10
GUEST_MAX_BULK: Final = 16 * 1024
# What holding one more argument costs beyond its bytes.
_ARGUMENT_OVERHEAD: Final = 64

_STAR: Final = ord("*")
_DOLLAR: Final = ord("$")
_INCOMPLETE: Final = -2
_INVALID: Final = -3
_NEGATIVE: Final = -1


class ProtocolError(Exception):
    """The stream is not RESP. Nothing after this point can be trusted."""


class RequestParser:
    """It holds only bytes that have arrived, whatever lengths they claim.

    The caller bounds `buffered()`. Parsing is linear in the input.
    """

    def __init__(self) -> None:
        self.max_bulk: i64 = MAX_BULK
        # Before authentication a client may send only small requests.
        self.guest = False
        self._data = b""
        self._position: i64 = 0
        self._dropped: i64 = 0
        # Chunks wait here until there are enough to go on, so a large value is joined once.
        self._chunks: list[bytes] = []
        self._chunk_bytes: i64 = 0
        self._needed: i64 = 0
        self._args: list[bytes] = []
        self._args_bytes: i64 = 0
        self._missing: i64 = 0

    def feed(self, data: bytes) -> None:
        if self._position == len(self._data) and self._chunk_bytes == 0 and self._needed == 0:
            self._dropped += self._position
            self._data = data
            self._position = 0
        else:
            self._chunks.append(data)
            self._chunk_bytes += len(data)

    def consumed(self) -> int:
        """Bytes of the stream up to the end of the request that `next` has just returned."""
        return self._dropped + self._position

    def buffered(self) -> int:
        """Roughly the memory held for requests that have not been returned."""
        return len(self._data) - self._position + self._chunk_bytes + self._args_bytes

    def wanted(self) -> int:
        """How many more bytes the current argument is known to need."""
        return self._needed - self._chunk_bytes

    def next(self) -> list[bytes] | None:
        """The next request, never empty, or None until more is fed."""
        while True:
            args = self._parse() if self._needed == 0 else None
            if args is None:
                if self._chunk_bytes == 0 or self._chunk_bytes < self._needed:
                    return None
                self._join_chunks()
            elif args:
                return args

    def _join_chunks(self) -> None:
        self._chunks.insert(0, self._data[self._position :])
        self._dropped += self._position
        self._data = b"".join(self._chunks)
        self._position = 0
        self._chunks = []
        self._chunk_bytes = 0
        self._needed = 0

    def _parse(self) -> list[bytes] | None:
        data = self._data
        size: i64 = len(data)
        missing = self._missing
        if missing:
            args = self._args
        elif self._position == size:
            if size > MAX_LINE:
                self._dropped += size
                self._data = b""
                self._position = 0
            return None
        elif data[self._position] != _STAR:
            return self._parse_inline(data)
        else:
            missing = self._read_count(data)
            if missing == _INCOMPLETE:
                return None
            args = []
        while missing > 0:
            header = self._position
            length = self._read_length(data) if header < size else _INCOMPLETE
            end = self._position + length
            if length == _INCOMPLETE or end + 2 > size:
                self._needed = 0 if length == _INCOMPLETE else end + 2 - size
                self._position = header
                self._suspend(args, missing)
                return None
            args.append(data[self._position : end])
            self._position = end + 2
            missing -= 1
        if self._missing:
            self._missing = 0
            self._args = []
            self._args_bytes = 0
        return args

    def _suspend(self, args: list[bytes], missing: i64) -> None:
        added = self._missing - missing if self._missing else len(args)
        for index in range(len(args) - added, len(args)):
            self._args_bytes += len(args[index]) + _ARGUMENT_OVERHEAD
        self._args = args
        self._missing = missing

    def _read_count(self, data: bytes) -> i64:
        count = self._read_number(data, "too big mbulk count string")
        if count == _INVALID or count > MAX_ARGUMENTS:
            raise ProtocolError("invalid multibulk length")
        if self.guest and count > GUEST_MAX_ARGUMENTS:
            raise ProtocolError("unauthenticated multibulk length")
        return count

    def _read_length(self, data: bytes) -> i64:
        kind = data[self._position]
        length = self._read_number(data, "too big bulk count string")
        if length == _INCOMPLETE:
            return length
        if kind != _DOLLAR:
            raise ProtocolError(f"expected '$', got '{chr(kind)}'")
        if length < 0 or length > self.max_bulk:
            raise ProtocolError("invalid bulk length")
        if self.guest and length > GUEST_MAX_BULK:
            raise ProtocolError("unauthenticated bulk length")
        return length

    def _read_number(self, data: bytes, too_long: str) -> i64:
        """Reads the line at the position, after its first byte, and moves past it."""
        first = self._position + 1
        limit: i64 = len(data) - 1
        if limit > first + 10:
            limit = first + 10
        number: i64 = 0
        position = first
        while position < limit:
            byte: i64 = data[position]
            if byte == 13 and position > first and (data[first] != 48 or position == first + 1):
                self._position = position + 2
                return number
            if byte < 48 or byte > 57:
                break
            number = number * 10 + byte - 48
            position += 1
        return self._read_unusual_number(data, too_long)

    def _read_unusual_number(self, data: bytes, too_long: str) -> i64:
        end = data.find(b"\r", self._position)
        if end < 0 and len(data) - self._position > MAX_LINE:
            raise ProtocolError(too_long)
        if end < 0 or end + 2 > len(data):
            return _INCOMPLETE
        number = try_integer(data[self._position + 1 : end])
        self._position = end + 2
        if number is None:
            return _INVALID
        return _NEGATIVE if number < 0 else number

    def _parse_inline(self, data: bytes) -> list[bytes] | None:
        end = data.find(b"\n", self._position)
        if (len(data) if end < 0 else end) - self._position > MAX_LINE:
            raise ProtocolError("too big inline request")
        if end < 0:
            return None
        line = data[self._position : end]
        self._position = end + 1
        if line.find(b'"') < 0 and line.find(b"'") < 0:
            return line.split()
        words = split_words(line)
        if words is None:
            raise ProtocolError("unbalanced quotes in request")
        return words
