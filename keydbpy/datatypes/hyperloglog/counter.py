"""A whole counter: a 16-byte header, then the registers in either form.

The header is `HYLL`, the form, three unused bytes, and the last estimate in eight little-endian
bytes, whose top bit is set once it is out of date. Nothing here changes the string it is given.
"""

from typing import Final

from keydbpy.datatypes.hyperloglog import dense, sparse
from keydbpy.datatypes.hyperloglog.dense import REGISTERS

_MAGIC: Final = b"HYLL"
_FORM: Final = 4
_DENSE: Final = 0
_SPARSE: Final = 1
_ESTIMATE: Final = 8
_HEADER: Final = 16
_STALE: Final = 0x80

EMPTY: Final = _MAGIC + bytes([_SPARSE]) + bytes(11) + sparse.spell(0, REGISTERS)


def is_counter(data: bytes) -> bool:
    if len(data) < _HEADER or not data.startswith(_MAGIC):
        return False
    return data[_FORM] == _SPARSE or (is_dense(data) and len(data) == _HEADER + dense.SIZE)


def is_dense(data: bytes) -> bool:
    return data[_FORM] == _DENSE


class Union:
    """The highest value of each register among some counters, in one byte each."""

    def __init__(self) -> None:
        self.registers: Final = bytearray(REGISTERS)
        self.has_dense = False

    def add(self, data: bytes) -> None:
        if is_dense(data):
            dense.merge_into(self.registers, data, _HEADER)
            self.has_dense = True
        else:
            sparse.merge_into(self.registers, data[_HEADER:])


def saved_estimate(data: bytes) -> int | None:
    if data[_HEADER - 1] & _STALE:
        return None
    return int.from_bytes(data[_ESTIMATE:_HEADER], "little")


def with_estimate(data: bytes, estimate: int) -> bytes:
    return data[:_ESTIMATE] + estimate.to_bytes(8, "little") + data[_HEADER:]


def without_estimate(data: bytes) -> bytes:
    if data[_HEADER - 1] & _STALE:
        return data
    return data[: _HEADER - 1] + bytes([data[_HEADER - 1] | _STALE]) + data[_HEADER:]


def with_dense_registers(data: bytes, registers: bytearray) -> bytes:
    return dense.pack(_MAGIC + bytes([_DENSE]) + data[_FORM + 1 : _HEADER], registers)


def raised(data: bytes, places: list[tuple[int, int]], max_sparse_size: int) -> bytes | None:
    """With each (register, value) applied, or None if no register was lower."""
    if is_dense(data):
        return dense.raised(data, _HEADER, places)
    editor = sparse.Editor(data[_HEADER:], max_sparse_size - _HEADER)
    changed = False
    for done, (index, value) in enumerate(places):
        outcome = editor.raise_to(index, value)
        if outcome == sparse.NO_ROOM:
            registers = bytearray(REGISTERS)
            sparse.merge_into(registers, editor.runs)
            return dense.raised(with_dense_registers(data, registers), _HEADER, places[done:])
        changed |= outcome == sparse.RAISED
    return data[:_HEADER] + editor.runs if changed else None
