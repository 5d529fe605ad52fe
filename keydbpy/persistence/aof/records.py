"""Reads the records of one AOF file, and tells a torn tail from damage.

It is stricter than the request parser, because what a client may send is not what we write.
"""

import re
from typing import Final
from zlib import crc32

from keydbpy.persistence.disk import File

# This line holds the CRC-32 of the bytes since the one before it, or since the first record.
CHECKSUM_LINE: Final = b"#CRC:%08x\r\n"
_CHECKSUM_START: Final = b"#CRC:"

_CHUNK: Final = 256 * 1024
_MAX_ANNOTATION: Final = 1024
_MAX_DIGITS: Final = 18
_CUT_NUMBER: Final = re.compile(rb"([0-9]{1,18}\r?)?")
_HASH: Final = 35
_DOLLAR: Final = 36
_STAR: Final = 42
_ZERO: Final = 48
_RECORD_START: Final = re.compile(rb"\n(?=\*[0-9]{1,9}\r\n\$|#CRC:|#REPL:)")
_INCOMPLETE: Final = -1
# How many places in an unfinished record are tried as the start of a later one.
_SUSPECTS: Final = 16


class DamageError(Exception):
    def __init__(self, offset: int, reason: str) -> None:
        super().__init__(f"damaged at offset {offset}: {reason}")
        self.offset = offset


class Records:
    """A cursor over some bytes. `start` is the offset in the file of the first of them."""

    def __init__(self, data: bytes, start: int) -> None:
        self.data = data
        self.start = start
        self.position = 0
        # Compiled, this points into `data`, and nothing checks an index but this class.
        self._bytes: Final = data
        self._size: Final = len(data)

    def parse(self) -> list[bytes] | None:
        """The next record, or an annotation as one word. None if it is not all here."""
        first = self.position
        if first >= self._size:
            return None
        if self._bytes[first] == _HASH:
            return self._annotation()
        args: list[bytes] = []
        count = self._header(_STAR, first)
        if count == 0:
            raise DamageError(self.start + first, "a record has no command")
        while len(args) < count:
            length = self._header(_DOLLAR, first)
            end = self.position + length
            if length == _INCOMPLETE or end + 2 > self._size:
                break
            if not self._line_ends_at(end):
                raise DamageError(self.start + first, "an argument is not as long as it claims")
            args.append(self._bytes[self.position : end])
            self.position = end + 2
        if len(args) == count:
            return args
        self.position = first
        return None

    def _header(self, marker: int, record: int) -> int:
        first = self.position
        if first == self._size:
            return _INCOMPLETE
        if self._bytes[first] == marker:
            number = 0
            end = first + 1
            last = min(end + _MAX_DIGITS, self._size)
            while end < last and _ZERO <= self._bytes[end] <= _ZERO + 9:
                number = number * 10 + self._bytes[end] - _ZERO
                end += 1
            if end > first + 1 and self._line_ends_at(end):
                self.position = end + 2
                return number
            if _CUT_NUMBER.fullmatch(self.data, first + 1):
                return _INCOMPLETE
        raise DamageError(self.start + record, f"expected '{chr(marker)}' and a number")

    def _line_ends_at(self, place: int) -> bool:
        return place + 2 <= self._size and self._bytes[place] == 13 and self._bytes[place + 1] == 10

    def _annotation(self) -> list[bytes] | None:
        first = self.position
        end = self.data.find(b"\n", first, first + _MAX_ANNOTATION)
        if end < 0:
            if len(self.data) - first >= _MAX_ANNOTATION:
                raise DamageError(self.start + first, "an annotation has no end")
            return None
        self.position = end + 1
        return [self.data[first : end + 1]]


class RecordReader:
    """It holds one chunk and the current record, which is as long as the file at most."""

    def __init__(self, file: File, start: int) -> None:
        # Where the record that `next` gave starts, and whether it is an annotation.
        self.record_start = start
        self.is_annotation = False
        # Where the bytes that no checksum covers yet begin.
        self.unchecked_from = start
        self._file: Final = file
        self._size: Final = _size_without_padding(file, start)
        self._records = Records(b"", start)
        self._checksum = 0
        self._offset = start

    def offset(self) -> int:
        """Safe from any thread."""
        return self._offset

    def next(self) -> list[bytes] | None:
        """None at the end, which `offset` may be short of if the tail is torn."""
        self.record_start = self.offset()
        while (args := self._records.parse()) is None:
            if not self._read_more():
                self._check_tail()
                return None
        records = self._records
        self._offset = records.start + records.position
        self.is_annotation = records.data[self.record_start - records.start] == _HASH
        if self.is_annotation and args[0].startswith(_CHECKSUM_START):
            self._verify(args[0])
        return args

    def _read_more(self) -> bool:
        records = self._records
        read_to = records.start + len(records.data)
        rest = records.data[records.position :]
        # Doubling keeps the parsing of a long record linear.
        chunk = self._file.read(read_to, min(max(_CHUNK, len(rest)), self._size - read_to))
        if chunk:
            self._checksum = self._checksum_to(self.offset())
            self._records = Records(rest + chunk, self.offset())
        return len(chunk) > 0

    def _checksum_to(self, offset: int) -> int:
        records = self._records
        first = max(self.unchecked_from - records.start, 0)
        return crc32(records.data[first : offset - records.start], self._checksum)

    def _verify(self, line: bytes) -> None:
        if line != CHECKSUM_LINE % self._checksum_to(self.record_start):
            reason = f"the bytes from there to offset {self.record_start} fail their checksum"
            raise DamageError(self.unchecked_from, reason)
        self._checksum = 0
        self.unchecked_from = self.offset()

    def _check_tail(self) -> None:
        """A length that damage has enlarged looks torn too, but whole records lie within it."""
        records = self._records
        suspects: list[int] = []
        for match in _RECORD_START.finditer(records.data, records.position):
            suspects.append(match.end())
            del suspects[:-_SUSPECTS]
        for suspect in suspects:
            if _parses_to_the_end(records.data, suspect):
                raise DamageError(self.offset(), "a record claims to run over those after it")


def checksum_of(file: File, start: int, end: int) -> int:
    checksum = 0
    for offset in range(start, end, _CHUNK):
        checksum = crc32(file.read(offset, min(_CHUNK, end - offset)), checksum)
    return checksum


def _parses_to_the_end(data: bytes, position: int) -> bool:
    records = Records(data, 0)
    records.position = position
    try:
        while records.parse() is not None:
            pass
    except DamageError:
        return False
    return records.position == len(data)


def _size_without_padding(file: File, start: int) -> int:
    """After a power cut, a file can end in zeros where its last writes should be."""
    size = file.size()
    while size > start:
        first = max(size - _CHUNK, start)
        size = first + len(file.read(first, size - first).rstrip(b"\0"))
        if size > first:
            break
    return size
