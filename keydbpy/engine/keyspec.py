"""Where a command's keys are among its arguments, and what it does to them.

`access` holds the flags of Redis's key specifications, such as `RW access update`. ACLs take
`access` as reading, and `update`, `insert` and `delete` as writing.
"""

from collections.abc import Callable
from typing import Final

from keydbpy.protocol.wire import small_number
from shards.native import item
from shards.routing import lock_of, locks_of

READ: Final = "RO access"
INSPECT: Final = "RO"
OVERWRITE: Final = "OW update"
UPDATE: Final = "RW update"
INSERT: Final = "RW insert"
DELETE: Final = "RW delete"
READ_UPDATE: Final = "RW access update"
READ_DELETE: Final = "RW access delete"
REMOVE_KEY: Final = "RM delete"


class KeySpec:
    def __init__(self, access: str) -> None:
        self.access: Final = access.split()

    def positions(self, args: list[bytes]) -> list[int]:
        """Never raises: malformed arguments give fewer positions, and the handler objects."""
        raise NotImplementedError

    def keys(self, args: list[bytes]) -> list[bytes]:
        return [args[position] for position in self.positions(args)]

    def locks(self, args: list[bytes]) -> int:
        return locks_of(self.keys(args))


class Span(KeySpec):
    """Keys at even steps, which can be gone through without making a list."""

    def __init__(self, access: str, first: int, step: int) -> None:
        super().__init__(access)
        self.first: Final = first
        self.step: Final = step

    def end(self, args: list[bytes]) -> int:
        raise NotImplementedError

    def positions(self, args: list[bytes]) -> list[int]:
        return list(range(self.first, self.end(args), self.step))

    def locks(self, args: list[bytes]) -> int:
        locks, position, end = 0, self.first, self.end(args)
        while position < end:
            locks |= lock_of(item(args, position))
            position += self.step
        return locks


class Keys(Span):
    """From `first` to `last`, which counts from the end when negative. 0 means one key."""

    def __init__(self, access: str, first: int = 1, last: int = 0, step: int = 1) -> None:
        super().__init__(access, first, step)
        self.last: Final = last or first

    def end(self, args: list[bytes]) -> int:
        return min((self.last if self.last > 0 else len(args) + self.last) + 1, len(args))


class CountedKeys(Span):
    """A count at `index`, followed by that many keys."""

    def __init__(self, access: str, index: int) -> None:
        super().__init__(access, index + 1, 1)
        self.index: Final = index

    def end(self, args: list[bytes]) -> int:
        count = small_number(item(args, self.index)) if self.index < len(args) else 0
        return self.index + 1 + count if 0 < count < len(args) - self.index else 0


class FoundKeys(KeySpec):
    """Keys that only the command's own grammar can find."""

    def __init__(self, access: str, find: Callable[[list[bytes]], list[int]]) -> None:
        super().__init__(access)
        self._find: Final = find

    def positions(self, args: list[bytes]) -> list[int]:
        return self._find(args)
