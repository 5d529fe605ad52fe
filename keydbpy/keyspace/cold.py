"""Small collections that no one is using, stored as one string each.

A five-field hash takes over 1 KB as Python objects and about 150 bytes packed. A table unpacks
a value when it is asked for it, so no command meets a packed one.
"""

from typing import Final

from keydbpy.datatypes import hashes, sets, sorted_sets
from keydbpy.datatypes.value import Stored, Value

PACKABLE: Final = (hashes.Hash, sets.Set, sorted_sets.SortedSet)
_UNPACKERS: Final = (hashes.unpack, sets.unpack, sorted_sets.unpack)


class Packed(bytes):
    """The value's own packed form, and then its index in `PACKABLE`."""

    __slots__ = ()


def packed_if_small(value: Stored) -> Stored:
    data = value.packed() if isinstance(value, PACKABLE) else None
    return value if data is None else Packed(b"%b%c" % (data, PACKABLE.index(type(value))))


def unpacked(packed: Packed) -> Value:
    return _UNPACKERS[packed[-1]](packed[:-1])
