"""What the commands of several kinds of collection share."""

from typing import Final

from keydbpy.config.settings.network import PROTO_MAX_BULK_LEN
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.value import Value
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import INT64_MAX, integer_between, non_negative
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError

# The most picks that a negative count may ask for. Nothing stored bounds such a reply.
MAX_REPEATED_PICKS: Final = 1_000_000


def span(first: int, last: int, size: int) -> tuple[int, int]:
    """Inclusive indexes, from the end when negative, as `0 <= start <= stop <= size`."""
    start = max(first + size, 0) if first < 0 else first
    stop = min((last + size if last < 0 else last) + 1, size)
    return (start, stop) if start < stop else (0, 0)


def signed_count(text: bytes) -> int:
    """One whose sign can be turned."""
    return integer_between(text, -INT64_MAX, INT64_MAX)


def cardinality_limit(text: bytes) -> int:
    return non_negative(text, "ERR LIMIT can't be negative")


def count_common(sources: list[Roster], limit: int) -> int:
    """How many members are in every source, up to `limit` unless that is 0."""
    ordered = smallest_first(sources)
    count = 0
    for member in ordered[0].names:
        for other in ordered:
            if member not in other.places:
                break
        else:
            count += 1
            if count == limit:
                break
    return count


def common_members(sources: list[Roster]) -> list[bytes]:
    ordered = smallest_first(sources)
    members = ordered[0].members()
    for other in ordered[1:]:
        members = [member for member in members if member in other.places]
    return members


def own_members(sources: list[Roster]) -> list[bytes]:
    """Those of the first source that no other has. Each step walks the smaller side."""
    remaining = dict.fromkeys(sources[0].members())
    for other in sources[1:]:
        if other.length() > len(remaining):
            remaining = {member: None for member in remaining if member not in other.places}
        else:
            for member in other.names:
                remaining.pop(member, None)
    return list(remaining)


def smallest_first(sources: list[Roster]) -> list[Roster]:
    return sorted(sources, key=lambda source: source.length())


def remove_members(
    call: Call, args: list[bytes], value: Roster | None, event_class: int, event: bytes
) -> int:
    """For a command of the form `name key member [member ...]`."""
    if value is None:
        return 0
    count = 0
    for position in range(2, len(args)):
        if value.remove(args[position]):
            count += 1
    if count:
        call.shrunk(args[1], value, event_class, event)
        call.count_change(count - 1)
    return count


def store_result(call: Call, key: bytes, result: Value, event_class: int, event: bytes) -> int:
    """Put a new collection in place of any value, or delete the key if it is empty."""
    if result.length():
        call.put(key, result)
        call.changed(key, event_class, event)
    elif call.remove(key):
        call.changed(key, events.GENERIC, b"del")
    return result.length()


def pick_options(args: list[bytes], keyword: bytes) -> tuple[int, bool]:
    """From `name key count [keyword]`: the count, and whether the keyword is there."""
    count = signed_count(args[2])
    if len(args) > 4 or (len(args) == 4 and args[3].upper() != keyword):
        raise CommandError(SYNTAX_ERROR)
    if len(args) == 4 and abs(count) > INT64_MAX // 2:
        raise CommandError("ERR value is out of range")
    return count, len(args) == 4


def pick(call: Call, value: Roster, count: int) -> list[bytes]:
    """Random members: distinct ones, or with repeats when `count` is negative."""
    if count < -MAX_REPEATED_PICKS:
        raise CommandError(
            f"ERR value is out of range, a negative count must be at least -{MAX_REPEATED_PICKS}"
        )
    members = value.random_members(count)
    if count < 0:
        check_repeats(call, members)
    return members


def check_repeats(call: Call, items: list[bytes]) -> None:
    if sum(map(len, items)) > call.config[PROTO_MAX_BULK_LEN]:
        raise CommandError("ERR value is out of range, the reply would exceed proto-max-bulk-len")
