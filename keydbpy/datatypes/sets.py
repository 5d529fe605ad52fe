"""Sets."""

from __future__ import annotations

import marshal
from collections.abc import Iterable
from typing import Final

from keydbpy.datatypes import packing
from keydbpy.datatypes.roster import SMALL, Roster
from keydbpy.protocol.numbers import try_integer

# Up to this size a set of integers is listed in numeric order.
SMALL_INTEGERS: Final = 512


class Set(Roster):
    def __init__(self, members: Iterable[bytes] = ()) -> None:
        """Repeats are dropped."""
        super().__init__(list(dict.fromkeys(members)))

    def type_name(self) -> bytes:
        return b"set"

    def copy(self) -> Set:
        other = Set(self.places)
        self._copy_deadlines_to(other)
        return other

    def packed(self) -> bytes | None:
        return packing.pack(list(self.places)) if self._may_pack() else None

    def add(self, member: bytes) -> bool:
        """Returns whether it is new."""
        if member in self.places:
            return False
        self._enrol(member)
        return True

    def held_by(self, member: bytes) -> object:
        return None

    def restore(self, member: bytes, held: object) -> None:
        self.add(member)

    def members(self) -> list[bytes]:
        return in_listing_order(list(self.places))

    def is_small(self) -> bool:
        return len(self.names) <= SMALL or are_few_integers(self.names)


def are_few_integers(members: list[bytes]) -> bool:
    if len(members) > SMALL_INTEGERS:
        return False
    for member in members:  # noqa: SIM110 (a generator is slow in compiled code)
        if try_integer(member) is None:
            return False
    return True


def in_listing_order(members: list[bytes]) -> list[bytes]:
    return sorted(members, key=int) if are_few_integers(members) else members


def unpack(data: bytes) -> Set:
    return Set(marshal.loads(data))
