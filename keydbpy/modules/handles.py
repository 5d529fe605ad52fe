"""The objects that a module holds by an opaque pointer."""

from __future__ import annotations

import threading
from itertools import count
from typing import Final, TypeVar

from keydbpy.modules.faults import FaultError, RefusedError

H = TypeVar("H", bound="Handle")

# No memory has these addresses, and none is used twice, so a stale one is an error and no crash.
_numbers: Final = count(1 << 62, 16)
# It holds what modules have made and not yet freed.
_live: Final[dict[int, Handle]] = {}
_joining: Final = threading.Lock()


class Handle:
    def __init__(self, number: int = 0) -> None:
        self.number: Final = number or next(_numbers)
        _live[self.number] = self

    def release(self) -> None:
        """The module has freed it, or the context that owned it has ended."""
        _live.pop(self.number, None)


class Text(Handle):
    """A module's string."""

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self.references = 1
        # Joined when they are read, so that many appends do not each copy the whole.
        self.pieces: Final = [data]

    @property
    def data(self) -> bytes:
        if len(self.pieces) > 1:
            # A second reader must get the same bytes: the module has a pointer into them.
            with _joining:
                self.pieces[:] = [b"".join(self.pieces)]
        return self.pieces[0]

    def release(self) -> None:
        self.references -= 1
        if not self.references:
            super().release()


def resolve(kind: type[H], number: int) -> H:
    if not number:
        raise RefusedError
    found = _live.get(number)
    if not isinstance(found, kind):
        raise FaultError(f"was given a pointer that is to no live {kind.__name__}")
    return found
