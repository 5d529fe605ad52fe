"""A whole counter: a 16-byte header, then the registers in either form.

The header is `HYLL`, the form, three unused bytes, and the last estimate in eight little-endian
bytes, whose top bit is set once it is out of date. Nothing here changes the string it is given.
"""

from typing import Final

from keydbpy.datatypes.hyperloglog import dense, sparse
from keydbpy.datatypes.hyperloglog.estimate import REGISTERS

_MAGIC: Final = b"HYLL"
_FORM: Final = 4
_DENSE: Final = 0
_SPARSE: Final = 1
_ESTIMATE: Final = 8
_HEADER: Final = 16
_STALE: Final = 0x80
_NOTHING: Final = bytes(REGISTERS)
_TOP_BITS: Final = int.from_bytes(b"\x80" * REGISTERS, "little")

EMPTY: Final = _MAGIC + bytes([_SPARSE]) + bytes(11) + sparse.spell(0, REGISTERS)


def is_counter(data: bytes) -> bool:
    if len(data) < _HEADER or not data.startswith(_MAGIC):
        return False
    return data[_FORM] == _SPARSE or (is_dense(data) and len(data) == _HEADER + dense.SIZE)


def is_dense(data: bytes) -> bool:
    return data[_FORM] == _DENSE


def registers_of(data: bytes) -> bytes:
    """One byte for each register."""
    return dense.unpack(data[_HEADER:]) if is_dense(data) else sparse.unpack(data[_HEADER:])


class Union:
    """The highest value of each register among some counters."""

    def __init__(self) -> None:
        self.registers = _NOTHING
        self.has_dense = False

    def add(self, data: bytes) -> None:
        other = registers_of(data)
        if self.registers is not _NOTHING:
            other = _higher_of_each(self.registers, other)
        self.registers = other
        self.has_dense = self.has_dense or is_dense(data)


def _higher_of_each(first: bytes, second: bytes) -> bytes:
    """All registers at once: a byte's top bit survives the subtraction where `first` wins."""
    a, b = int.from_bytes(first, "little"), int.from_bytes(second, "little")
    wins = ((a | _TOP_BITS) - b) & _TOP_BITS
    return (b ^ (a ^ b) & (wins - (wins >> 7))).to_bytes(REGISTERS, "little")


def saved_estimate(data: bytes) -> int | None:
    if data[_HEADER - 1] & _STALE:
        return None
    return int.from_bytes(data[_ESTIMATE:_HEADER], "little")


def with_estimate(data: bytes, estimate: int) -> bytes:
    return data[:_ESTIMATE] + estimate.to_bytes(8, "little") + data[_HEADER:]


def without_estimate(data: bytes) -> bytes:
    return data[: _HEADER - 1] + bytes([data[_HEADER - 1] | _STALE]) + data[_HEADER:]


def with_dense_registers(data: bytes, registers: bytes) -> bytes:
    return _MAGIC + bytes([_DENSE]) + data[_FORM + 1 : _HEADER] + dense.pack(registers)


def raised(data: bytes, places: list[tuple[int, int]], max_sparse_size: int) -> bytes | None:
    """With each (register, value) applied, or None if no register was lower."""
    if is_dense(data):
        return _raised_dense(data, places)
    editor = sparse.Editor(data[_HEADER:], max_sparse_size - _HEADER)
    changed = False
    for done, (index, value) in enumerate(places):
        outcome = editor.raise_to(index, value)
        if outcome == sparse.NO_ROOM:
            promoted = with_dense_registers(data, sparse.unpack(editor.runs))
            return _raised_dense(promoted, places[done:])
        changed |= outcome == sparse.RAISED
    return data[:_HEADER] + editor.runs if changed else None


def _raised_dense(data: bytes, places: list[tuple[int, int]]) -> bytes | None:
    edited = bytearray(data)
    changed = False
    for index, value in places:
        changed |= dense.raise_to(edited, _HEADER, index, value)
    return bytes(edited) if changed else None
