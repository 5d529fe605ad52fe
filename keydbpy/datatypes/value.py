"""What every stored value has in common.

A string is stored as bare `bytes`, or as a `bytearray` once it is edited in place. Everything
else is a `Value`. The cycle collector is off, so a value must never be part of a cycle.
"""

from __future__ import annotations

from typing import Final, TypeAlias

# `bytes`, `bytearray` or `Value`. Not a union: compiled code would check it at every step.
Stored: TypeAlias = object

NO_DEADLINE: Final = -1


class Value:
    """A data type is a subclass, and one declaration in `keydbpy.persistence.rdb.registry`.

    A value is freed when the last reference to it goes, whether it was deleted, overwritten,
    expired, evicted or saved. So the destructor of a large one must hand its blocks to
    `disposal.free_in_background`.
    """

    @property
    def member_deadline(self) -> int:
        """No later than the earliest deadline of a member (Unix ms), if any member has one."""
        return NO_DEADLINE

    def type_name(self) -> bytes:
        """As `TYPE` gives it."""
        raise NotImplementedError

    def length(self) -> int:
        """How many elements it has."""
        raise NotImplementedError

    def copy(self) -> Value:
        """An equal value. No change to either shows in the other, and they need no common lock.

        A snapshot takes one under the stripe's lock and saves it on another thread. So a large
        value must share its blocks with the copy, and replace a shared block to change it.
        """
        raise NotImplementedError

    def memory_usage(self) -> int:
        """An estimate in bytes, from a bounded sample of the elements."""
        raise NotImplementedError


class Opaque(Value):
    """A value of a module's type, whose contents only that module knows."""

    def digest_parts(self) -> list[bytes]:
        """The same for two values if, and only if, they are alike."""
        raise NotImplementedError


class Scheduled(Value):
    """A value that the scheduler must hear of whenever its key appears, moves or goes."""


def type_name(value: Stored) -> bytes:
    return value.type_name() if isinstance(value, Value) else b"string"


def copy_of(value: Stored) -> Stored:
    if isinstance(value, Value):
        return value.copy()
    return bytes(value) if isinstance(value, bytearray) else value
