"""The shard locks and the global script lock.

Invariants:

- A shard's data is read or changed only by the holder of its lock.
- Whoever holds more than one shard lock, or waits for one, holds the script lock. So one
  thread at most holds a shard while it waits for another, and nothing deadlocks.
- No one asks for the script lock while holding a shard.
- The script lock goes to its waiters in the order in which they asked.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Final

from shards.native import Lock


class Locks:
    """One server's locks. Threads use them through a `Holder` each."""

    def __init__(self, shard_count: int) -> None:
        self.shards: Final = tuple([Lock() for _ in range(shard_count)])
        # Guards _owner and _queue. Nothing else is taken while it is held.
        self._mutex: Final = Lock()
        self._owner: Holder | None = None
        # Holds each Holder once at most.
        self._queue: Final[deque[Holder]] = deque()
        self._queued = 0

    def request(self, holder: Holder, queue: bool) -> bool:
        """Whether `holder` has the script lock now. If not, it can queue to be woken with it."""
        self._mutex.acquire()
        try:
            if self._owner is None:
                self._owner = holder
            if self._owner is holder:
                return True
            if queue and holder not in self._queue:
                self._queue.append(holder)
                self._queued += 1
            return False
        finally:
            self._mutex.release()

    def release(self, holder: Holder) -> None:
        """Pass the script lock on if `holder` has it, and take `holder` out of the queue."""
        heir: Holder | None = None
        self._mutex.acquire()
        try:
            if self._owner is holder:
                if self._queued:
                    heir = self._queue.popleft()
                    self._queued -= 1
                self._owner = heir
            elif holder in self._queue:
                self._queue.remove(holder)
                self._queued -= 1
        finally:
            self._mutex.release()
        if heir is not None:
            heir.granted()


class Holder:
    """What one thread holds: nothing, one shard, or the script lock and any shards.

    `wake` is called, on any thread, when the script lock that `try_script_lock` queued for
    has been handed over. Without `wake` the holder never queues in the background.
    """

    def __init__(self, locks: Locks, wake: Callable[[], None] | None = None) -> None:
        self._locks: Final = locks
        self._shards: Final = locks.shards
        self._wake: Final = wake
        self._handovers: Final[SimpleQueue[None]] = SimpleQueue()
        self._only = -1
        # A bit for each shard that is held under the script lock.
        self._taken = 0
        self.exclusive = False
        # While set, `release` keeps the script lock, so that one turn serves a whole batch.
        self.keeps_turn = False

    def try_shard(self, index: int) -> bool:
        """Take one shard, without the script lock, if that is possible promptly.

        A shard is normally held for under a microsecond. Whoever does not get it queues for
        the script lock instead, which is the fair way to wait.
        """
        lock = self._shards[index]
        if not lock.acquire_promptly():
            return False
        self._only = index
        return True

    def try_script_lock(self) -> bool:
        self.exclusive = self._locks.request(self, self._wake is not None)
        return self.exclusive

    def wait_for_script_lock(self, timeout: float | None = None) -> bool:
        """Block until the script lock is held. For holders without `wake`."""
        while not self._locks.request(self, True):
            try:
                self._handovers.get(timeout=timeout)
            except Empty:
                self._locks.release(self)
                return False
        self.exclusive = True
        return True

    def take_shard(self, index: int) -> None:
        """Make sure that a shard is held, until `release`."""
        bit = 1
        bit <<= index
        if index == self._only or self._taken & bit:
            return
        if not self.exclusive:
            raise RuntimeError(f"shard {index} was touched without its lock")
        lock = self._shards[index]
        lock.acquire()
        self._taken |= bit

    def release(self) -> None:
        if self._only >= 0:
            lock = self._shards[self._only]
            lock.release()
            self._only = -1
        if self.exclusive:
            index = 0
            while self._taken:
                if self._taken & 1:
                    lock = self._shards[index]
                    lock.release()
                self._taken >>= 1
                index += 1
            self.exclusive = False
            if not self.keeps_turn:
                self._locks.release(self)

    def end_turn(self) -> None:
        """Give up the script lock, or the place in its queue."""
        self.keeps_turn = False
        self.exclusive = False
        self._locks.release(self)

    def granted(self) -> None:
        if self._wake is None:
            self._handovers.put(None)
        else:
            self._wake()
