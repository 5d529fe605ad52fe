"""Sets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from keydbpy.datatypes.roster import SMALL, Roster
from keydbpy.protocol.numbers import try_integer

# Up to this size a set of integers is listed in numeric order.
SMALL_INTEGERS: Final = 512


class Set(Roster):
    def type_name(self) -> bytes:
        return b"set"

    def members(self) -> list[bytes]:
        return in_listing_order(self.flat())

    def is_small(self) -> bool:
        size = self.length()
        return size <= SMALL or (size <= SMALL_INTEGERS and are_few_integers(self.flat()))


def set_of(members: Iterable[bytes]) -> Set:
    """Repeats are dropped."""
    value = Set()
    for member in members:
        value.put(member, None)
    return value


def are_few_integers(members: list[bytes]) -> bool:
    if len(members) > SMALL_INTEGERS:
        return False
    for member in members:  # noqa: SIM110 (a generator is slow in compiled code)
        if try_integer(member) is None:
            return False
    return True


def in_listing_order(members: list[bytes]) -> list[bytes]:
    return sorted(members, key=int) if are_few_integers(members) else members
