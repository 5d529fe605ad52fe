"""Frees the blocks of large values on another thread, a little at a time."""

import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any, Final, Protocol

# Freeing more allocations than this at once would be felt by other clients.
FREE_INLINE: Final = 2_000
_STEP: Final = 256


class Blocks(Protocol):
    """A list, a deque or the like, each of whose items is quick to free."""

    def __len__(self) -> int: ...

    def pop(self) -> object: ...


# It holds only memory that was in use, and is emptied faster than values can be built.
_waiting: Final[SimpleQueue[Callable[[], bool]]] = SimpleQueue()
# Taken for good by whoever starts the thread.
_started: Final = threading.Lock()
# How many the thread has begun and finished, which it alone writes.
_begun = _finished = 0


def pending_count() -> int:
    return _waiting.qsize() + _begun - _finished


def freed_count() -> int:
    """Since the process started."""
    return _finished


def free_in_background(blocks: Blocks | dict[bytes, Any]) -> None:
    """Nothing may use `blocks` again. It never waits, so a destructor may call it."""
    free_in_steps(partial(_free_some, blocks))


def free_in_steps(step: Callable[[], bool]) -> None:
    """`step` frees a little, and says whether any is left."""
    if sys.is_finalizing():
        return
    _waiting.put(step)
    if _started.acquire(blocking=False):
        threading.Thread(target=_free_forever, name="free", daemon=True).start()


def _free_forever() -> None:
    global _begun, _finished
    while True:
        step = _waiting.get()
        _begun += 1
        _finish(step)
        del step
        _finished += 1


def _finish(step: Callable[[], bool]) -> None:
    # Just dropping a value would not do: it would be freed in one step, with the GIL held or,
    # where there is none, by the worker that made it.
    while step():
        time.sleep(0)


def _free_some(blocks: Blocks | dict[bytes, Any]) -> bool:
    pop = blocks.popitem if isinstance(blocks, dict) else blocks.pop
    for _ in range(min(len(blocks), _STEP)):
        pop()
    return len(blocks) > 0
