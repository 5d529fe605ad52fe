"""Commands that walk a collection."""

from keydbpy.commands.scan_options import SYNTAX, ScanOptions, matching, parse_cursor
from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set, in_listing_order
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
    return _scan(call.typed(args[1], Set), cursor, args, b"")


@command(
    "hscan", f"key {SYNTAX} [NOVALUES]", -3, "readonly @hash", Keys(READ),
    about="Return some of a hash's fields and values, and the cursor for more.",
)  # fmt: skip
def hscan(call: Call, args: list[bytes]) -> Reply:
    cursor = parse_cursor(args[2])
    return _scan(call.typed(args[1], Hash), cursor, args, b"NOVALUES")


@command(
    "zscan", f"key {SYNTAX} [NOSCORES]", -3, "readonly @sortedset", Keys(READ),
    about="Return some of a sorted set's members and scores, and the cursor for more.",
)  # fmt: skip
def zscan(call: Call, args: list[bytes]) -> Reply:
    cursor = parse_cursor(args[2])
    return _scan(call.typed(args[1], SortedSet), cursor, args, b"NOSCORES")


def _scan(value: Roster | None, cursor: int, args: list[bytes], names_only: bytes) -> Reply:
    """The next cursor, and the members that match, each followed by whatever it holds."""
    if value is None:
        return [b"0", []]
    options = ScanOptions(args, 3, names_only)
    following, flat = value.scan(cursor, options.count)
    if isinstance(value, Set):
        flat = matching(in_listing_order(flat) if value.is_small() else flat, options.matches)
    elif options.names_only:
        flat = matching(flat[::2], options.matches)
    else:
        if options.matches is not None:
            pairs = zip(flat[::2], flat[1::2], strict=True)
            flat = [item for pair in pairs if options.matches(pair[0]) for item in pair]
        if isinstance(value, SortedSet):
            flat[1::2] = map(format_double, flat[1::2])
    return [format_integer(following), flat]
