"""A key's JSON value. Compiled, `document.pyx` takes this module's place.

It holds compact text, which an edit replaces whole.
"""

from __future__ import annotations

import threading
from typing import Final

from keydbpy.datatypes.value import Value

TYPE_NAME: Final = b"ReJSON-RL"
# The bytes that a document takes besides its text.
OVERHEAD: Final = 64

# A destructor may run while its own thread holds it.
_counting: Final = threading.RLock()
_totals: Final = [0, 0]


class Document(Value):
    def __init__(self, text: bytes) -> None:
        self._text = text
        _count(1, self.memory_usage())

    def __del__(self) -> None:
        _count(-1, -self.memory_usage())

    def text(self) -> bytes:
        return self._text

    def store(self, text: bytes) -> None:
        _count(0, len(text) - len(self._text))
        self._text = text

    def type_name(self) -> bytes:
        return TYPE_NAME

    def length(self) -> int:
        return 1

    def copy(self) -> Document:
        return Document(self._text)

    def memory_usage(self) -> int:
        return OVERHEAD + len(self._text)


def totals() -> tuple[int, int]:
    """How many documents the process holds, a snapshot's copies too, and their bytes."""
    return _totals[0], _totals[1]


def _count(documents: int, size: int) -> None:
    with _counting:
        _totals[0] += documents
        _totals[1] += size
