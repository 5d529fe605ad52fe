"""All the tables of a server."""

from collections.abc import Callable
from typing import Final

from keydbpy.keyspace.table import JobListener, Table


class Shard:
    def __init__(self, index: int, databases: int) -> None:
        self.index: Final = index
        self.tables: Final = [Table(index, db) for db in range(databases)]


class Keyspace:
    """Sizes may be read without locks, for statistics. Anything else needs the shard's lock."""

    def __init__(self, shard_count: int, databases: int) -> None:
        self.shard_count: Final = shard_count
        self.databases: Final = databases
        self.shards: Final = tuple([Shard(index, databases) for index in range(shard_count)])
        self._on_job: JobListener | None = None
        self._on_replace: Callable[[Table, Table], None] | None = None

    def listen_for_jobs(
        self, on_job: JobListener, on_replace: Callable[[Table, Table], None]
    ) -> None:
        """The scheduler's one subscription: a job key changed, or a table replaced another."""
        self._on_job = on_job
        self._on_replace = on_replace
        for shard in self.shards:
            for table in shard.tables:
                table.on_job = on_job

    def tables_of(self, db: int) -> list[Table]:
        return [shard.tables[db] for shard in self.shards]

    def size(self, db: int) -> int:
        return sum([table.size for table in self.tables_of(db)])

    def is_live(self, table: Table) -> bool:
        return self.shards[table.shard].tables[table.db] is table

    def replace(self, table: Table) -> Table:
        """Put a table in the place that its shard and number name. Returns the old one."""
        tables = self.shards[table.shard].tables
        old = tables[table.db]
        old.on_job = None
        table.on_job = self._on_job
        tables[table.db] = table
        if self._on_replace is not None:
            self._on_replace(old, table)
        return old

    def swap(self, first: int, second: int) -> None:
        for shard in self.shards:
            tables = shard.tables
            tables[first], tables[second] = tables[second], tables[first]
            tables[first].db = first
            tables[second].db = second
