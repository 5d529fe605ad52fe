"""A quick yes for the calls that a user makes all day."""

# Compiled, a generator costs more than the rest of the check.
# ruff: noqa: SIM110

from collections.abc import Callable, Iterable
from typing import Final

from keydbpy.engine.command import Command, capacity
from shards.native import item

Matcher = Callable[[bytes], object]


class Clearance:
    """It covers only what the rules allow, though not all of that. It never changes."""

    def __init__(self, commands: Iterable[Command], patterns: list[Matcher] | None) -> None:
        """The commands need nothing but their keys. Without patterns, any key will do."""
        allowed = bytearray(capacity())
        for command in commands:
            allowed[command.index] = True
        self._allowed: Final = bytes(allowed)
        self._patterns: Final = patterns

    def covers(self, command: Command, args: list[bytes]) -> bool:
        if command.index >= len(self._allowed) or not self._allowed[command.index]:
            return False
        if self._patterns is None:
            return True
        if command.sole_key:
            return _matches_any(self._patterns, item(args, command.sole_key))
        for key in command.keys(args):
            if not _matches_any(self._patterns, key):
                return False
        return True


def _matches_any(patterns: list[Matcher], key: bytes) -> bool:
    for index in range(len(patterns)):
        if item(patterns, index)(key):
            return True
    return False
