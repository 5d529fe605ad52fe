"""The two ways to wait for locks: a thread sleeps, and a loop parks the work and goes on."""

from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Final

from shards.locks import ANY, Holder, Ticket
from shards.loop import Loop

_LONGEST_PAUSE: Final = 0.001

Parked = tuple[Ticket, Callable[[], None]]


class Waiting:
    """How a thread waits. This one has nothing else to do, and sleeps."""

    # Whether work that is refused goes back to its caller, to be parked.
    parks = False

    def __init__(self) -> None:
        # One entry at most for each refusal.
        self._wakes: Final[SimpleQueue[int]] = SimpleQueue()

    def wake(self, lock: int) -> None:
        """From any thread."""
        self._wakes.put(lock)

    def pause(self) -> None:
        """Return at the next wake-up, or after a moment."""
        with suppress(Empty):
            self._wakes.get(timeout=_LONGEST_PAUSE)

    def attend(self) -> None:
        """From inside long work: see to whatever else the thread has to do."""


class Parking:
    """One loop's refused work, by the lock that it waits for. Only `wake` is for other threads.

    A lock's line moves until something in it is refused again, so a wake-up costs little however
    long the line is. Claimants stand apart and are all tried, because others wait for them.
    Every retry is a task of the loop, where a turn inside a long script finds it too.

    Callers bound it: one entry for each connection, and a few for each kind of background work.
    """

    def __init__(self, loop: Loop, current_holder: Callable[[], Holder]) -> None:
        self._loop: Final = loop
        self._current_holder: Final = current_holder
        self._lines: Final[defaultdict[int, deque[Parked]]] = defaultdict(deque)
        self._claimants: Final[defaultdict[int, list[Parked]]] = defaultdict(list)
        self._moving: Final[set[int]] = set()

    def park(self, retry: Callable[[], None]) -> None:
        """Right after a refusal."""
        holder = self._current_holder()
        lock = holder.refused_at
        ticket = holder.queue()
        (self._claimants[lock] if ticket.claims else self._lines[lock]).append((ticket, retry))
        self._moving.discard(lock)

    def wake(self, lock: int) -> None:
        self._loop.post(self._try_all if lock == ANY else partial(self._open, lock))

    def _try_all(self) -> None:
        for places in (self._claimants, self._lines):
            for waiting in places.values():
                for parked in waiting:
                    self._loop.defer(partial(self._retry, parked))
            places.clear()

    def _open(self, lock: int) -> None:
        for parked in self._claimants.pop(lock, ()):
            self._loop.defer(partial(self._retry, parked))
        self._moving.add(lock)
        self._loop.defer(partial(self._advance, lock))

    def _advance(self, lock: int) -> None:
        line = self._lines[lock]
        if line and lock in self._moving:
            self._loop.defer(partial(self._advance, lock))
            self._retry(line.popleft())

    def _retry(self, parked: Parked) -> None:
        holder = self._current_holder()
        holder.ticket, retry = parked
        try:
            retry()
        finally:
            # Whatever became of the work, no claim outlives its place here.
            holder.end_wait()
