"""Members in order of score and then of name, found by either or by rank in O(log n).

`sortedcontainers` would need a tuple for each member and compare tuples at each step, and it
stays interpreted. Here `bisect` searches arrays of scores, and lists of names beside them.
"""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from typing import Any, Final

_BLOCK: Final = 256


class Ranking:
    """Blocks of 1 to `2 * _BLOCK` entries, with the last entry of each in `_last_*`.

    `_tree` is a Fenwick tree of the blocks' sizes. It is dropped when a block comes or goes,
    which takes `_BLOCK` insertions for each time, and built again when a rank is asked for.
    """

    def __init__(self, scores: list[float], names: list[bytes]) -> None:
        """From entries that are in order."""
        self._size = len(names)
        starts = list(range(0, len(names), _BLOCK))
        self._scores: Final = [array("d", scores[at : at + _BLOCK]) for at in starts]
        self._names: Final = [names[at : at + _BLOCK] for at in starts]
        self._last_scores: Final = array("d", [block[-1] for block in self._scores])
        self._last_names: Final = [block[-1] for block in self._names]
        self._tree: list[int] | None = None

    def insert(self, score: float, name: bytes) -> None:
        self._size += 1
        if not self._names:
            self._add_block(0, array("d", [score]), [name])
            return
        block = min(_position(self._last_scores, self._last_names, score, name), self._final())
        scores = self._scores[block]
        names = self._names[block]
        offset = _position(scores, names, score, name)
        scores.insert(offset, score)
        names.insert(offset, name)
        if len(names) > 2 * _BLOCK:
            self._add_block(block + 1, scores[_BLOCK:], names[_BLOCK:])
            del scores[_BLOCK:]
            del names[_BLOCK:]
        self._resized(block, 1)

    def delete(self, score: float, name: bytes) -> None:
        """The entry must be present."""
        block = _position(self._last_scores, self._last_names, score, name)
        offset = _position(self._scores[block], self._names[block], score, name)
        self._scores[block].pop(offset)
        self._names[block].pop(offset)
        self._size -= 1
        self._resized(block, -1)

    def pop(self, highest: bool) -> bytes:
        """Delete the entry at one end, and return its name."""
        block = self._final() if highest else 0
        offset = -1 if highest else 0
        self._scores[block].pop(offset)
        name = self._names[block].pop(offset)
        self._size -= 1
        self._resized(block, -1)
        return name

    def cut(self, start: int, stop: int) -> list[bytes]:
        """Delete the ranks from `start` up to `stop`, and return their names."""
        removed: list[bytes] = []
        block, offset = self._locate(start)
        while len(removed) < stop - start:
            names = self._names[block]
            end = min(offset + stop - start - len(removed), len(names))
            removed.extend(names[offset:end])
            del names[offset:end]
            del self._scores[block][offset:end]
            self._resized(block, offset - end)
            if names:
                block += 1
            offset = 0
        self._size -= len(removed)
        return removed

    def rank(self, score: float, name: bytes) -> int:
        """Of an entry that is present."""
        block = _position(self._last_scores, self._last_names, score, name)
        return self._before(block) + _position(self._scores[block], self._names[block], score, name)

    def count_below_score(self, score: float, or_equal: bool) -> int:
        search = bisect_right if or_equal else bisect_left
        block = search(self._last_scores, score)
        if block > self._final():
            return self._size
        return self._before(block) + search(self._scores[block], score)

    def count_below_name(self, name: bytes, or_equal: bool) -> int:
        """Meaningful when all scores are equal."""
        search = bisect_right if or_equal else bisect_left
        block = search(self._last_names, name)
        if block > self._final():
            return self._size
        return self._before(block) + search(self._names[block], name)

    def names(self, start: int, stop: int) -> list[bytes]:
        """Of the ranks from `start` up to `stop`, which is at most the size."""
        found: list[bytes] = []
        block, offset = self._locate(start)
        while len(found) < stop - start:
            found.extend(self._names[block][offset : offset + stop - start - len(found)])
            block += 1
            offset = 0
        return found

    def all_scores(self) -> list[float]:
        found: list[float] = []
        for block in self._scores:
            found.extend(block)
        return found

    def blocks(self) -> list[Any]:
        return [*self._scores, *self._names]

    def _final(self) -> int:
        return len(self._names) - 1

    def _add_block(self, block: int, scores: array[float], names: list[bytes]) -> None:
        self._scores.insert(block, scores)
        self._names.insert(block, names)
        self._last_scores.insert(block, scores[-1])
        self._last_names.insert(block, names[-1])
        self._tree = None

    def _resized(self, block: int, change: int) -> None:
        names = self._names[block]
        if not names:
            self._scores.pop(block)
            self._names.pop(block)
            self._last_scores.pop(block)
            self._last_names.pop(block)
            self._tree = None
            return
        self._last_scores[block] = self._scores[block][-1]
        self._last_names[block] = names[-1]
        tree = self._tree
        if tree is not None:
            node = block + 1
            while node < len(tree):
                tree[node] += change
                node += node & -node

    def _sizes(self) -> list[int]:
        tree = self._tree
        if tree is None:
            tree = [0] + [len(block) for block in self._names]
            for node in range(1, len(tree)):
                parent = node + (node & -node)
                if parent < len(tree):
                    tree[parent] += tree[node]
            self._tree = tree
        return tree

    def _before(self, block: int) -> int:
        """How many entries the earlier blocks hold."""
        if block == 0:
            return 0
        tree = self._sizes()
        count = 0
        while block:
            count += tree[block]
            block &= block - 1
        return count

    def _locate(self, rank: int) -> tuple[int, int]:
        """The block of a rank, and its offset there."""
        if rank == 0 or len(self._names) <= 1:
            return 0, rank
        tree = self._sizes()
        block = 0
        step = 1 << len(tree).bit_length()
        while step:
            if block + step < len(tree) and tree[block + step] <= rank:
                block += step
                rank -= tree[block]
            step >>= 1
        return block, rank


def _position(scores: array[float], names: list[bytes], score: float, name: bytes) -> int:
    """How many of the entries come before this one."""
    low: int = bisect_left(scores, score)
    if low == len(scores) or scores[low] != score or names[low] >= name:
        return low
    return bisect_left(names, name, low, bisect_right(scores, score, low))
