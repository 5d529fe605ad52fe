"""Changes to whole databases. The unit must hold every lock."""

from keydbpy.engine.call import Call
from keydbpy.keyspace.table import Table


def flush(call: Call, databases: list[int]) -> int:
    """Empty the databases. Returns how many keys went."""
    keyspace = call.keyspace
    empties = [
        Table(table.stripe, db)
        for db in databases
        for table in keyspace.tables_of(db)
        if table.size
    ]
    for listener in call.hooks.emptying.listeners:
        listener(call, databases, False)
    count = install(call, empties, databases)
    for listener in call.hooks.emptying.listeners:
        listener(call, databases, True)
    return count


def install(call: Call, tables: list[Table], databases: list[int]) -> int:
    """Put tables, all of `databases`, in place of the live ones. Returns how many keys went."""
    leases = [call.keyspace.replace(table) for table in tables]
    replaced = [lease.table for lease in leases]
    for table in tables + replaced:
        _signal_keys(call, table, table.db)
    for listener in call.hooks.flushed.listeners:
        listener(call, databases)
    count = sum([table.size for table in replaced])
    for lease in leases:
        lease.end()
    return count


def swap(call: Call, first: int, second: int) -> None:
    if first == second:
        return
    keyspace = call.keyspace
    keyspace.swap(first, second)
    for listener in call.hooks.swapped.listeners:
        listener(first, second)
    for table in keyspace.tables_of(first) + keyspace.tables_of(second):
        _signal_keys(call, table, first)
        _signal_keys(call, table, second)


def _signal_keys(call: Call, table: Table, db: int) -> None:
    """Tell those who watch or await a key of `db` that `table` holds."""
    for key in call.watches.keys_in(db):
        if table.has(key) and not table.is_past(key, call.now()):
            call.watches.touch(db, key)
    for key in call.blocking.awaited_keys() if table.size else ():
        if table.has(key):
            call.unit.note_ready(db, key)
