"""Where a command's keys are among its arguments, and what it does to them.

`access` holds the flags of Redis's key specifications, such as `RW access update`. ACLs take
`access` as reading, and `update`, `insert` and `delete` as writing.
"""

from collections.abc import Callable
from typing import Final

from keydbpy.protocol.wire import small_number
from shards.native import item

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

    def add_keys(self, args: list[bytes], keys: list[bytes]) -> None:
        for position in self.positions(args):
            keys.append(args[position])


class Keys(KeySpec):
    """From `first` to `last`, which counts from the end when negative. 0 means one key."""

    def __init__(self, access: str, first: int = 1, last: int = 0, step: int = 1) -> None:
        super().__init__(access)
        self.first: Final = first
        self.last: Final = last or first
        self.step: Final = step

    def positions(self, args: list[bytes]) -> list[int]:
        return list(range(self.first, self._end(len(args)), self.step))

    def add_keys(self, args: list[bytes], keys: list[bytes]) -> None:
        position, end = self.first, self._end(len(args))
        while position < end:
            keys.append(item(args, position))
            position += self.step

    def _end(self, count: int) -> int:
        return min((self.last if self.last > 0 else count + self.last) + 1, count)


class CountedKeys(KeySpec):
    """A count at `index`, followed by that many keys."""

    def __init__(self, access: str, index: int) -> None:
        super().__init__(access)
        self.index: Final = index

    def positions(self, args: list[bytes]) -> list[int]:
        return list(range(self.index + 1, self._end(args)))

    def add_keys(self, args: list[bytes], keys: list[bytes]) -> None:
        for position in range(self.index + 1, self._end(args)):
            keys.append(item(args, position))

    def _end(self, args: list[bytes]) -> int:
        count = small_number(item(args, self.index)) if self.index < len(args) else 0
        return self.index + 1 + count if 0 < count < len(args) - self.index else 0


class FoundKeys(KeySpec):
    """Keys that only the command's own grammar can find."""

    def __init__(self, access: str, find: Callable[[list[bytes]], list[int]]) -> None:
        super().__init__(access)
        self._find: Final = find

    def positions(self, args: list[bytes]) -> list[int]:
        return self._find(args)
