"""A server's locks, as a state machine: it has no threads, and never waits.

A set of locks is a mask. There is a lock for each stripe, the script lock, and a *seat* for each
thread, which stands for its Lua state. Invariants:

- A stripe's data is read or changed only by the holder of its lock.
- Work takes all its locks at once, or none. Only the script lock's holder may wait while it holds
  something, so nothing deadlocks.
- Work that is refused twice *claims* the lock, and younger work may not take that lock until the
  claim's work has run. So no one starves, and yet a moment's collision starts no queue.
- The script lock's holder passes over claims, which might be waiting for it. Whoever it passes
  over gets a claim on the script lock too, and so comes before the next such holder.
- New work does not overtake its own thread's waiting work, and a worker wakes those who want the
  script lock only at the end of its turn. So that lock changes hands by the batch.
- Work that waits for a long script keeps others from no lock but those that it has waited for
  long scripts to give up. Once that script is overdue, it keeps others from none.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from shards.native import Latches, Lock, bit, highest_bit
from shards.routing import STRIPES

ALL_STRIPES: Final = (1 << STRIPES) - 1
SCRIPT_LOCK: Final = 1 << STRIPES
EVERYTHING: Final = (1 << 63) - 1
# Threads beyond this many share seats.
_MAX_SEATS: Final = 62 - STRIPES

# Named again so that compiled code can hold them as C numbers.
_SCRIPT_LOCK: Final = SCRIPT_LOCK
_STRIPES: Final = STRIPES
_HELD: Final = 1
_WATCHED: Final = 2
_CLAIMED: Final = 4

# Called on any thread with the number of a lock that is worth another try, or with ANY.
Wake = Callable[[int], None]
ANY: Final = -1


class Ticket:
    """Stands for one piece of work, from its first refusal until it runs or is given up."""

    def __init__(self) -> None:
        self.claims = 0
        # The claims that it has made on locks of long scripts.
        self.earned = 0
        # The lock that it was last refused, as a mask.
        self.awaited = 0
        # The overdue locks that it has been woken for.
        self.told = 0


class Locks:
    """Each method is one atomic step. Threads use them through a `Holder` each.

    `_mutex` guards the claims, the watchers, `slow`, `overdue` and the latches' marks. Nothing
    else is taken while it is held. A thread watches a lock once at most.
    """

    def __init__(self, seats: int) -> None:
        self._seats: Final = min(seats, _MAX_SEATS)
        count = STRIPES + 1 + self._seats
        self.existing: Final = (1 << count) - 1
        # Those that a long script holds, and those of them that it has held for too long.
        self.slow = 0
        self.overdue = 0
        self._latches: Final = Latches(count)
        self._mutex: Final = Lock()
        # Oldest first.
        self._claimants: Final[list[Ticket]] = []
        self._watchers: Final[list[list[Wake]]] = [[] for _ in range(count)]

    def seat(self, thread: int) -> int:
        return SCRIPT_LOCK << (1 + thread % self._seats)

    def seize(self, lock: int) -> bool:
        """Take a lock that no one is waiting for. Only a stripe is soon free again."""
        return self._latches.seize(lock) if lock < _STRIPES else self._latches.seize_at_once(lock)

    def seize_at_once(self, lock: int) -> bool:
        return self._latches.seize_at_once(lock)

    def take_in_turn(self, lock: int, ticket: Ticket | None, passes_over: bool, wake: Wake) -> bool:
        with self._mutex:
            if ticket is None and not passes_over and wake in self._watchers[lock]:
                return False
            ahead = self._claimants_ahead(lock, ticket)
            if (ahead and not passes_over) or self._latches.mark(lock, _HELD) & _HELD:
                return False
            for claimant in ahead:
                self._claim(claimant, STRIPES)
            return True

    def free(self, lock: int) -> bool:
        """Returns whether `wake` must follow."""
        return self._latches.unmark(lock, _HELD) & _WATCHED != 0

    def wake(self, locks: int) -> None:
        with self._mutex:
            woken = self._take_watchers(locks)
        for wake, lock in woken:
            wake(lock)

    def watch(self, lock: int, ticket: Ticket, needs: int, passes_over: bool, wake: Wake) -> None:
        """After a refusal: have `wake` called when another try could end differently."""
        with self._mutex:
            news = needs & self.overdue & ~ticket.told
            ticket.told |= news
            may_claim = ticket.awaited or passes_over
            ticket.awaited = bit(lock)
            if needs & self.overdue:
                freed = self._drop_claims(ticket, 0) & ~bit(lock)
            else:
                if may_claim:
                    if not ticket.claims:
                        self._claimants.insert(0 if passes_over else len(self._claimants), ticket)
                    self._claim(ticket, lock)
                freed = self._stand_back(ticket)
            # New work can count on the wake-up that its thread is owed already.
            if may_claim or wake not in self._watchers[lock]:
                if wake not in self._watchers[lock]:
                    self._watchers[lock].append(wake)
                is_held = self._latches.mark(lock, _WATCHED) & _HELD
                if not is_held and (passes_over or not self._claimants_ahead(lock, ticket)):
                    freed |= bit(lock)
            woken = self._take_watchers(freed)
        if news:
            wake(ANY)
        for other, number in woken:
            other(number)

    def withdraw(self, ticket: Ticket, held: int) -> None:
        """Its work has the locks of `held` and is about to run, or has been given up."""
        with self._mutex:
            woken = self._take_watchers(self._drop_claims(ticket, 0) & ~held)
        for wake, lock in woken:
            wake(lock)

    def set_slow(self, before: int, after: int, are_overdue: bool) -> None:
        """For their holder, which had declared `before`.

        All who wait are woken when it turns slow or overdue: they may go round it, or give up.
        """
        with self._mutex:
            self.slow = self.slow & ~before | after
            self.overdue = self.overdue & ~before | (after if are_overdue else 0)
            freed = 0
            for claimant in self._claimants:
                freed |= self._stand_back(claimant)
            woken = self._take_watchers(freed)
            if are_overdue or (after and not before):
                waiting = dict.fromkeys([wake for wakes in self._watchers for wake in wakes])
                woken += [(wake, ANY) for wake in waiting]
        for wake, lock in woken:
            wake(lock)

    def _stand_back(self, ticket: Ticket) -> int:
        if not ticket.awaited & ticket.claims & self.slow:
            return 0
        ticket.earned |= ticket.awaited
        return self._drop_claims(ticket, ticket.earned)

    def _claimants_ahead(self, lock: int, ticket: Ticket | None) -> list[Ticket]:
        ahead = []
        for claimant in self._claimants:
            if claimant is ticket:
                break
            if claimant.claims & bit(lock):
                ahead.append(claimant)
        return ahead

    def _claim(self, ticket: Ticket, lock: int) -> None:
        ticket.claims |= bit(lock)
        self._latches.mark(lock, _CLAIMED)

    def _drop_claims(self, ticket: Ticket, keep: int) -> int:
        """Returns those that went."""
        dropped = unclaimed = ticket.claims & ~keep
        if dropped:
            ticket.claims ^= dropped
            if not ticket.claims:
                self._claimants.remove(ticket)
            for claimant in self._claimants:
                unclaimed &= ~claimant.claims
            while unclaimed:
                lock = highest_bit(unclaimed)
                unclaimed ^= bit(lock)
                self._latches.unmark(lock, _CLAIMED)
        return dropped

    def _take_watchers(self, locks: int) -> list[tuple[Wake, int]]:
        woken = []
        while locks:
            lock = highest_bit(locks)
            locks ^= bit(lock)
            for wake in self._watchers[lock]:
                woken.append((wake, lock))
            self._watchers[lock].clear()
            self._latches.unmark(lock, _WATCHED)
        return woken


class Holder:
    """What one piece of work holds, on one thread."""

    def __init__(self, locks: Locks, wake: Wake, takes_turns: bool = False) -> None:
        """With `takes_turns`, its thread must call `end_turn` before it sleeps."""
        self.locks: Final = locks
        self.held = 0
        # Set while refused work is tried again.
        self.ticket: Ticket | None = None
        # After a refusal: the lock that was not to be had, and all that the work needed.
        self.refused_at = 0
        self.needed = 0
        self._wake: Final = wake
        self._woken_later: Final = SCRIPT_LOCK if takes_turns else 0
        self._owes_wake = False

    def try_take(self, needs: int) -> bool:
        """Add all of `needs` to what is held, or none."""
        before = self.held
        missing = needs & self.locks.existing & ~before
        # Everyone goes in one order, so two who spin are never waiting for each other.
        while missing:
            lock = highest_bit(missing)
            if not (
                self.locks.seize(lock)
                or self.locks.take_in_turn(
                    lock, self.ticket, before & _SCRIPT_LOCK != 0, self._wake
                )
            ):
                self.refused_at = lock
                self.needed = needs | before
                self.release(before)
                return False
            self.held |= bit(lock)
            missing ^= bit(lock)
        return True

    def take_those_free(self, wanted: int) -> None:
        """For work that can do without any of them."""
        while wanted:
            lock = highest_bit(wanted)
            wanted ^= bit(lock)
            if self.locks.seize_at_once(lock):
                self.held |= bit(lock)

    def queue(self) -> Ticket:
        """After a refusal, with nothing held unless the script lock is. A wake-up will follow."""
        ticket = self.ticket or Ticket()
        self.ticket = None
        passes_over = self.held & SCRIPT_LOCK != 0
        self.locks.watch(self.refused_at, ticket, self.needed & ~self.held, passes_over, self._wake)
        return ticket

    def end_wait(self) -> None:
        """The work that was being tried again is about to run, or never will."""
        ticket = self.ticket
        if ticket is not None:
            self.ticket = None
            if ticket.claims:
                self.locks.withdraw(ticket, self.held)

    def release(self, keep: int = 0) -> None:
        going = self.held & ~keep
        self.held ^= going
        watched = 0
        while going:
            lock = highest_bit(going)
            going ^= bit(lock)
            if self.locks.free(lock):
                watched |= bit(lock)
        if watched & self._woken_later:
            self._owes_wake = True
            watched ^= self._woken_later
        if watched:
            self.locks.wake(watched)

    def end_turn(self) -> None:
        if self._owes_wake:
            self.locks.wake(self._woken_later)
            self._owes_wake = False
