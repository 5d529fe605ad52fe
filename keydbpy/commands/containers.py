"""What the commands of several kinds of collection share."""

from collections.abc import Callable
from typing import Any, Final

from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.value import Value
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import INT64_MAX, format_double, integer_between

_WORDS_PER_EFFECT: Final = 1024

Step = Callable[[], object] | None


def span(first: int, last: int, size: int) -> tuple[int, int]:
    """Inclusive indexes, from the end when negative, as `0 <= start <= stop <= size`."""
    start = max(first + size, 0) if first < 0 else first
    stop = min((last + size if last < 0 else last) + 1, size)
    return (start, stop) if start < stop else (0, 0)


def signed_count(text: bytes) -> int:
    """One whose sign can be turned."""
    return integer_between(text, -INT64_MAX, INT64_MAX)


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
