"""Hashes."""

from __future__ import annotations

from typing import Final

from keydbpy.datatypes.roster import Roster

SMALL_HASH: Final = 512


class Hash(Roster):
    """The fields are the members, and each holds its value."""

    def type_name(self) -> bytes:
        return b"hash"

    def is_small(self) -> bool:
        return self.length() <= SMALL_HASH

    def get(self, field: bytes) -> bytes | None:
        value: bytes | None = self.held_by(field)
        return value

    def listed_values(self) -> list[bytes]:
        """In the order of `members`."""
        return self.flat()[1::2]


def hash_of(flat: list[bytes]) -> Hash:
    """From field, value, field, value. Of a field that is repeated, the last value stays."""
    value = Hash()
    for position in range(1, len(flat), 2):
        value.put(flat[position - 1], flat[position])
    return value
