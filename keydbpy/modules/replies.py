"""Gathers the reply that a module gives piece by piece."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Final

from keydbpy.modules.faults import FaultError
from keydbpy.protocol.replies import Encoded, MapReply, Reply, SetReply, Several

# The encoder recurses once for each level.
MAX_DEPTH: Final = 200
_POSTPONED: Final = -1


class Shape(Enum):
    ARRAY = 1
    SET = 2
    MAP = 3
    # Pairs that describe the next item.
    ATTRIBUTE = 4


@dataclass
class _Header:
    shape: Shape
    length: int


class Replies:
    def __init__(self) -> None:
        self._pieces: Final[list[Reply]] = []
        self._postponed: Final[list[_Header]] = []

    def add(self, reply: Reply) -> None:
        self._pieces.append(reply)

    def open(self, shape: Shape, length: int) -> None:
        header = _Header(shape, length)
        self._pieces.append(header)
        if length == _POSTPONED:
            self._postponed.append(header)

    def set_length(self, length: int) -> None:
        if not self._postponed:
            raise FaultError("was called with no length left to set")
        self._postponed.pop().length = length

    def take(self) -> list[Reply]:
        """Raises `ValueError` with what is wrong with them."""
        pieces = iter(self._pieces)
        try:
            return [_whole(piece, pieces, 0) for piece in pieces]
        except StopIteration:
            raise ValueError("has fewer items than it announced") from None
        finally:
            self._pieces.clear()
            self._postponed.clear()


def _whole(piece: Reply, rest: Iterator[Reply], depth: int) -> Reply:
    if not isinstance(piece, _Header):
        return piece
    if piece.length < 0:
        raise ValueError("has a length that was never set")
    if depth == MAX_DEPTH:
        raise ValueError(f"is more than {MAX_DEPTH} levels deep")
    shape = piece.shape
    count = {Shape.MAP: 2 * piece.length, Shape.ATTRIBUTE: 2 * piece.length + 1}
    items = [_whole(next(rest), rest, depth + 1) for _ in range(count.get(shape, piece.length))]
    if shape is Shape.ATTRIBUTE:
        return Several([Encoded(b"|%d\r\n" % piece.length), *items])
    return (
        MapReply(items) if shape is Shape.MAP else SetReply(items) if shape is Shape.SET else items
    )
