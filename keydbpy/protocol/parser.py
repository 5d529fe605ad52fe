"""Turns a stream of bytes into requests, however the stream is cut up."""

from typing import Final

from keydbpy.protocol.numbers import try_integer
from keydbpy.protocol.wire import Scanner
from keydbpy.protocol.words import split_words

MAX_LINE: Final = 64 * 1024
_MAX_LINE: Final = MAX_LINE
MAX_ARGUMENTS: Final = 2**31 - 1
MAX_BULK: Final = 512 * 1024 * 1024
GUEST_MAX_ARGUMENTS: Final = 10
GUEST_MAX_BULK: Final = 16 * 1024
# What holding one more argument costs beyond its bytes.
ARGUMENT_OVERHEAD: Final = 64
# Input that has been parsed is let go at once if there is more of it than this.
_KEPT_INPUT: Final = 4096
_STAR: Final = ord("*")
_QUOTE: Final = ord("'")
_DOUBLE_QUOTE: Final = ord('"')


class ProtocolError(Exception):
    """The stream is not RESP. Nothing after this point can be trusted."""


class RequestParser:
    """It holds only bytes that have arrived, whatever lengths they claim.

    The caller bounds `buffered()`. Parsing is linear in the input. The scanner reads the usual
    request in one go; the methods here deal with pieces, limits, errors and inline commands.
    """

    def __init__(self) -> None:
        self.max_bulk = MAX_BULK
        # Before authentication a client may send only small requests.
        self.guest = False
        self._scanner: Final = Scanner()
        self._size = 0
        self._dropped = 0
        # Chunks wait here until there are enough to go on, so a large value is joined once.
        self._chunks: list[bytes] = []
        self._chunk_bytes = 0
        self._needed = 0
        # The request in progress, and how many arguments it still lacks.
        self._args: list[bytes] = []
        self._args_bytes = 0
        self._missing = 0

    def feed(self, data: bytes) -> None:
        if self._scanner.position == self._size and self._chunk_bytes == 0 and self._needed == 0:
            self._go_on_with(data)
        else:
            self._chunks.append(data)
            self._chunk_bytes += len(data)

    def consumed(self) -> int:
        """Bytes of the stream up to the end of the request that `next` has just returned."""
        return self._dropped + self._scanner.position

    def buffered(self) -> int:
        """Roughly the memory held for requests that have not been returned. For any thread."""
        return self._size - self._scanner.position + self._chunk_bytes + self._args_bytes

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

    def upcoming(self) -> list[list[bytes]] | None:
        """After `next` gave a request: some that follow it, unless they were shown already."""
        return None if self.guest else self._scanner.look_ahead()

    def _go_on_with(self, data: bytes) -> None:
        self._dropped += self._scanner.position
        self._scanner.start(data)
        self._size = len(data)

    def _join_chunks(self) -> None:
        self._chunks.insert(0, self._scanner.data[self._scanner.position :])
        self._go_on_with(b"".join(self._chunks))
        self._chunks = []
        self._chunk_bytes = 0
        self._needed = 0

    def _parse(self) -> list[bytes] | None:
        scanner = self._scanner
        if scanner.position == self._size:
            if self._size > _KEPT_INPUT:
                self._go_on_with(b"")
            return None
        if self._missing == 0:
            args = None if self.guest else scanner.plain_request()
            if args is not None:
                return args
            if scanner.data[scanner.position] != _STAR:
                return self._parse_inline()
            if not self._read_count():
                return None
        while self._missing > 0:
            if not self._read_argument():
                return None
        args = self._args
        self._args = []
        self._args_bytes = 0
        return args

    def _read_count(self) -> bool:
        line = self._read_line("too big mbulk count string")
        if line is None:
            return False
        count = try_integer(line[1:])
        if count is None or count > MAX_ARGUMENTS:
            raise ProtocolError("invalid multibulk length")
        if self.guest and count > GUEST_MAX_ARGUMENTS:
            raise ProtocolError("unauthenticated multibulk length")
        self._missing = max(count, 0)
        return True

    def _read_argument(self) -> bool:
        scanner = self._scanner
        header = scanner.position
        line = self._read_line("too big bulk count string")
        if line is None:
            return False
        if not line.startswith(b"$"):
            raise ProtocolError(f"expected '$', got '{chr(scanner.data[header])}'")
        length = try_integer(line[1:])
        if length is None or not 0 <= length <= self.max_bulk:
            raise ProtocolError("invalid bulk length")
        if self.guest and length > GUEST_MAX_BULK:
            raise ProtocolError("unauthenticated bulk length")
        end = scanner.position + length
        if end + 2 > self._size:
            self._needed = end + 2 - self._size
            scanner.position = header
            return False
        self._args.append(scanner.data[scanner.position : end])
        self._args_bytes += length + ARGUMENT_OVERHEAD
        self._missing -= 1
        scanner.position = end + 2
        return True

    def _read_line(self, too_long: str) -> bytes | None:
        scanner = self._scanner
        start = scanner.position
        end = scanner.data.find(b"\r", start)
        if (self._size if end < 0 else end) - start > MAX_LINE:
            raise ProtocolError(too_long)
        if end < 0 or end + 2 > self._size:
            return None
        scanner.position = end + 2
        return scanner.data[start:end]

    def _parse_inline(self) -> list[bytes] | None:
        scanner = self._scanner
        end = scanner.line_end()
        if (self._size if end < 0 else end) - scanner.position > _MAX_LINE:
            raise ProtocolError("too big inline request")
        if end < 0:
            return None
        line = scanner.data[scanner.position : end]
        scanner.position = end + 1
        if _DOUBLE_QUOTE not in line and _QUOTE not in line:
            return line.split()
        words = split_words(line)
        if words is None:
            raise ProtocolError("unbalanced quotes in request")
        return words
