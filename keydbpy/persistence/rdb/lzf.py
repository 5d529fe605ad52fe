"""Reads LZF, which other servers compress strings with. No library has free-threaded wheels.

`lzf.pyx` replaces this file when compiled.
"""

from typing import Final

from keydbpy.persistence.rdb.format import RdbError

_DAMAGED: Final = "a compressed string is damaged"


def decompress(data: bytes, size: int) -> bytes:
    """It takes no more memory than such data could yield, whatever `size` claims."""
    out = bytearray()
    end = len(data)
    position = 0
    while position < end and len(out) < size:
        control = data[position]
        position += 1
        if control < 32:
            out.extend(data[position : position + control + 1])
            position += control + 1
            continue
        count = (control >> 5) + 2
        if count == 9 and position < end:
            count += data[position]
            position += 1
        if position >= end:
            raise RdbError(_DAMAGED)
        _repeat(out, ((control & 31) << 8) + data[position] + 1, count)
        position += 1
    if position != end or len(out) != size:
        raise RdbError(_DAMAGED)
    return bytes(out)


def _repeat(out: bytearray, distance: int, count: int) -> None:
    start = len(out) - distance
    if start < 0:
        raise RdbError(_DAMAGED)
    if count <= distance:
        out.extend(out[start : start + count])
    else:
        # It overlaps its own output, so the last `distance` bytes go round.
        out.extend((out[start:] * (count // distance + 1))[:count])
