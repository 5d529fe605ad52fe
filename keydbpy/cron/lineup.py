"""A queue's waiting runs, in order.

`sortedcontainers` is not compiled, and took a seventh of the instructions of a task.
"""

from bisect import bisect_left, insort
from operator import itemgetter
from typing import Final

from keydbpy.datatypes.job_dossier import Place

_LONGEST_BLOCK: Final = 256
_LAST: Final = itemgetter(-1)


class Lineup:
    """Sorted blocks, none of them empty. Most places come at the back and leave at the front."""

    def __init__(self) -> None:
        self.length = 0
        self._blocks: Final[list[list[Place]]] = []

    def add(self, place: Place) -> None:
        blocks = self._blocks
        self.length += 1
        if not blocks:
            blocks.append([place])
            return
        index = len(blocks) - 1
        block = blocks[index]
        if place > block[-1]:
            block.append(place)
        else:
            index = bisect_left(blocks, place, key=_LAST)
            block = blocks[index]
            insort(block, place)
        if len(block) > _LONGEST_BLOCK:
            blocks.insert(index + 1, block[_LONGEST_BLOCK // 2 :])
            del block[_LONGEST_BLOCK // 2 :]

    def remove(self, place: Place) -> None:
        """It is there."""
        blocks = self._blocks
        index = 0
        block = blocks[0]
        if block[0] is place:
            del block[0]
        else:
            index = bisect_left(blocks, place, key=_LAST)
            block = blocks[index]
            del block[bisect_left(block, place)]
        self.length -= 1
        if not block:
            del blocks[index]

    def first(self, count: int) -> list[Place]:
        """Or all, if there are fewer."""
        places: list[Place] = []
        for block in self._blocks:
            places += block[: count - len(places)]
            if len(places) == count:
                break
        return places
