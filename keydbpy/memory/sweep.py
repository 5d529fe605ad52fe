"""Makes a worker's Python heap give up its free pages.

The allocator returns a segment's free pages only when it next uses that segment, which after a
flush may be never. No function asks it to, so a sweep borrows the free room, drops the pages behind
it, and hands it back.
"""

import ctypes
import mmap
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_void_p, pythonapi
from typing import Final

Post = Callable[[Callable[[], None]], None]

_BLOCK: Final = 512 * 1024
# A slice takes about a millisecond, and requests are served between slices.
_BLOCKS_IN_A_SLICE: Final = 16
# The blocks are never written, so they cost only addresses.
_MOST_BYTES: Final = 2**30

_allocate: Final = ctypes.PYFUNCTYPE(c_void_p, c_size_t)(("PyMem_Malloc", pythonapi))
_free: Final = ctypes.PYFUNCTYPE(None, c_void_p)(("PyMem_Free", pythonapi))
_advise: Final = ctypes.PYFUNCTYPE(c_int, c_void_p, c_size_t, c_int)(("madvise", ctypes.CDLL(None)))


def sweep(post: Post, freed_bytes: int) -> None:
    """For any thread. The work is done by the thread that `post` leads to."""
    wanted = min(freed_bytes, _MOST_BYTES) // _BLOCK
    # All are held to the end, or the allocator would lend the same room again.
    borrowed: list[int] = []

    def borrow_some() -> None:
        fresh = list(filter(None, map(_allocate, [_BLOCK] * _BLOCKS_IN_A_SLICE)))
        for address in fresh:
            first_page = address + -address % mmap.PAGESIZE
            _advise(first_page, _BLOCK - mmap.PAGESIZE, mmap.MADV_DONTNEED)
        borrowed.extend(fresh)
        post(borrow_some if fresh and len(borrowed) < wanted else return_some)

    def return_some() -> None:
        for address in borrowed[-_BLOCKS_IN_A_SLICE:]:
            _free(address)
        del borrowed[-_BLOCKS_IN_A_SLICE:]
        if borrowed:
            post(return_some)

    post(borrow_some)
