"""All the tables of a server."""

from collections.abc import Callable
from typing import Final

from keydbpy.keyspace.entries import FAR_FUTURE, Account
from keydbpy.keyspace.table import JobListener, Lease, Table
from shards.routing import STRIPES


class Stripe:
    def __init__(self, index: int, databases: int) -> None:
        self.index: Final = index
        self.tables: Final = [Table(index, db) for db in range(databases)]
        self.account: Final = Account()
        for table in self.tables:
            table.charge_to(self.account)

    def soonest(self) -> int:
        """No later than any deadline in the stripe. Without the lock it may be stale."""
        soonest = FAR_FUTURE
        for table in self.tables:
            soonest = min(soonest, table.soonest)
        return soonest


def memory_of(stripes: tuple[Stripe, ...]) -> int:
    """The bytes that their keys take, as far as they are measured. It needs no lock."""
    total = 0
    for stripe in stripes:
        total += stripe.account.memory
    return total


class Keyspace:
    """Sizes may be read without locks, for statistics. Anything else needs the stripe's lock."""

    def __init__(self, databases: int) -> None:
        self.databases: Final = databases
        self.stripes: Final = tuple([Stripe(index, databases) for index in range(STRIPES)])
        # Told of a table that is about to become live, and that no other thread is using.
        self.before_install: Callable[[Table], None] | None = None
        self._leases: Final = {t: Lease(t) for stripe in self.stripes for t in stripe.tables}
        self._on_job: JobListener | None = None
        self._on_replace: Callable[[Table, Table], None] | None = None

    def listen_for_jobs(
        self, on_job: JobListener, on_replace: Callable[[Table, Table], None]
    ) -> None:
        """The scheduler's one subscription: a job key changed, or a table replaced another."""
        self._on_job = on_job
        self._on_replace = on_replace
        for stripe in self.stripes:
            for table in stripe.tables:
                table.on_job = on_job

    def tables_of(self, db: int) -> list[Table]:
        return [stripe.tables[db] for stripe in self.stripes]

    def size(self, db: int) -> int:
        return sum([table.size for table in self.tables_of(db)])

    def is_live(self, table: Table) -> bool:
        return self.stripes[table.stripe].tables[table.db] is table

    def lease(self, table: Table) -> Lease:
        """For whoever means to read a live table even after it is replaced."""
        return self._leases[table].another()

    def replace(self, table: Table) -> Lease:
        """Put a table in the place that its stripe and number name. Returns the old one's lease."""
        if self.before_install is not None:
            self.before_install(table)
        self._leases[table] = Lease(table)
        tables = self.stripes[table.stripe].tables
        old = tables[table.db]
        old.on_job = None
        old.charge_to(None)
        table.charge_to(self.stripes[table.stripe].account)
        table.on_job = self._on_job
        tables[table.db] = table
        if self._on_replace is not None:
            self._on_replace(old, table)
        return self._leases.pop(old)

    def swap(self, first: int, second: int) -> None:
        for stripe in self.stripes:
            tables = stripe.tables
            tables[first], tables[second] = tables[second], tables[first]
            tables[first].db = first
            tables[second].db = second
