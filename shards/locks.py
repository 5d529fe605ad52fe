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

from librt.threading import Lock

# A shard is normally held for about a microsecond. Whoever has not got it after this many
# tries queues for the script lock instead, which is the fair way to wait.
SHARD_TRIES: Final = 200


class Locks:
    """One server's locks. Threads use them through a `Holder` each."""

    def __init__(self, shard_count: int) -> None:
        self.shards: Final = [Lock() for _ in range(shard_count)]
        # Guards _owner and _queue. Nothing else is taken while it is held.
        self._mutex: Final = Lock()
        self._owner: Holder | None = None
        # Holds each Holder once at most.
        self._queue: Final[deque[Holder]] = deque()
        self._queued = 0

    def request(self, holder: Holder, queue: bool) -> bool:
        """Whether `holder` has the script lock now. If not, it can queue to be woken with it."""
        with self._mutex:
            if self._owner is None:
                self._owner = holder
            if self._owner is holder:
                return True
            if queue and holder not in self._queue:
                self._queue.append(holder)
                self._queued += 1
            return False

    def release(self, holder: Holder) -> None:
        """Pass the script lock on if `holder` has it, and take `holder` out of the queue."""
        heir: Holder | None = None
        with self._mutex:
            if self._owner is holder:
                if self._queued:
                    heir = self._queue.popleft()
                    self._queued -= 1
                self._owner = heir
            elif holder in self._queue:
                self._queue.remove(holder)
                self._queued -= 1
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
        self._taken: Final = [False] * len(locks.shards)
        self.exclusive = False
        # While set, `release` keeps the script lock, so that one turn serves a whole batch.
        self.keeps_turn = False

    def try_shard(self, index: int) -> bool:
        """Take one shard, without the script lock, if that is possible promptly."""
        lock = self._shards[index]
        for _ in range(SHARD_TRIES):
            if lock.acquire(False):
                self._only = index
                return True
        return False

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
        if index == self._only or self._taken[index]:
            return
        if not self.exclusive:
            raise RuntimeError(f"shard {index} was touched without its lock")
        self._shards[index].acquire()
        self._taken[index] = True

    def release(self) -> None:
        if self._only >= 0:
            self._shards[self._only].release()
            self._only = -1
        if self.exclusive:
            for index in range(len(self._taken)):
                if self._taken[index]:
                    self._taken[index] = False
                    self._shards[index].release()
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
