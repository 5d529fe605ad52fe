"""Memory that all threads share, for stored data. `heap.pyx` replaces this file when compiled.

Python's allocator gives each thread a heap of its own, so what one thread frees, only the thread
that allocated it can use again. Compiled structures allocate here instead, through the functions
in `heap.pxd`. Uncompiled there are none, and this heap is empty.
"""


def allocated_bytes() -> int:
    """In blocks that are in use."""
    return 0


def held_bytes() -> int:
    """`allocated_bytes`, and the free room that has not gone back to the system."""
    return 0


def give_back(most_bytes: int) -> None:
    """Return free pages to the system, up to about this much."""


def fail_after(allocations: int) -> None:
    """For tests: let so many allocations succeed and the next one fail. -1 cancels that."""


class Block:
    """For tests: a block of the heap."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def read(self) -> bytes:
        return self._data

    def resize(self, size: int) -> None:
        """Cut it, or pad it with zeros."""
        self._data = self._data[:size].ljust(size, b"\0")
