"""Lua source as tokens, with as much of its structure as a proof of confinement needs."""

import re
from typing import Final

from keydbpy.scripting.rewriting import OPAQUE

# As Lua reads a number, so that the point of `5.` is not taken for a field's.
_NUMBER: Final = rb"\.?\d[\d.]*+(?:[eE][+-]?)?\w*+"
_TOKEN: Final = re.compile(
    OPAQUE + rb"|" + _NUMBER + rb"| \w++ | \.{1,3} | [=~<>]= | \S", re.DOTALL | re.VERBOSE
)
_NAME: Final = re.compile(rb"[A-Za-z_]\w*")
_KEYWORDS: Final = frozenset(
    b"""and break do else elseif end false for function if in local nil not or repeat return then
    true until while""".split()
)
_CLOSERS: Final = {
    b"(": b")", b"[": b"]", b"{": b"}",
    b"function": b"end", b"do": b"end", b"if": b"end", b"repeat": b"until",
}  # fmt: skip
_PADDING: Final = 8


class Outline:
    """Raises `ValueError` unless brackets and blocks pair up. It is linear in the text."""

    def __init__(self, text: bytes) -> None:
        words = [token[0] for token in _TOKEN.finditer(text) if not token[0].startswith(b"--")]
        self.size: Final = len(words)
        # Padded, so that looking a few tokens ahead, or one back, needs no test.
        self.words: Final = words + [b""] * _PADDING
        # For each token that opens a bracket or a block, the one that closes it.
        self.closer: Final = _pairs(words)
        self._leads_to_assignment: Final = [False] * len(self.words)
        for at in reversed(range(self.size)):
            self._leads_to_assignment[at] = self._could_lead_to_assignment(at)

    def is_variable(self, at: int) -> bool:
        return is_name(self.words[at]) and self.words[at - 1] not in (b".", b":")

    def is_assigned(self, last: int) -> bool:
        """Whether what ends with this token may be given a value. In doubt, it may."""
        return self.words[last + 1] in (b"=", b",", b"in") and self._leads_to_assignment[last + 1]

    def parameters(self, function: int) -> range:
        """The tokens between the brackets that follow the word `function`."""
        start = function + 1
        while is_name(self.words[start]) or self.words[start] in (b".", b":"):
            start += 1
        if self.words[start] != b"(":
            raise ValueError("a function has no parameters")
        return range(start + 1, self.closer[start])

    def items(self, bracket: int) -> list[range]:
        """What commas part between a bracket and its closer."""
        found = []
        start = at = bracket + 1
        while at < self.closer[bracket]:
            if self.words[at] == b",":
                found.append(range(start, at))
                start = at + 1
            at = self.closer.get(at, at) + 1
        return [*found, range(start, at)]

    def _could_lead_to_assignment(self, at: int) -> bool:
        """Whether all from here to an `=` or an `in` could be the rest of a list of variables."""
        word = self.words[at]
        if word in (b"=", b"in"):
            return True
        if word in (b"(", b"[", b"{"):
            return self._leads_to_assignment[self.closer[at] + 1]
        passes = word in (b",", b".", b":") or is_name(word) or is_string(word)
        return passes and self._leads_to_assignment[at + 1]


def is_name(word: bytes) -> bool:
    return word not in _KEYWORDS and _NAME.fullmatch(word) is not None


def is_string(word: bytes) -> bool:
    return len(word) > 1 and word[0] in b"'\"["


def _pairs(words: list[bytes]) -> dict[int, int]:
    closer = {}
    opened: list[int] = []
    for at, word in enumerate(words):
        if word in _CLOSERS:
            opened.append(at)
        elif word in (b")", b"]", b"}", b"end", b"until"):
            if not opened or _CLOSERS[words[opened[-1]]] != word:
                raise ValueError("brackets or blocks do not pair up")
            closer[opened.pop()] = at
    if opened:
        raise ValueError("a bracket or a block is left open")
    return closer
