"""The numbers behind `math.random`."""

from typing import Final

from shards.native import Lock

_MULTIPLIER: Final = 0x5DEECE66D
_INCREMENT: Final = 0xB
_MASK: Final = 2**48 - 1
_RANGE: Final = 2**31 - 1


class Rand48:
    """POSIX's `lrand48`, which gives Redis's sequence.

    A server has one, or its workers would all draw the same numbers. A script that seeds has its
    own until it ends, so that others do not take numbers out of its sequence. `_mutex` guards the
    state, and nothing is taken under it.
    """

    def __init__(self, seed: int = 0x1234ABCD) -> None:
        self._mutex: Final = Lock()
        self._state = (seed & 0xFFFFFFFF) << 16 | 0x330E

    def go_on_from(self, other: "Rand48") -> None:
        with self._mutex:
            self._state = other._state

    def fraction(self) -> float:
        """From 0 up to, but not including, 1."""
        with self._mutex:
            state = self._state = (self._state * _MULTIPLIER + _INCREMENT) & _MASK
        return (state >> 17) % _RANGE / _RANGE
