"""Where a command's keys are among its arguments, and what it does to them.

`access` holds the flags of Redis's key specifications, such as `RW access update`. ACLs take
`access` as reading, and `update`, `insert` and `delete` as writing.
"""

from collections.abc import Callable
from typing import Final

from keydbpy.protocol.numbers import try_integer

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


class Keys(KeySpec):
    """From `first` to `last`, which counts from the end when negative. 0 means one key."""

    def __init__(self, access: str, first: int = 1, last: int = 0, step: int = 1) -> None:
        super().__init__(access)
        self.first: Final = first
        self.last: Final = last or first
        self.step: Final = step

    def positions(self, args: list[bytes]) -> list[int]:
        last = self.last if self.last > 0 else len(args) + self.last
        return list(range(self.first, min(last + 1, len(args)), self.step))


class CountedKeys(KeySpec):
    """A count at `index`, followed by that many keys."""

    def __init__(self, access: str, index: int) -> None:
        super().__init__(access)
        self.index: Final = index

    def positions(self, args: list[bytes]) -> list[int]:
        count = try_integer(args[self.index]) if self.index < len(args) else None
        if count is None or not 0 < count < len(args) - self.index:
            return []
        return list(range(self.index + 1, self.index + 1 + count))


class FoundKeys(KeySpec):
    """Keys that only the command's own grammar can find."""

    def __init__(self, access: str, find: Callable[[list[bytes]], list[int]]) -> None:
        super().__init__(access)
        self._find: Final = find

    def positions(self, args: list[bytes]) -> list[int]:
        return self._find(args)
