"""The byte-level work of RESP. `wire.pyx` replaces this file when compiled."""

from typing import Final

# Anything larger is left to the general parser, which checks it against the limits.
MAX_PLAIN_COUNT: Final = 1024
MAX_PLAIN_LENGTH: Final = 1024 * 1024
# A buffer in pieces copies no more than this into one, and holds longer strings by reference.
PIECE: Final = 128 * 1024
_WORTH_ATTACHING: Final = 1024


class OverLimitError(Exception):
    """A buffer has reached its `limit`, and holds part of what was being written."""


class Buffer(bytearray):
    """Bytes on their way out, for one thread at a time.

    A socket can read them in place, unless it `has_pieces`. Only one made `in_pieces` ever does.
    """

    def __init__(self, in_pieces: bool = False) -> None:
        super().__init__()
        # The size at which it stops growing, or 0. It is looked at as each piece is finished.
        self.limit = 0
        self._in_pieces: Final = in_pieces
        self._pieces: list[bytes] = []
        self._pieces_size = 0

    def size(self) -> int:
        return self._pieces_size + len(self)

    def write(self, data: bytes) -> None:
        if not self._in_pieces or len(self) + len(data) <= PIECE:
            self.extend(data)
        elif 0 < self.limit <= self.size() + len(data):
            raise OverLimitError
        elif len(data) >= _WORTH_ATTACHING:
            self.attach(data)
        else:
            self._finish_piece()
            self.extend(data)

    def attach(self, data: bytes) -> None:
        """Add it as a piece of its own, whatever the limit."""
        self._finish_piece()
        self._pieces.append(data)
        self._pieces_size += len(data)

    def has_pieces(self) -> bool:
        return len(self._pieces) > 0

    def take_pieces(self) -> list[bytes]:
        """All that it holds. The buffer is empty afterwards."""
        self._finish_piece()
        pieces, self._pieces, self._pieces_size = self._pieces, [], 0
        return pieces

    def _finish_piece(self) -> None:
        if len(self):
            self._pieces_size += len(self)
            self._pieces.append(self.take())

    def header(self, kind: int, number: int) -> None:
        """A line such as `*3` or `:-1`. The number fits 64 bits."""
        self.write(b"%c%d\r\n" % (kind, number))

    def bulk(self, data: bytes) -> None:
        if len(data) < _WORTH_ATTACHING:
            self.write(b"$%d\r\n%b\r\n" % (len(data), data))
        else:
            self.header(ord("$"), len(data))
            self.write(data)
            self.write(b"\r\n")

    def command(self, args: list[bytes]) -> None:
        self.header(ord("*"), len(args))
        for arg in args:
            self.bulk(arg)

    def cut(self, size: int) -> None:
        """Go back to an earlier size."""
        del self[size:]

    def take(self, start: int = 0) -> bytes:
        """All from `start` on, of one with no pieces. It is then empty, and holds little memory."""
        del self[:start]
        data = bytes(self)
        self.clear()
        return data


class Scanner:
    """A position in a run of bytes."""

    def __init__(self) -> None:
        self.data = b""
        self.position = 0

    def start(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def look_ahead(self) -> list[list[bytes]] | None:
        """Compiled, the next few plain requests, unless they were shown already. It stays put."""
        return None

    def line_end(self) -> int:
        """Where the next line feed is, or -1."""
        return self.data.find(b"\n", self.position)

    def plain_request(self) -> list[bytes] | None:
        """Read one request, if it is all here, small and well formed. Otherwise stay put."""
        data = self.data
        count, position = _read_header(data, self.position, b"*")
        if not 0 < count <= MAX_PLAIN_COUNT:
            return None
        args = []
        for _ in range(count):
            length, start = _read_header(data, position, b"$")
            position = start + length + 2
            if not 0 <= length <= MAX_PLAIN_LENGTH or position > len(data):
                return None
            args.append(data[start : position - 2])
        self.position = position
        return args


def _read_header(data: bytes, position: int, kind: bytes) -> tuple[int, int]:
    """The line's number, or -1, and where the next line starts."""
    end = data.find(b"\r\n", position, position + 10)
    digits = data[position + 1 : end] if end > 0 and data.startswith(kind, position) else b""
    if not digits.isdigit() or (digits.startswith(b"0") and len(digits) > 1):
        return -1, position
    return int(digits), end + 2


def small_number(text: bytes) -> int:
    """The value of up to 18 digits without a leading zero, or -1."""
    canonical = len(text) <= 18 and text.isdigit() and (text == b"0" or text[:1] != b"0")
    return int(text) if canonical else -1


def digits_of(number: int) -> bytes:
    """The number fits 64 bits."""
    return b"%d" % number
