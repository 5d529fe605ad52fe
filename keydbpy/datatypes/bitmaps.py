"""A string as an array of bits. Bit 0 is the highest bit of the first byte."""

import re
from typing import Final, TypeAlias

Bits: TypeAlias = bytes | bytearray

# A long string is counted this many bytes at a time, so that it is never copied whole.
_CHUNK: Final = 1 << 16
_HAS_ONE: Final = re.compile(rb"[^\x00]")
_HAS_ZERO: Final = re.compile(rb"[^\xff]")
_INVERTED: Final = bytes(range(255, -1, -1))


def read_field(data: Bits, offset: int, width: int) -> int:
    """An unsigned number. Bits past the end are 0."""
    start = offset >> 3
    stop = (offset + width + 7) >> 3
    window = int.from_bytes(data[start:stop].ljust(stop - start, b"\0"), "big")
    return (window >> (stop * 8 - offset - width)) & ((1 << width) - 1)


def write_field(data: bytearray, offset: int, width: int, value: int) -> None:
    """Store the low `width` bits of `value`. The string must reach that far."""
    start = offset >> 3
    stop = (offset + width + 7) >> 3
    spare = stop * 8 - offset - width
    mask = ((1 << width) - 1) << spare
    window = int.from_bytes(data[start:stop], "big")
    data[start:stop] = ((window & ~mask) | ((value << spare) & mask)).to_bytes(stop - start, "big")


def count_ones(data: Bits, first: int, last: int) -> int:
    """From bit `first` to bit `last`, both inside the string."""
    count = 0
    for offset in range(first, last + 1, _CHUNK * 8):
        count += read_field(data, offset, min(_CHUNK * 8, last + 1 - offset)).bit_count()
    return count


def find_bit(data: Bits, bit: int, first: int, last: int) -> int:
    """The position of the first `bit` from `first` to `last`, both inside the string, or -1."""
    position = _find_in_byte(data, bit, first)
    if position < 0:
        match = (_HAS_ONE if bit else _HAS_ZERO).search(data, (first >> 3) + 1, (last >> 3) + 1)
        if match is not None:
            position = _find_in_byte(data, bit, match.start() * 8)
    return position if position <= last else -1


def invert(data: Bits) -> bytes:
    return bytes(data.translate(_INVERTED))


def combine(operation: bytes, sources: list[Bits]) -> bytes:
    """AND, OR or XOR. Shorter strings are taken to end in zeros."""
    result = int.from_bytes(sources[0], "little")
    for source in sources[1:]:
        number = int.from_bytes(source, "little")
        if operation == b"AND":
            result &= number
        elif operation == b"OR":
            result |= number
        else:
            result ^= number
    return result.to_bytes(max([len(source) for source in sources]), "little")


def shifted_length(length: int, left: int) -> int:
    """A left shift adds every byte that it may need; a right shift drops whole bytes only."""
    return max(length + ((left + 7) >> 3), 0)


def shift(data: Bits, left: int) -> bytes:
    """The string as a little-endian number, shifted left, or right when `left` is negative."""
    number = int.from_bytes(data, "little")
    number = number << left if left >= 0 else number >> min(-left, len(data) * 8)
    return number.to_bytes(shifted_length(len(data), left), "little")


def _find_in_byte(data: Bits, bit: int, first: int) -> int:
    byte = data[first >> 3] if bit else data[first >> 3] ^ 0xFF
    byte &= 0xFF >> (first & 7)
    return (first | 7) + 1 - byte.bit_length() if byte else -1
