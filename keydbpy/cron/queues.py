"""The index of the runs that wait for a taker, and the takers that wait for a run.

The truth is in the jobs' keys. An entry only says where to look, so it may be read without the
job's stripe.
"""

from collections.abc import Callable, Container
from functools import partial
from heapq import nsmallest
from typing import Final, NamedTuple

from keydbpy.cron.lineup import Lineup
from keydbpy.cron.settings import CronSettings
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import RETRYING, RUNNING, WAITING, Dossier, OpenRun, Place
from keydbpy.datatypes.job_plan import ALLOW, NEVER
from keydbpy.datatypes.job_rows import IN_BACKFILL, ON_SCHEDULE
from keydbpy.engine.blocking import Blocking
from keydbpy.engine.client import Client
from keydbpy.engine.pending import Pending
from keydbpy.keyspace.table import Table
from shards.clock import Clock
from shards.native import Lock

# A database and a queue's name.
Address = tuple[int, bytes]


class Taker:
    """One `JOB TAKE`."""

    def __init__(self, client: Client, queue: bytes, most: int, lease: int, timeout: int) -> None:
        self.client: Final = client
        self.address: Final[Address] = (client.db, queue)
        self.most: Final = most
        self.lease: Final = lease
        # How long to block: 0 for ever, or -1 not at all.
        self.timeout: Final = timeout


class Summary(NamedTuple):
    db: int
    name: bytes
    jobs: int
    waiting: int
    running: int
    # Since when the run that is next has waited, if there is one.
    since: int | None
    takers: int


class _Queue:
    def __init__(self) -> None:
        self.waiting: Final = Lineup()
        self.jobs = 0
        self.running = 0


class Queues:
    """A job's entries and its dossier's counts change with the job's stripe held.

    There is an entry for each waiting run, a queue for each name that a job has, and a taker for
    each blocked client. `_mutex` guards those, and only a `Pending` is made while it is held.
    The methods that every task goes through take it without `with`, which is slow when compiled.
    """

    def __init__(self, clock: Clock, settings: CronSettings, blocking: Blocking) -> None:
        # Asks for a queue's takers to be served, by a unit that holds the given stripe.
        self.ask_to_serve: Callable[[Address, int], None] = lambda address, stripe: None
        self.waiting = 0
        self.running = 0
        self._clock: Final = clock
        self._settings: Final = settings
        self._blocking: Final = blocking
        self._mutex: Final = Lock()
        self._queues: Final[dict[int, dict[bytes, _Queue]]] = {}
        self._takers: Final[dict[Address, dict[Taker, Pending]]] = {}
        self._asked: Final[set[Address]] = set()
        self._arrivals = 0

    # Jobs.

    def enter(self, table: Table, name: bytes, job: Job, dossier: Dossier) -> None:
        """A task has become the value of a key."""
        dossier.queue = job.plan.code
        dossier.offered = dossier.untaken = dossier.running = 0
        dossier.attention = NEVER
        with self._mutex:
            queues = self._queues.setdefault(table.db, {})
            if dossier.queue not in queues:
                queues[dossier.queue] = _Queue()
            queue = queues[dossier.queue]
            queue.jobs += 1
            for run in dossier.runs.values():
                run.place = None
                run.is_counted = run.is_untaken = False
                self._count(queue, dossier, run, run.state == RUNNING)
            for run in _offerable(job, dossier):
                self._offer(queue, table, name, dossier, run)
        if dossier.offered:
            self.nudge((table.db, dossier.queue))

    def leave(self, db: int, dossier: Dossier) -> None:
        self._mutex.acquire()
        try:
            queue = self._queues[db][dossier.queue]
            for run in dossier.runs.values():
                self._withdraw(queue, dossier, run)
                self._count(queue, dossier, run, False)
            queue.jobs -= 1
            if not queue.jobs:
                del self._queues[db][dossier.queue]
        finally:
            self._mutex.release()
        dossier.queue, dossier.attention, dossier.is_withheld = b"", NEVER, False

    def follow(self, table: Table, name: bytes, job: Job, dossier: Dossier, run: OpenRun) -> None:
        """After a run was opened, changed or closed."""
        self._mutex.acquire()
        try:
            queue = self._queues[table.db][dossier.queue]
            self._withdraw(queue, dossier, run)
            self._count(queue, dossier, run, run.state == RUNNING)
            if job.plan.overlap != ALLOW:
                offers = [] if dossier.offered else _offerable(job, dossier)
            else:
                offers = [run] if run.state == WAITING and _may_start(job, dossier, run) else []
            for offer in offers:
                self._offer(queue, table, name, dossier, offer)
        finally:
            self._mutex.release()
        if offers:
            self.nudge((table.db, dossier.queue))

    def withhold(self, table: Table, name: bytes, job: Job, is_withheld: bool) -> None:
        """Offer none of a job's runs, or offer them again."""
        dossier = job.own_dossier()
        self.leave(table.db, dossier)
        dossier.is_withheld = is_withheld
        self.enter(table, name, job, dossier)

    def review(self, dossier: Dossier, now: int) -> None:
        """Mark the runs that have waited for too long, and work out `attention` anew."""
        dossier.attention = NEVER
        for run in dossier.runs.values():
            if run.state != WAITING:
                dossier.attention = min(dossier.attention, run.until)
            elif run.place is not None and not run.is_untaken:
                patience = run.place[2] + self._settings.untaken_after
                run.is_untaken = patience <= now
                if run.is_untaken:
                    dossier.untaken += 1
                else:
                    dossier.attention = min(dossier.attention, patience)

    def waiting_since(self, dossier: Dossier) -> int:
        """When the oldest of a job's offers was made, or `NEVER`."""
        places = [run.place for run in dossier.runs.values()]
        return min([place[2] for place in places if place is not None], default=NEVER)

    def backdate(self, db: int, dossier: Dossier, since: int, now: int) -> None:
        """A job's offers go on with the wait of one that they have replaced."""
        with self._mutex:
            lineup = self._queues[db][dossier.queue].waiting
            for run in dossier.runs.values():
                place = run.place
                if place is not None and since < place[2]:
                    lineup.remove(place)
                    run.place = (place[0], place[1], since, place[3], place[4], place[5])
                    lineup.add(run.place)
        self.review(dossier, now)

    def clear(self, db: int) -> None:
        """Its tables are being replaced. Takers stay."""
        with self._mutex:
            for queue in self._queues.pop(db, {}).values():
                self.waiting -= queue.waiting.length
                self.running -= queue.running

    def swap(self, first: int, second: int) -> None:
        with self._mutex:
            queues = self._queues
            queues[first], queues[second] = queues.get(second, {}), queues.get(first, {})
        self.nudge_all()

    def oldest(self, address: Address, count: int) -> list[Place]:
        self._mutex.acquire()
        try:
            queue = self._find(address)
            return [] if queue is None else queue.waiting.first(count)
        finally:
            self._mutex.release()

    # Takers.

    def block(self, taker: Taker) -> Pending:
        # Held throughout, so that whoever ends the wait at once finds the taker.
        with self._mutex:
            dismiss = partial(self.dismiss, taker)
            pending = self._blocking.suspend(taker.client, taker.timeout, list, dismiss)
            self._takers.setdefault(taker.address, {})[taker] = pending
        # A run may have come since it looked.
        self.nudge(taker.address)
        return pending

    def dismiss(self, taker: Taker) -> None:
        with self._mutex:
            takers = self._takers.get(taker.address, {})
            if takers.pop(taker, None) is not None and not takers:
                del self._takers[taker.address]

    def nudge(self, address: Address, stripe: int | None = None) -> None:
        """Have the queue's takers served soon, if it has takers and runs."""
        with self._mutex:
            if address not in self._takers or address in self._asked:
                return
            queue = self._find(address)
            if queue is None or not queue.waiting.length:
                return
            self._asked.add(address)
            first = queue.waiting.first(1)[0]
        self.ask_to_serve(address, first[3] if stripe is None else stripe)

    def nudge_all(self) -> None:
        """For takers that a gate or a long script has kept waiting."""
        with self._mutex:
            addresses = list(self._takers)
            # The unit that was asked for may be waiting for that script.
            self._asked.clear()
        for address in addresses:
            self.nudge(address)

    def takers_to_serve(self, address: Address) -> list[tuple[Taker, Pending]]:
        """First come, first served. From now on a new run asks for service again."""
        with self._mutex:
            self._asked.discard(address)
            return list(self._takers.get(address, {}).items())

    # Views.

    def summaries(self, databases: Container[int], offset: int, count: int) -> list[Summary]:
        """In the order of databases and names. It costs by the number of queues."""
        with self._mutex:
            named = [(number, list(queues)) for number, queues in self._queues.items()]
            addresses = set(self._takers)
        addresses.update((number, name) for number, names in named for name in names)
        wanted = (address for address in addresses if address[0] in databases)
        return [self._summary(address) for address in nsmallest(offset + count, wanted)[offset:]]

    def _summary(self, address: Address) -> Summary:
        with self._mutex:
            queue = self._find(address) or _Queue()
            waiting = queue.waiting.length
            since = queue.waiting.first(1)[0][2] if waiting else None
            takers = len(self._takers.get(address, ()))
            return Summary(*address, queue.jobs, waiting, queue.running, since, takers)

    def _find(self, address: Address) -> _Queue | None:
        queues = self._queues.get(address[0])
        return None if queues is None else queues.get(address[1])

    def _offer(
        self, queue: _Queue, table: Table, name: bytes, dossier: Dossier, run: OpenRun
    ) -> None:
        # A run that was behind another, or paused, has not been waiting for a taker.
        since = self._clock.now_ms()
        self._arrivals += 1
        run.place = (run.due, self._arrivals, since, table.stripe, name, run.serial)
        queue.waiting.add(run.place)
        self.waiting += 1
        dossier.offered += 1
        dossier.attention = min(dossier.attention, since + self._settings.untaken_after)

    def _withdraw(self, queue: _Queue, dossier: Dossier, run: OpenRun) -> None:
        if run.place is not None:
            queue.waiting.remove(run.place)
            self.waiting -= 1
            dossier.offered -= 1
            dossier.untaken -= int(run.is_untaken)
            run.place = None
            run.is_untaken = False

    def _count(self, queue: _Queue, dossier: Dossier, run: OpenRun, is_running: bool) -> None:
        change = int(is_running) - int(run.is_counted)
        run.is_counted = is_running
        self.running += change
        queue.running += change
        dossier.running += change
        if is_running or run.state == RETRYING:
            dossier.attention = min(dossier.attention, run.until)


def _offerable(job: Job, dossier: Dossier) -> list[OpenRun]:
    """Unless runs may overlap, only the oldest is, and only while no other is leased."""
    runs = dossier.runs.values()
    if job.plan.overlap == ALLOW:
        return [run for run in runs if run.state == WAITING and _may_start(job, dossier, run)]
    if not dossier.running:
        for run in runs:
            if _may_start(job, dossier, run):
                return [run] if run.state == WAITING else []
    return []


def _may_start(job: Job, dossier: Dossier, run: OpenRun) -> bool:
    if job.in_transit or dossier.is_withheld:
        return False
    if run.trigger == IN_BACKFILL:
        return dossier.backfill is None or not dossier.backfill.is_held
    return not (job.paused and run.trigger == ON_SCHEDULE)
