"""The mathematics: which register an element raises, and what the registers add up to.

The estimator is Otmar Ertl's improved raw estimator, and the hash is Austin Appleby's
MurmurHash64A.
"""

import math
import struct
from typing import Final

INDEX_BITS: Final = 14
REGISTERS: Final = 1 << INDEX_BITS

_RANK_BITS: Final = 64 - INDEX_BITS
_SEED: Final = 0xADC83B19
_MULTIPLIER: Final = 0xC6A4A7935BD1E995
_WORD: Final = (1 << 64) - 1
_ALPHA: Final = 0.5 / math.log(2)
_MAX_ESTIMATE: Final = (1 << 63) - 1


def place_of(element: bytes) -> tuple[int, int]:
    """Its register, and its rank: the position of the lowest 1 in the rest of its hash."""
    hashed = _murmur(element)
    rest = hashed >> INDEX_BITS | 1 << _RANK_BITS
    return hashed & (REGISTERS - 1), (rest & -rest).bit_length()


def cardinality(registers: bytes) -> int:
    """From one byte for each register."""
    weight = REGISTERS * _tau(1 - registers.count(_RANK_BITS + 1) / REGISTERS)
    for rank in range(_RANK_BITS, 0, -1):
        weight = (weight + registers.count(rank)) / 2
    weight += REGISTERS * _sigma(registers.count(0) / REGISTERS)
    if weight == 0:
        return _MAX_ESTIMATE
    return min(math.floor(_ALPHA * REGISTERS * REGISTERS / weight + 0.5), _MAX_ESTIMATE)


def _sigma(share: float) -> float:
    """x + the sum over k >= 1 of x^(2^k) * 2^(k-1): the correction for empty registers."""
    if share == 1:
        return math.inf
    total, previous, factor = share, -1.0, 1.0
    while total != previous:
        share *= share
        previous, total = total, total + share * factor
        factor *= 2
    return total


def _tau(share: float) -> float:
    """(1 - x - the sum over k >= 1 of (1 - x^(2^-k))^2 * 2^-k) / 3: that for full ones."""
    if share == 0 or share == 1:
        return 0.0
    total, previous, factor = 1 - share, -1.0, 1.0
    while total != previous:
        share = math.sqrt(share)
        factor /= 2
        previous, total = total, total - (1 - share) ** 2 * factor
    return total / 3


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
