"""A string as an array of bits. Bit 0 is the highest bit of the first byte."""

from typing import TypeAlias

from keydbpy.datatypes.bytewise import first_other_than, ones_in

Bits: TypeAlias = bytes | bytearray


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
    if first > last:
        return 0
    before = data[first >> 3] >> 8 - (first & 7)
    after = data[last >> 3] & 0x7F >> (last & 7)
    return ones_in(data, first >> 3, (last >> 3) + 1) - before.bit_count() - after.bit_count()


def find_bit(data: Bits, bit: int, first: int, last: int) -> int:
    """The position of the first `bit` from `first` to `last`, both inside the string, or -1."""
    position = _find_in_byte(data, bit, first)
    if position < 0:
        index = first_other_than(data, 0 if bit else 0xFF, (first >> 3) + 1, (last >> 3) + 1)
        if index >= 0:
            position = _find_in_byte(data, bit, index * 8)
    return position if position <= last else -1


def select(operation: bytes, sources: list[Bits]) -> bytes:
    """The bits that are set in just the first (DIFF), in just others (DIFF1), in the first and
    another (ANDOR), or in exactly one (ONE)."""
    first = int.from_bytes(sources[0], "little")
    others = repeated = 0
    for source in sources[1:]:
        number = int.from_bytes(source, "little")
        repeated |= others & number
        others |= number
    if operation == b"ANDOR":
        result = first & others
    elif operation == b"ONE":
        result = (first ^ others) & ~repeated
    else:
        result = (first ^ others) & (first if operation == b"DIFF" else others)
    return result.to_bytes(max(map(len, sources)), "little")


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
