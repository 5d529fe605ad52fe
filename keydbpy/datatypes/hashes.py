"""Hashes."""

from __future__ import annotations

import marshal
import sys
from typing import Any, Final

from keydbpy.datatypes import packing
from keydbpy.datatypes.roster import Roster

SMALL_HASH: Final = 512


class Hash(Roster):
    """The fields are the members, and `values` holds the value for each place."""

    def __init__(self, fields: dict[bytes, bytes] | None = None) -> None:
        super().__init__(list(fields) if fields else [])
        self.values: Final[list[bytes]] = list(fields.values()) if fields else []

    def type_name(self) -> bytes:
        return b"hash"

    def copy(self) -> Hash:
        other = Hash(self.as_dict())
        self._copy_deadlines_to(other)
        return other

    def parts(self) -> list[Any]:
        return super().parts() + [self.values]

    def memory_usage(self) -> int:
        values = self.values
        sampled = packing.estimate(values[: packing.MEMORY_SAMPLES], len(values))
        return super().memory_usage() + sys.getsizeof(values) + sampled

    def packed(self) -> bytes | None:
        if self._may_pack() and packing.all_short(self.values):
            return packing.pack(self.as_dict())
        return None

    def is_small(self) -> bool:
        return len(self.names) <= SMALL_HASH

    def get(self, field: bytes) -> bytes | None:
        place = self.places.get(field, -1)
        return None if place < 0 else self.values[place]

    def set(self, field: bytes, value: bytes) -> bool:
        """Returns whether the field is new. One that is not keeps its deadline."""
        place = self.places.get(field, -1)
        if place >= 0:
            self.values[place] = value
            return False
        self._enrol(field)
        self.values.append(value)
        return True

    def remove(self, member: bytes) -> bool:
        place = self._vacate(member)
        if place < 0:
            return False
        last = self.values.pop()
        if place < len(self.values):
            self.values[place] = last
        return True

    def held_by(self, member: bytes) -> object:
        return self.get(member)

    def restore(self, member: bytes, held: object) -> None:
        assert isinstance(held, bytes)
        self.set(member, held)

    def as_dict(self) -> dict[bytes, bytes]:
        values = self.values
        return {field: values[place] for field, place in self.places.items()}

    def listed_values(self) -> list[bytes]:
        """In the order of `members`."""
        values = self.values
        return [values[place] for place in self.places.values()]

    def flat(self) -> list[bytes]:
        """Field, value, field, value, in order of insertion."""
        flat: list[bytes] = []
        for field, place in self.places.items():
            flat.append(field)
            flat.append(self.values[place])
        return flat

    def with_values(self, fields: list[bytes]) -> list[bytes]:
        """Like `flat`, for some fields that are present."""
        flat: list[bytes] = []
        for field in fields:
            flat.append(field)
            flat.append(self.values[self.places[field]])
        return flat


def unpack(data: bytes) -> Hash:
    return Hash(marshal.loads(data))
