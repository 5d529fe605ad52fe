"""Commands that walk a collection."""

from keydbpy.commands.scan_options import SYNTAX, ScanOptions, matching, parse_cursor
from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ, Keys
from keydbpy.protocol.numbers import format_double, format_integer
from keydbpy.protocol.replies import Reply


@command(
    "sscan", f"key {SYNTAX}", -3, "readonly @set", Keys(READ),
    about="Return some of a set's members, and the cursor for more.",
)  # fmt: skip
def sscan(call: Call, args: list[bytes]) -> Reply:
    cursor = parse_cursor(args[2])
    following, members = _scan_members(call.typed(args[1], Set), cursor, args)
    return [following, members]


@command(
    "hscan", f"key {SYNTAX}", -3, "readonly @hash", Keys(READ),
    about="Return some of a hash's fields and values, and the cursor for more.",
)  # fmt: skip
def hscan(call: Call, args: list[bytes]) -> Reply:
    cursor = parse_cursor(args[2])
    value = call.typed(args[1], Hash)
    following, fields = _scan_members(value, cursor, args)
    return [following, [] if value is None else value.with_values(fields)]


@command(
    "zscan", f"key {SYNTAX}", -3, "readonly @sortedset", Keys(READ),
    about="Return some of a sorted set's members and scores, and the cursor for more.",
)  # fmt: skip
def zscan(call: Call, args: list[bytes]) -> Reply:
    cursor = parse_cursor(args[2])
    value = call.typed(args[1], SortedSet)
    following, members = _scan_members(value, cursor, args)
    flat = [] if value is None else value.with_scores(members)
    return [following, [format_double(item) if isinstance(item, float) else item for item in flat]]


def _scan_members(
    value: Roster | None, cursor: int, args: list[bytes]
) -> tuple[bytes, list[bytes]]:
    if value is None:
        return b"0", []
    options = ScanOptions(args, 3, False)
    following, members = value.scan(cursor, options.count)
    return format_integer(following), matching(members, options.matches)
