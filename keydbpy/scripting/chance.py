"""The numbers behind `math.random`."""

from typing import Final

_MULTIPLIER: Final = 0x5DEECE66D
_INCREMENT: Final = 0xB
_MASK: Final = 2**48 - 1
_RANGE: Final = 2**31 - 1


class Rand48:
    """POSIX's `lrand48`, which gives Redis's sequence. Guarded by the script lock.

    A server has one, or its workers would all draw the same numbers.
    """

    def __init__(self) -> None:
        self._state = 0x1234ABCD330E

    def seed(self, seed: int) -> None:
        self._state = (seed & 0xFFFFFFFF) << 16 | 0x330E

    def fraction(self) -> float:
        """From 0 up to, but not including, 1."""
        self._state = (self._state * _MULTIPLIER + _INCREMENT) & _MASK
        return (self._state >> 17) % _RANGE / _RANGE
