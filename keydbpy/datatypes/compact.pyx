"""A value that is one block while it is small, so that its key's entry can hold just that block.

An object would take half as much again. Only `entries.pyx` uses this, so it has no twin.
"""


cdef class Compact(Value):
    cdef void* shed(self) noexcept:
        """Give up the block and become empty. NULL, and no change, unless that is all it has."""
        return NULL

    cdef void adopt(self, void* block) noexcept:
        """For an empty value: become the one that shed the block."""

    cdef void drop(self, void* block) noexcept:
        """Free a block that a value of this type has shed."""
