"""The sparse form: the registers as runs of equal values.

| Bytes | Run |
|---|---|
| `00llllll` | up to 64 zeros |
| `01llllll llllllll` | up to 16,384 zeros |
| `1vvvvvll` | up to 4 registers with a value up to 32 |

Lengths and values are stored less one. The same registers can be spelled in several ways, and
which one Redis has depends on the order of the changes, so an edit here is as local as Redis's.
"""

from typing import Final

from keydbpy.datatypes.hyperloglog.dense import REGISTERS

MAX_VALUE: Final = 32
UNCHANGED: Final = 0
RAISED: Final = 1
NO_ROOM: Final = 2

_VALUE_RUN: Final = 0x80
_LONG_RUN: Final = 0x40
_MAX_SHORT_ZEROS: Final = 64
_MAX_VALUES: Final = 4
# After an edit, this many steps are spent on joining runs, from the run before it.
_JOIN_STEPS: Final = 5
# No edit moves or joins a run that ends this many registers before it.
_REACH: Final = 2 * _MAX_VALUES


class CorruptError(Exception):
    """The runs do not add up to the number of registers."""


def spell(value: int, length: int) -> bytes:
    if length == 0:
        return b""
    if value:
        return bytes([_VALUE_RUN | (value - 1) << 2 | length - 1])
    if length <= _MAX_SHORT_ZEROS:
        return bytes([length - 1])
    return (_LONG_RUN << 8 | length - 1).to_bytes(2, "big")


def merge_into(registers: bytearray, runs: bytes) -> None:
    """`registers` has one byte for each. Raise those that are lower than in the runs."""
    first = 0
    position = 0
    while position < len(runs):
        code = runs[position]
        length = _length_at(runs, position)
        if first + length > len(registers):
            raise CorruptError
        if code & _VALUE_RUN:
            for index in range(first, first + length):
                registers[index] = max(registers[index], _value(code))
        first += length
        position += _size(code)
    if first != REGISTERS:
        raise CorruptError


class Editor:
    """Raises registers in a copy of the runs. In ascending order they cost one pass in all."""

    def __init__(self, runs: bytes, max_size: int) -> None:
        self.runs = runs
        self._max_size: Final = max_size
        # A run that the last edit left alone, and that edit's register.
        self._resume_position = 0
        self._resume_first = 0
        self._last_index = 0

    def raise_to(self, index: int, value: int) -> int:
        """UNCHANGED, RAISED, or NO_ROOM when only the dense form can take it."""
        if value > MAX_VALUE:
            return NO_ROOM
        before, position, first = self._find(index)
        runs = self.runs
        old = _value(runs[position])
        if old >= value:
            return UNCHANGED
        following = first + _length_at(runs, position) - index - 1
        pieces = spell(old, index - first) + spell(value, 1) + spell(old, following)
        size = _size(runs[position])
        if len(pieces) > size and len(runs) + len(pieces) - size > self._max_size:
            return NO_ROOM
        self.runs = _join(runs[:position] + pieces + runs[position + size :], before)
        return RAISED

    def _find(self, index: int) -> tuple[int, int, int]:
        """Where the run before a register's run is, where its run is, and that run's first."""
        if index < self._last_index:
            self._resume_position = self._resume_first = 0
        self._last_index = index
        runs = self.runs
        before = position = self._resume_position
        first = self._resume_first
        while position < len(runs):
            end = first + _length_at(runs, position)
            if index < end:
                return before, position, first
            if end + _REACH < index:
                self._resume_position = position
                self._resume_first = first
            before = position
            position += _size(runs[position])
            first = end
        raise CorruptError


def _join(runs: bytes, position: int) -> bytes:
    for _ in range(_JOIN_STEPS):
        if position + 1 >= len(runs):
            break
        value = _value(runs[position])
        if value and value == _value(runs[position + 1]):
            length = _length_at(runs, position) + _length_at(runs, position + 1)
            if length <= _MAX_VALUES:
                runs = runs[:position] + spell(value, length) + runs[position + 2 :]
                continue
        position += _size(runs[position])
    return runs


def _length_at(runs: bytes, position: int) -> int:
    code = runs[position]
    if code & _VALUE_RUN:
        return (code & 3) + 1
    if not code & _LONG_RUN:
        return code + 1
    if position + 1 == len(runs):
        raise CorruptError
    return ((code & 0x3F) << 8 | runs[position + 1]) + 1


def _value(code: int) -> int:
    return (code >> 2 & 0x1F) + 1 if code & _VALUE_RUN else 0


def _size(code: int) -> int:
    return 2 if code >> 6 == 1 else 1
