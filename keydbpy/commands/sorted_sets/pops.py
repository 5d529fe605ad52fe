"""Taking the lowest or highest members, at once or when one comes."""

from typing import Final

from keydbpy.commands.popping import MultiPop, timeout_ms
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.events import ZSET
from keydbpy.engine.keyspec import READ_DELETE, CountedKeys, Keys
from keydbpy.protocol.numbers import format_integer, non_negative
from keydbpy.protocol.replies import NULL_ARRAY, SYNTAX_ERROR, CommandError, Pairs, Reply

_POP: Final = "write fast @sortedset"
_WAIT: Final = "write blocking fast @sortedset"
_MULTI_POP: Final = "numkeys key [key ...] MIN|MAX [COUNT count]"


@command("zpopmin", "key [count]", -2, _POP, Keys(READ_DELETE), about="Take the lowest members.")
def zpopmin(call: Call, args: list[bytes]) -> Reply:
    return _pop(call, args[1], False, 1) if len(args) == 2 else _pop_counted(call, args, False)


@command("zpopmax", "key [count]", -2, _POP, Keys(READ_DELETE), about="Take the highest members.")
def zpopmax(call: Call, args: list[bytes]) -> Reply:
    return _pop(call, args[1], True, 1) if len(args) == 2 else _pop_counted(call, args, True)


@command(
    "bzpopmin", "key [key ...] timeout", -3, _WAIT, Keys(READ_DELETE, 1, -2),
    about="Take the lowest member of the first sorted set that exists, or wait for one.",
)  # fmt: skip
def bzpopmin(call: Call, args: list[bytes]) -> Reply:
    return _pop_or_wait(call, args, False)


@command(
    "bzpopmax", "key [key ...] timeout", -3, _WAIT, Keys(READ_DELETE, 1, -2),
    about="Take the highest member of the first sorted set that exists, or wait for one.",
)  # fmt: skip
def bzpopmax(call: Call, args: list[bytes]) -> Reply:
    return _pop_or_wait(call, args, True)


@command(
    "zmpop", _MULTI_POP, -4, "write @sortedset", CountedKeys(READ_DELETE, 1),
    about="Take members from the first sorted set that exists.",
)  # fmt: skip
def zmpop(call: Call, args: list[bytes]) -> Reply:
    return _pop_first(call, MultiPop(args[1:], b"MAX", b"MIN")) or NULL_ARRAY


@command(
    "bzmpop", f"timeout {_MULTI_POP}", -5, "write blocking @sortedset", CountedKeys(READ_DELETE, 2),
    about="Take members from the first sorted set that exists, or wait for one.",
)  # fmt: skip
def bzmpop(call: Call, args: list[bytes]) -> Reply:
    request = MultiPop(args[2:], b"MAX", b"MIN")
    timeout = timeout_ms(call, args[1])
    popped = _pop_first(call, request)
    return popped or call.block_on(request.keys, SortedSet, timeout, NULL_ARRAY, args)


def _pop(call: Call, key: bytes, highest: bool, count: int) -> list[object]:
    """Member, score, member, score."""
    value: SortedSet | None = call.typed(key, SortedSet)
    if value is None or count == 0:
        return []
    count = min(count, value.length())
    flat: list[Reply] = value.pop(count, highest)
    call.shrunk(key, value, ZSET, b"zpopmax" if highest else b"zpopmin")
    if count > 1:
        call.count_change(count - 1)
    return flat


def _pop_counted(call: Call, args: list[bytes], highest: bool) -> Reply:
    if len(args) > 3:
        raise CommandError(SYNTAX_ERROR)
    return Pairs(_pop(call, args[1], highest, non_negative(args[2])))


def _pop_or_wait(call: Call, args: list[bytes], highest: bool) -> Reply:
    timeout = timeout_ms(call, args[-1])
    keys = args[1:-1]
    for key in keys:
        flat = _pop(call, key, highest, 1)
        if flat:
            call.record([b"ZPOPMAX" if highest else b"ZPOPMIN", key])
            return [key, flat[0], flat[1]]
    return call.block_on(keys, SortedSet, timeout, NULL_ARRAY, args)


def _pop_first(call: Call, request: MultiPop) -> list[Reply] | None:
    highest = request.from_first_end
    for key in request.keys:
        flat = _pop(call, key, highest, request.count)
        if flat:
            plain_form = b"ZPOPMAX" if highest else b"ZPOPMIN"
            call.record([plain_form, key, format_integer(len(flat) // 2)])
            return [key, [flat[start : start + 2] for start in range(0, len(flat), 2)]]
    return None
