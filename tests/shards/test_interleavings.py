"""Walks every order in which a few workers' atomic steps on the locks can fall."""

from pathlib import Path
from typing import NamedTuple

import pytest

from shards.locks import SCRIPT_LOCK

SOURCE = (Path(__file__).parents[2] / "shards" / "locks.py").read_text()
A, B = 1, 2
USED = (0, 1, SCRIPT_LOCK.bit_length() - 1)


class Plan(NamedTuple):
    # The masks that a unit takes, one after the other.
    steps: tuple
    gives_up: bool = False
    turns_slow: bool = False
    overdue: bool = False


class Worker(NamedTuple):
    # One of the cases of `Walk._do`.
    doing: tuple = ("take", 0)
    # What the locks have answered so far within that.
    answers: tuple = ()
    held: int = 0
    refusal: tuple = (0, 0)
    ticket: tuple | None = None
    owes_wake: bool = False
    woken: bool = False


class Interrupted(Exception):
    pass


class OneStep:
    """Stands for the locks. It repeats the answers so far, and lets one new call through."""

    def __init__(self, locks, answers):
        self.existing, self.answers = locks.existing, list(answers)
        self._locks, self._asked, self._allowed = locks, 0, len(answers) + 1

    def __getattr__(self, name):
        def call(*args):
            self._asked += 1
            if self._asked > self._allowed:
                raise Interrupted
            if self._asked == self._allowed:
                self.answers.append(getattr(self._locks, name)(*args))
            return self.answers[self._asked - 1]

        return call


class Walk:
    def __init__(self, plans, source=SOURCE):
        self.code = {}
        exec(source, self.code)
        self.plans = plans
        self.locks = self.code["Locks"](1)
        self.woken = set()
        self.wakes = [lambda lock, n=n: self.woken.add(n) for n in range(len(plans))]

    def run(self):
        """Returns the number of states. No path may get stuck or go round in a circle."""
        start = ((0,) * len(USED), (), ((),) * len(USED), 0, 0), (Worker(),) * len(self.plans)
        finished, on_path, stack = set(), {start}, [(start, self._following(start))]
        while stack:
            state, following = stack[-1]
            if not following:
                finished.add(state)
                on_path.remove(stack.pop()[0])
            elif (after := following.pop()) not in finished:
                assert after not in on_path, "the workers can go round for ever"
                on_path.add(after)
                stack.append((after, self._following(after)))
        return len(finished)

    def _following(self, state):
        shared, workers = state
        working = [one.held for one in workers if not one.answers]
        assert sum(working).bit_count() == sum(map(int.bit_count, working)), "a lock is held twice"
        able = [
            number
            for number, one in enumerate(workers)
            if one.doing[0] != "done" and (one.doing[0] != "sleep" or one.woken)
        ]
        if not able:
            assert all(one.doing[0] == "done" for one in workers), "a worker is never woken"
            assert not any(word & ~self.code["_WATCHED"] for word in shared[0]), "a lock has leaked"
        return [self._step(state, number) for number in able]

    def _step(self, state, number):
        tickets = self._restore(state)
        workers = list(state[1])
        me = workers[number]
        locks = OneStep(self.locks, me.answers)
        holder = self.code["Holder"](locks, self.wakes[number], takes_turns=True)
        holder.held, holder.ticket = me.held, tickets[number]
        holder.refused_at, holder.needed = me.refusal
        holder._owes_wake = me.owes_wake
        try:
            doing = self._do(number, me.doing, holder)
        except Interrupted:
            workers[number] = me._replace(answers=tuple(locks.answers))
        else:
            tickets[number] = holder.ticket
            refusal = (holder.refused_at, holder.needed) if doing[0] == "queue" else (0, 0)
            workers[number] = Worker(doing, (), holder.held, refusal, owes_wake=holder._owes_wake)
        return self._saved(workers, tickets)

    def _do(self, number, doing, holder):
        plan = self.plans[number]
        match doing:
            case "take", step:
                return ("begin" if holder.try_take(plan.steps[step]) else "queue", step)
            case "queue", step:
                holder.ticket = holder.queue()
                return ("end turn", "sleep", step)
            case "end turn", *following:
                holder.end_turn()
                return tuple(following)
            case "sleep", step:
                self.woken.discard(number)
                return ("give up",) if plan.gives_up and holder.ticket.claims else ("take", step)
            case "begin", step:
                holder.end_wait()
                if step + 1 < len(plan.steps):
                    return ("take", step + 1)
                return ("slow",) if plan.turns_slow else ("release",)
            case ("give up",):
                holder.end_wait()
            case ("slow",):
                holder.locks.set_slow(0, holder.held, plan.overdue)
                return ("end",)
            case ("end",):
                holder.locks.set_slow(holder.held, 0, False)
            case ("release",):
                holder.release()
                return ("end turn", "done")
        return ("release",)

    def _restore(self, state):
        (words, claimants, watchers, slow, overdue), workers = state
        locks, tickets = self.locks, []
        for one in workers:
            tickets.append(ticket := one.ticket and self.code["Ticket"]())
            if ticket:
                ticket.claims, ticket.earned, ticket.awaited, ticket.told = one.ticket
        for lock, word, numbers in zip(USED, words, watchers, strict=True):
            locks._latches.unmark(lock, 7)
            locks._latches.mark(lock, word)
            locks._watchers[lock] = [self.wakes[number] for number in numbers]
        locks._claimants[:] = [tickets[number] for number in claimants]
        locks.slow, locks.overdue = slow, overdue
        self.woken = {number for number, one in enumerate(workers) if one.woken}
        return tickets

    def _saved(self, workers, tickets):
        locks = self.locks
        assert all(ticket in tickets for ticket in locks._claimants), "a claim has leaked"
        shared = (
            tuple(locks._latches.mark(lock, 0) for lock in USED),
            tuple(map(tickets.index, locks._claimants)),
            tuple(tuple(sorted(map(self.wakes.index, locks._watchers[lock]))) for lock in USED),
            locks.slow,
            locks.overdue,
        )
        return shared, tuple(
            one._replace(
                ticket=t and (t.claims, t.earned, t.awaited, t.told), woken=n in self.woken
            )
            for n, (one, t) in enumerate(zip(workers, tickets, strict=True))
        )


WIDE, SCRIPT = Plan((A | B,)), Plan((SCRIPT_LOCK, A, B))
CASTS = {
    "two scripts": [SCRIPT, Plan((SCRIPT_LOCK | B, A))],
    "a script and everything": [SCRIPT, Plan((SCRIPT_LOCK | A | B,))],
    "three on one lock": [Plan((A,))] * 3,
    "wide between two narrow": [WIDE, Plan((A,)), Plan((B,))],
    "one gives up": [Plan((A,), gives_up=True), Plan((A,)), WIDE],
    "a script among others": [Plan((SCRIPT_LOCK, A)), WIDE, Plan((A,))],
    "a long one": [Plan((A,), turns_slow=True), WIDE, Plan((B,))],
    "an overdue one": [Plan((A,), turns_slow=True, overdue=True), WIDE, Plan((B,))],
}


@pytest.mark.parametrize("cast", CASTS)
def test_in_every_order_locks_exclude_and_all_work_ends(cast):
    assert Walk(CASTS[cast]).run() > 50


@pytest.mark.parametrize(
    ("right", "wrong", "found"),
    [
        ("freed |= bit(lock)", "pass", "never woken"),
        ("self.locks.withdraw(ticket, self.held)", "pass", "leaked"),
        ("self._latches.mark(lock, _HELD) & _HELD", "False", "held twice"),
    ],
)
def test_the_walk_finds_a_fault_that_is_put_in(right, wrong, found):
    assert SOURCE.count(right) == 1
    with pytest.raises(AssertionError, match=found):
        Walk(CASTS["one gives up"], SOURCE.replace(right, wrong)).run()
