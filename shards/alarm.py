"""The cron thread: it owns a timing wheel, and hands each worker its due reminders."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Final, cast

from shards.clock import Clock
from shards.native import Lock
from shards.wheel import Timer, Wheel

OFF: Final = 2**60
_OFF: Final = OFF
# Sleeping is by elapsed time, so a step of the wall clock is noticed within this.
LONGEST_SLEEP_MS: Final = 250
# Changes that are not urgent wait for the thread's next turn, unless there are this many.
_CHANGES_PER_WAKE: Final = 1024
_AWAKE: Final = -1
# Later than this, the thread is taken to be waiting for a core.
_OVERDUE_US: Final = 250


class Reminder(Timer):
    """`wanted` is written by one thread at a time, and the wheel follows it a little later."""

    def __init__(self, worker: int) -> None:
        super().__init__(worker)
        self.wanted = _OFF


Deliver = Callable[[int, list[Reminder]], None]


class Alarm:
    """Every method may be called from any thread. Without `run`, call `take_due` yourself.

    `_mutex` guards `_changes`, `_next_turn` and `_wakes_at`; nothing else is taken while it is
    held. `_wheel_lock` guards the wheel, and only `_mutex` is taken while it is held. It is
    there for `soonest` and `stand_in`: otherwise the cron thread alone takes it.
    """

    def __init__(self, clock: Clock, workers: int) -> None:
        self._clock: Final = clock
        self._workers: Final = workers
        self._wheel: Final = Wheel(clock.now_ms())
        self._wheel_lock: Final = Lock()
        self._mutex: Final = Lock()
        self._changes: list[Reminder] = []
        self._discards: Final[deque[Iterator[list[Reminder]]]] = deque()
        # No later than the time at which the wheel next has work, changes included.
        self._next_turn = _OFF
        self._wakes_at = _AWAKE
        # Condition.wait and Event.wait wake up to 130 ms late beside busy threads.
        self._bell: Final[SimpleQueue[None]] = SimpleQueue()
        self._held = False
        self._stopping = False

    def set(self, reminder: Reminder, when: int) -> None:
        """Arm or move a reminder; `OFF` cancels it. One that is on its way still arrives."""
        reminder.wanted = when
        # `with` costs compiled code several times as much, and this runs for every run of a job.
        self._mutex.acquire()
        try:
            self._changes.append(reminder)
            self._next_turn = min(self._next_turn, when)
            if self._wakes_at == _AWAKE:
                return
            if (when >= self._wakes_at or self._held) and len(self._changes) < _CHANGES_PER_WAKE:
                return
            self._wakes_at = _AWAKE
        finally:
            self._mutex.release()
        self._bell.put(None)

    def discard(self, batches: Iterator[list[Reminder]]) -> None:
        """Cancel very many reminders, one batch in each turn of the cron thread."""
        self._discards.append(batches)
        self._bell.put(None)

    def hold(self, held: bool) -> None:
        """While it is held, due reminders stay in the wheel, where they can be cancelled."""
        if held != self._held:
            self._held = held
            self._bell.put(None)

    def armed(self) -> int:
        with self._wheel_lock:
            self._apply_changes()
            return self._wheel.count

    def soonest(self, count: int, wanted: Callable[[Timer], bool], effort: int) -> list[Timer]:
        with self._wheel_lock:
            self._apply_changes()
            soonest = self._wheel.soonest(count, wanted, effort)
        self._bell.put(None)
        return soonest

    def take_due(self) -> list[Reminder]:
        """One turn of the wheel."""
        with self._wheel_lock:
            return self._turn()

    def run(self, deliver: Deliver) -> None:
        """The thread's body, until `stop`. `deliver` gets a worker's number and its batch."""
        while not self._stopping:
            self._hand_out(self.take_due(), deliver)
            self._sleep()

    def stand_in(self, deliver: Deliver) -> None:
        """For a busy worker: take the thread's turn if it is overdue.

        With every core busy, the kernel can keep the thread waiting for several milliseconds.
        """
        if self._next_turn == _OFF or self._held:
            return
        if (self._clock.now_us() - _OVERDUE_US) // 1000 < self._next_turn:
            return
        if self._wheel_lock.acquire_promptly():
            try:
                due = self._turn()
            finally:
                self._wheel_lock.release()
            self._hand_out(due, deliver)

    def stop(self) -> None:
        self._stopping = True
        self._bell.put(None)

    def _turn(self) -> list[Reminder]:
        # What was cancelled during a hold that ends meanwhile may not be among the changes yet.
        was_held = self._held
        self._apply_changes()
        if self._discards:
            self._discard_a_batch()
        now = self._clock.now_ms()
        due = [] if was_held or self._held else cast(list[Reminder], self._wheel.take_due(now))
        self._plan_next_turn(now)
        return due

    def _plan_next_turn(self, now: int) -> None:
        if self._discards:
            until = now + 1
        elif self._held or self._wheel.count == 0:
            until = _OFF
        else:
            until = self._wheel.next_turn(now + LONGEST_SLEEP_MS)
        with self._mutex:
            for reminder in self._changes:
                until = min(until, reminder.wanted)
            self._next_turn = until

    def _hand_out(self, due: list[Reminder], deliver: Deliver) -> None:
        if due:
            batches: list[list[Reminder]] = [[] for _ in range(self._workers)]
            for reminder in due:
                batches[reminder.worker].append(reminder)
            for worker in range(self._workers):
                if batches[worker]:
                    deliver(worker, batches[worker])

    def _apply_changes(self) -> None:
        with self._mutex:
            changes = self._changes
            self._changes = []
        for reminder in changes:
            when = reminder.wanted
            if when >= _OFF:
                self._wheel.cancel(reminder)
            else:
                self._wheel.add(reminder, when)

    def _discard_a_batch(self) -> None:
        batch = next(self._discards[0], None)
        if batch is None:
            self._discards.popleft()
            return
        for reminder in batch:
            reminder.wanted = _OFF
            self._wheel.cancel(reminder)

    def _sleep(self) -> None:
        with self._mutex:
            if self._changes:
                return
            until = self._wakes_at = self._next_turn
        try:
            if until == _OFF:
                self._bell.get()
            else:
                microseconds = min(until * 1000 - self._clock.now_us(), LONGEST_SLEEP_MS * 1000)
                self._bell.get(timeout=max(microseconds, 0) / 1e6)
        except Empty:
            pass
        with self._mutex:
            self._wakes_at = _AWAKE
