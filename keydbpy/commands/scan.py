"""Commands that walk a database."""

from collections.abc import Callable
from random import randrange

from keydbpy.commands.scan_options import SYNTAX, ScanOptions, key_matcher, matching, parse_cursor
from keydbpy.datatypes.value import NO_DEADLINE, type_name
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.keyspace.buckets import BUCKETS
from keydbpy.keyspace.table import Table
from keydbpy.protocol.numbers import format_integer
from keydbpy.protocol.replies import Reply
from shards.routing import STRIPES


@command(
    "scan", f"{SYNTAX} [TYPE type]", -2, "readonly exclusive @keyspace",
    about="Return some of the database's keys, and the cursor for more.",
)  # fmt: skip
def scan(call: Call, args: list[bytes]) -> Reply:
    """The cursor numbers the buckets of all stripes in turn. A bucket is returned whole."""
    cursor = parse_cursor(args[1])
    options = ScanOptions(args, 2, True)
    end = STRIPES * BUCKETS
    found: list[bytes] = []
    seen = 0
    while cursor < end and seen < options.count:
        table = call.table_in(cursor // BUCKETS)
        bucket = cursor % BUCKETS
        cursor += 1 if table.size else BUCKETS - bucket
        if table.bucket_size(bucket):
            seen += table.bucket_size(bucket)
            found.extend(_live_keys(call, table, bucket, options.matches))
    if options.type is not None:
        found = [key for key in found if type_name(call.find(key)) == options.type]
    return [format_integer(cursor if cursor < end else 0), found]


@command(
    "keys", "pattern", 2, "readonly exclusive @keyspace @dangerous",
    about="Return every key that matches a pattern.",
)  # fmt: skip
def keys(call: Call, args: list[bytes]) -> Reply:
    matches = key_matcher(args[1])
    found: list[bytes] = []
    for table in _tables(call):
        for bucket in range(BUCKETS):
            if table.bucket_size(bucket):
                found.extend(_live_keys(call, table, bucket, matches))
    return found


@command("randomkey", "", 1, "readonly exclusive @keyspace", about="Return any one key.")
def randomkey(call: Call, args: list[bytes]) -> Reply:
    tables = _tables(call)
    if not tables:
        return None
    first, offset = _place_of(tables, randrange(sum([table.size for table in tables])))
    end = len(tables) * BUCKETS
    # The key that was drawn may have expired, and so may all the others.
    for step in range(end):
        place = (first + step) % end
        candidates = tables[place // BUCKETS].keys_in(place % BUCKETS)
        for index in range(len(candidates)):
            key = candidates[(offset + index) % len(candidates)]
            if call.find(key) is not None:
                return key
    return None


def _tables(call: Call) -> list[Table]:
    """Those of the database that hold keys, locked."""
    return [table for table in call.keyspace.tables_of(call.db) if table.size]


def _place_of(tables: list[Table], number: int) -> tuple[int, int]:
    """For the key with this number among all of `tables`: its bucket among theirs, and offset."""
    index = 0
    while number >= tables[index].size:
        number -= tables[index].size
        index += 1
    table = tables[index]
    bucket = 0
    while number >= table.bucket_size(bucket):
        number -= table.bucket_size(bucket)
        bucket += 1
    return index * BUCKETS + bucket, number


def _live_keys(
    call: Call, table: Table, bucket: int, matches: Callable[[bytes], object] | None
) -> list[bytes]:
    found = matching(table.keys_in(bucket), matches)
    for deadlines in (table.deadlines, table.member_deadlines):
        if deadlines.count and deadlines.soonest_in[bucket] <= call.now():
            found = [
                key
                for key in found
                if not NO_DEADLINE < deadlines.get(bucket, key) <= call.now()
                or call.find(key) is not None
            ]
    return found
