"""The dense form: six bits for each register, lowest bit first, and the hash that picks one.

Compiled, `dense.pyx` takes this module's place. The hash is Austin Appleby's MurmurHash64A.
Unpacked registers take a byte each, and `start` is where the packed ones begin in a string.
"""

import struct
from typing import Final

INDEX_BITS: Final = 14
RANK_BITS: Final = 64 - INDEX_BITS
REGISTERS: Final = 1 << INDEX_BITS
SIZE: Final = REGISTERS * 6 // 8

_SEED: Final = 0xADC83B19
_MULTIPLIER: Final = 0xC6A4A7935BD1E995
_WORD: Final = (1 << 64) - 1
# Four registers take three bytes. Both conversions give each four a 32-bit lane of one large
# integer and move all lanes at once. This selects the lowest register of every lane.
_LANES: Final = int.from_bytes(b"\x3f\0\0\0" * (REGISTERS // 4), "little")


def place_of(element: bytes) -> tuple[int, int]:
    """Its register, and its rank: the position of the lowest 1 in the rest of its hash."""
    hashed = _murmur(element)
    rest = hashed >> INDEX_BITS | 1 << RANK_BITS
    return hashed & (REGISTERS - 1), (rest & -rest).bit_length()


def merge_into(registers: bytearray, data: bytes, start: int) -> None:
    """Raise each of the unpacked registers that is lower than the packed one."""
    lanes = bytearray(REGISTERS)
    for byte in range(3):
        lanes[byte::4] = data[start + byte :: 3]
    number = int.from_bytes(lanes, "little")
    spread = 0
    for register in range(4):
        spread |= (number >> 6 * register & _LANES) << 8 * register
    registers[:] = map(max, registers, spread.to_bytes(REGISTERS, "little"))


def pack(header: bytes, registers: bytearray) -> bytes:
    """The header, and then the registers."""
    spread = int.from_bytes(registers, "little")
    number = 0
    for register in range(4):
        number |= (spread >> 8 * register & _LANES) << 6 * register
    lanes = bytearray(number.to_bytes(REGISTERS, "little"))
    del lanes[3::4]
    return header + lanes


def raised(data: bytes, start: int, places: list[tuple[int, int]]) -> bytes | None:
    """A copy with each (register, value) applied, or None if no register was lower."""
    edited = bytearray(data)
    for index, value in places:
        position = start + (index >> 2) * 3
        shift = (index & 3) * 6
        lane = int.from_bytes(edited[position : position + 3], "little")
        lane += max(value - (lane >> shift & 0x3F), 0) << shift
        edited[position : position + 3] = lane.to_bytes(3, "little")
    return None if edited == data else bytes(edited)


def histogram(registers: bytearray) -> list[int]:
    """How many registers have each of the 64 values."""
    return [registers.count(value) for value in range(64)]


def raised_places(registers: bytearray) -> list[tuple[int, int]]:
    """(register, value) for each that is not 0."""
    return [(index, value) for index, value in enumerate(registers) if value]


def _murmur(data: bytes) -> int:
    whole = len(data) & ~7
    state = _SEED ^ (len(data) * _MULTIPLIER & _WORD)
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        mixed = _fold(word * _MULTIPLIER & _WORD) * _MULTIPLIER
        state = (state ^ mixed) * _MULTIPLIER & _WORD
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * _MULTIPLIER & _WORD
    return _fold(_fold(state) * _MULTIPLIER & _WORD)


def _fold(word: int) -> int:
    return word ^ word >> 47
