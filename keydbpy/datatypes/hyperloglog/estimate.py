"""What the registers add up to, by Otmar Ertl's improved raw estimator."""

import math
from typing import Final

from keydbpy.datatypes.hyperloglog.dense import RANK_BITS, REGISTERS, histogram

_ALPHA: Final = 0.5 / math.log(2)
_MAX_ESTIMATE: Final = (1 << 63) - 1


def cardinality(registers: bytearray) -> int:
    """From one byte for each register."""
    counts = histogram(registers)
    weight = REGISTERS * _tau(1 - counts[RANK_BITS + 1] / REGISTERS)
    for rank in range(RANK_BITS, 0, -1):
        weight = (weight + counts[rank]) / 2
    weight += REGISTERS * _sigma(counts[0] / REGISTERS)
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
