import threading

from shards.locks import ANY, EVERYTHING, SCRIPT_LOCK, Holder, Locks
from shards.waiting import Waiting
from tests.support.servers import wait_for

A, B, C = 1, 2, 4


class Contender:
    """A holder, and what it has been woken for."""

    def __init__(self, locks):
        self.woken = []
        self.holder = Holder(locks, self.woken.append)

    def tries(self, needs):
        """A refusal is queued, and its ticket used for the next try."""
        if self.holder.try_take(needs):
            self.holder.end_wait()
            return True
        self.holder.ticket = self.holder.queue()
        return False

    def leaves(self):
        self.holder.end_wait()
        self.holder.release()


def contenders(count):
    locks = Locks(2)
    return locks, *[Contender(locks) for _ in range(count)]


def test_work_that_cannot_have_all_its_locks_holds_none():
    _, owner, wide, narrow = contenders(3)
    assert owner.tries(A)
    assert not wide.tries(A | B)
    assert wide.holder.held == 0
    assert narrow.tries(B)


def test_one_refusal_starts_no_queue_but_a_second_claims_the_lock():
    _, busy, patient = contenders(2)
    assert busy.tries(A) and not patient.tries(A)
    busy.leaves()
    assert patient.woken == [0]
    assert busy.tries(A) and not patient.tries(A)
    busy.leaves()
    assert not busy.tries(A)
    assert patient.tries(A)
    patient.leaves()
    assert busy.woken == [0] and busy.tries(A)


def test_a_claim_that_is_given_up_wakes_those_behind_it():
    _, owner, claimant, later = contenders(3)
    assert owner.tries(A) and not claimant.tries(A) and not claimant.tries(A)
    owner.leaves()
    assert not later.tries(A)
    claimant.leaves()
    assert later.woken == [0] and later.tries(A)


def test_the_script_lock_passes_over_a_claim_once():
    _, owner, claimant, script = contenders(3)
    assert owner.tries(A) and not claimant.tries(A) and not claimant.tries(A)
    owner.leaves()
    assert script.tries(SCRIPT_LOCK) and script.tries(A)
    script.leaves()
    assert not script.tries(SCRIPT_LOCK)
    assert claimant.tries(A)


def test_waiting_for_a_long_script_keeps_no_one_from_other_locks():
    locks, short, long, wide, other = contenders(4)
    assert short.tries(B) and not wide.tries(A | B) and not wide.tries(A | B)
    short.leaves()
    assert long.tries(A) and not wide.tries(A | B)
    assert not other.tries(B)
    locks.set_slow(0, A, False)
    assert other.woken == [1] and other.tries(B)
    long.leaves()
    assert not long.tries(A)


def test_an_overdue_lock_wakes_all_who_wait_and_those_who_come_later():
    locks, script, early, late = contenders(3)
    assert script.tries(A) and not early.tries(A)
    locks.set_slow(0, A, True)
    assert not late.tries(EVERYTHING)
    assert early.woken == late.woken == [ANY]


def test_threads_exclude_each_other_and_finish():
    locks = Locks(2)
    counts = dict.fromkeys([A, B], 0)

    def work(steps):
        waiting = Waiting()
        holder = Holder(locks, waiting.wake)
        for _ in range(2000):
            for needs in steps:
                while not holder.try_take(needs):
                    holder.ticket = holder.queue()
                    waiting.pause()
                holder.end_wait()
            for lock in counts:
                if holder.held & lock:
                    counts[lock] += 1
            holder.release()

    plans = ([SCRIPT_LOCK, A, B], [SCRIPT_LOCK | B, A], [A], [A | B], [EVERYTHING], [B | C])
    threads = [threading.Thread(target=work, args=(steps,), daemon=True) for steps in plans]
    for thread in threads:
        thread.start()
    wait_for(lambda: not any(thread.is_alive() for thread in threads))
    assert counts == {A: 10_000, B: 10_000}
