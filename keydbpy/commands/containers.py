"""What the commands of several kinds of collection share."""

from collections.abc import Callable
from random import sample
from typing import Any, Final

from keydbpy.config.settings.network import PROTO_MAX_BULK_LEN
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.value import Value
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import INT64_MAX, format_double, integer_between, non_negative
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError

# The most picks that a negative count may ask for. Nothing stored bounds such a reply.
MAX_REPEATED_PICKS: Final = 1_000_000
_WORDS_PER_EFFECT: Final = 1024
_TOO_LONG: Final = "ERR value is out of range, the reply would exceed proto-max-bulk-len"

Step = Callable[[], object] | None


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
    for member, _ in ordered[0].walk():
        for other in ordered[1:]:
            if not other.contains(member):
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
        members = [member for member in members if other.contains(member)]
    return members


def own_members(sources: list[Roster]) -> list[bytes]:
    """Those of the first source that no other has. Each step walks the smaller side."""
    remaining = dict.fromkeys(sources[0].members())
    for other in sources[1:]:
        if other.length() > len(remaining):
            remaining = {member: None for member in remaining if not other.contains(member)}
        else:
            for member, _ in other.walk():
                remaining.pop(member, None)
    return list(remaining)


def smallest_first(sources: list[Roster]) -> list[Roster]:
    return sorted(sources, key=lambda source: source.length())


def put_members(value: Roster, members: list[bytes], held: list[Any], then: Step = None) -> int:
    """Put all of them, or none if memory runs out here or in `then`. Returns how many were new."""
    size = value.length()
    # For each member so far: what it held, or the collection itself if it was missing.
    earlier: list[Any] = []
    try:
        for member in members:
            old = value.held_by(member)
            is_new = value.put(member, held[len(earlier)])
            earlier.append(value if is_new else old)
        if then is not None:
            then()
    except MemoryError:
        for index in reversed(range(len(earlier))):
            if earlier[index] is value:
                value.remove(members[index])
            else:
                value.put(members[index], earlier[index])
        raise
    return value.length() - size


def remove_members(
    call: Call, args: list[bytes], value: Roster | None, event_class: int, event: bytes
) -> int:
    """For a command of the form `name key member [member ...]`."""
    if value is None:
        return 0
    count = int(value.remove(args[2])) if len(args) == 3 else value.remove_all(args[2:])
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


def record_sorted_set(call: Call, key: bytes, scores: dict[bytes, float]) -> None:
    """Journal a stored result itself, where an older replica could not work it out."""
    call.record([b"DEL", key])
    words = [word for member, score in scores.items() for word in (format_double(score), member)]
    for start in range(0, len(words), _WORDS_PER_EFFECT):
        call.record([b"ZADD", key, *words[start : start + _WORDS_PER_EFFECT]])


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
    if count >= 0:
        return random_members(value, count)
    members: list[bytes] = []
    room = call.config[PROTO_MAX_BULK_LEN]
    for _ in range(-count):
        members.append(value.random_member())
        room -= len(members[-1])
        if room < 0:
            raise CommandError(_TOO_LONG)
    return members


def random_members(value: Roster, count: int) -> list[bytes]:
    """Up to `count` distinct ones."""
    if count >= value.length():
        return value.members()
    if count * 3 > value.length():
        return sample(value.members(), count)
    distinct: set[bytes] = set()
    while len(distinct) < count:
        distinct.add(value.random_member())
    return list(distinct)


def with_held(value: Roster, members: list[bytes]) -> list[Any]:
    """Each of some members that are present, and after it its value or score."""
    held = {member: value.held_by(member) for member in set(members)}
    return [item for member in members for item in (member, held[member])]


def check_repeats(call: Call, items: list[bytes]) -> None:
    if sum(map(len, items)) > call.config[PROTO_MAX_BULK_LEN]:
        raise CommandError(_TOO_LONG)
