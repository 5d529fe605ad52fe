"""Commands that walk a database."""

from random import choices, randrange, shuffle
from typing import Final

from keydbpy.commands.scan_options import SYNTAX, ScanOptions, key_matcher, matching, parse_cursor
from keydbpy.datatypes.value import NO_DEADLINE, type_name
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.keyspace.entries import POSITIONS
from keydbpy.keyspace.table import Table
from keydbpy.protocol.numbers import format_integer
from keydbpy.protocol.replies import Reply
from shards.routing import STRIPES

# RANDOMKEY draws from so many neighbours, which evens out the gaps between their positions.
_NEIGHBOURS: Final = 32


@command(
    "scan", f"{SYNTAX} [TYPE type]", -2, "readonly exclusive @keyspace",
    about="Return some of the database's keys, and the cursor for more.",
)  # fmt: skip
def scan(call: Call, args: list[bytes]) -> Reply:
    """The cursor is a stripe, and a position in it."""
    cursor = parse_cursor(args[1])
    options = ScanOptions(args, 2, b"TYPE")
    end = STRIPES * POSITIONS
    found: list[bytes] = []
    left = options.count
    while cursor < end:
        stripe, start = divmod(cursor, POSITIONS)
        table = call.table_in(stripe)
        if left <= 0 and table.size:
            break
        stop = table.stop_after(start, max(left, 1))
        seen = table.keys_in(start, stop)
        left -= len(seen)
        found += _alive(call, table, matching(seen, options.matches))
        cursor += stop - start
    if options.type is not None:
        found = [key for key in found if type_name(call.find(key)).lower() == options.type]
    return [format_integer(cursor if cursor < end else 0), found]


@command(
    "keys", "pattern", 2, "readonly exclusive @keyspace @dangerous",
    about="Return every key that matches a pattern.",
)  # fmt: skip
def keys(call: Call, args: list[bytes]) -> Reply:
    matches = key_matcher(args[1])
    found: list[bytes] = []
    for table in _tables(call):
        found += _alive(call, table, matching(table.keys_in(), matches))
    return found


@command("randomkey", "", 1, "readonly exclusive @keyspace", about="Return any one key.")
def randomkey(call: Call, args: list[bytes]) -> Reply:
    tables = _tables(call)
    # The keys that are drawn may have expired, and so may all the others.
    while tables:
        (table,) = choices(tables, [table.size for table in tables])
        start = randrange(POSITIONS) if table.size > _NEIGHBOURS else 0
        key = _any_alive(call, table, start, POSITIONS)
        key = _any_alive(call, table, 0, start) if key is None else key
        if key is not None:
            return key
        tables.remove(table)
    return None


def _tables(call: Call) -> list[Table]:
    """Those of the database that hold keys."""
    return [table for table in call.keyspace.tables_of(call.db) if table.size]


def _any_alive(call: Call, table: Table, start: int, end: int) -> bytes | None:
    """One of the first few keys from a position on."""
    while start < end:
        stop = table.stop_after(start, _NEIGHBOURS)
        neighbours = table.keys_in(start, stop)
        shuffle(neighbours)
        for key in neighbours:
            if call.find(key) is not None:
                return key
        start = stop
    return None


def _alive(call: Call, table: Table, found: list[bytes]) -> list[bytes]:
    now = call.now()
    if table.soonest > now:
        return found
    return [key for key in found if not _is_due(table, key, now) or call.find(key) is not None]


def _is_due(table: Table, key: bytes, now: int) -> bool:
    return table.is_past(key, now) or NO_DEADLINE < table.member_deadline(key) <= now
