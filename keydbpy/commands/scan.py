"""Commands that walk a database or a collection."""

import re
from collections.abc import Callable
from random import randrange
from typing import Final

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.datatypes.value import NO_DEADLINE, type_name
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ, Keys
from keydbpy.keyspace.buckets import BUCKETS
from keydbpy.keyspace.table import Table
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.numbers import format_double, format_integer, integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Reply
from shards.routing import STRIPES

_SYNTAX: Final = "cursor [MATCH pattern] [COUNT count]"
_CURSOR: Final = re.compile(rb"(?:([+-]?)0*(\d{1,20}))?")
_CURSORS: Final = 2**64


class _Options:
    def __init__(self, args: list[bytes], first: int, with_type: bool) -> None:
        self.count = 10
        self.type: bytes | None = None
        pattern = b"*"
        for position in range(first, len(args), 2):
            word = args[position].upper() if position + 1 < len(args) else b""
            if word == b"COUNT":
                self.count = integer(args[position + 1])
            elif word == b"MATCH":
                pattern = args[position + 1]
            elif word == b"TYPE" and with_type:
                self.type = args[position + 1].lower()
            else:
                raise CommandError(SYNTAX_ERROR)
            if self.count < 1:
                raise CommandError(SYNTAX_ERROR)
        self.matches: Final = _matcher(pattern)


@command(
    "scan", f"{_SYNTAX} [TYPE type]", -2, "readonly exclusive @keyspace",
    about="Return some of the database's keys, and the cursor for more.",
)  # fmt: skip
def scan(call: Call, args: list[bytes]) -> Reply:
    """The cursor numbers the buckets of all stripes in turn. A bucket is returned whole."""
    cursor = _cursor(args[1])
    options = _Options(args, 2, True)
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
    matches = _matcher(args[1])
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


@command(
    "sscan", f"key {_SYNTAX}", -3, "readonly @set", Keys(READ),
    about="Return some of a set's members, and the cursor for more.",
)  # fmt: skip
def sscan(call: Call, args: list[bytes]) -> Reply:
    cursor = _cursor(args[2])
    following, members = _scan_members(call.typed(args[1], Set), cursor, args)
    return [following, members]


@command(
    "hscan", f"key {_SYNTAX}", -3, "readonly @hash", Keys(READ),
    about="Return some of a hash's fields and values, and the cursor for more.",
)  # fmt: skip
def hscan(call: Call, args: list[bytes]) -> Reply:
    cursor = _cursor(args[2])
    value = call.typed(args[1], Hash)
    following, fields = _scan_members(value, cursor, args)
    return [following, [] if value is None else value.with_values(fields)]


@command(
    "zscan", f"key {_SYNTAX}", -3, "readonly @sortedset", Keys(READ),
    about="Return some of a sorted set's members and scores, and the cursor for more.",
)  # fmt: skip
def zscan(call: Call, args: list[bytes]) -> Reply:
    cursor = _cursor(args[2])
    value = call.typed(args[1], SortedSet)
    following, members = _scan_members(value, cursor, args)
    flat = [] if value is None else value.with_scores(members)
    return [following, [format_double(item) if isinstance(item, float) else item for item in flat]]


def _cursor(text: bytes) -> int:
    """Unsigned and of 64 bits. Clients that hold it as signed send large ones as negative."""
    match = _CURSOR.fullmatch(text)
    if match is None or int(match[2] or b"0") >= _CURSORS:
        raise CommandError("ERR invalid cursor")
    return int(match[1] + match[2]) % _CURSORS if text else 0


def _matcher(pattern: bytes) -> Callable[[bytes], object] | None:
    return None if pattern == b"*" else matcher(pattern)


def _matching(names: list[bytes], matches: Callable[[bytes], object] | None) -> list[bytes]:
    return names if matches is None else list(filter(matches, names))


def _scan_members(
    value: Roster | None, cursor: int, args: list[bytes]
) -> tuple[bytes, list[bytes]]:
    if value is None:
        return b"0", []
    options = _Options(args, 3, False)
    following, members = value.scan(cursor, options.count)
    return format_integer(following), _matching(members, options.matches)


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
    found = _matching(table.keys_in(bucket), matches)
    for deadlines in (table.deadlines, table.member_deadlines):
        if deadlines.count and deadlines.soonest_in[bucket] <= call.now():
            found = [
                key
                for key in found
                if not NO_DEADLINE < deadlines.get(bucket, key) <= call.now()
                or call.find(key) is not None
            ]
    return found
