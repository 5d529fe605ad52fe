"""Lists: adding, reading and editing. Popping is in `list_pops`."""

from typing import Final

from keydbpy.commands.arguments import switch
from keydbpy.commands.containers import signed_count, span
from keydbpy.datatypes.lists import List
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.events import LIST
from keydbpy.engine.keyspec import DELETE, INSERT, INSPECT, READ, UPDATE, Keys
from keydbpy.protocol.numbers import INT64_MAX, integer, non_negative
from keydbpy.protocol.replies import NO_SUCH_KEY, OK, SYNTAX_ERROR, CommandError, Reply

_PUSH: Final = "write denyoom fast @list"
_READ: Final = "readonly @list"
_ELEMENTS: Final = "key element [element ...]"


@command("lpush", _ELEMENTS, -3, _PUSH, Keys(INSERT), about="Add to the left of a list.")
def lpush(call: Call, args: list[bytes]) -> Reply:
    return push(call, call.typed(args[1], List), args, True)


@command("rpush", _ELEMENTS, -3, _PUSH, Keys(INSERT), about="Add to the right of a list.")
def rpush(call: Call, args: list[bytes]) -> Reply:
    return push(call, call.typed(args[1], List), args, False)


@command("lpushx", _ELEMENTS, -3, _PUSH, Keys(INSERT), about="LPUSH, if the list exists.")
def lpushx(call: Call, args: list[bytes]) -> Reply:
    value: List | None = call.typed(args[1], List)
    return 0 if value is None else push(call, value, args, True)


@command("rpushx", _ELEMENTS, -3, _PUSH, Keys(INSERT), about="RPUSH, if the list exists.")
def rpushx(call: Call, args: list[bytes]) -> Reply:
    value: List | None = call.typed(args[1], List)
    return 0 if value is None else push(call, value, args, False)


@command("llen", "key", 2, "readonly fast @list", Keys(INSPECT), about="Return a list's length.")
def llen(call: Call, args: list[bytes]) -> Reply:
    value: List | None = call.typed(args[1], List)
    return 0 if value is None else value.length()


@command("lrange", "key start stop", 4, _READ, Keys(READ), about="Return part of a list.")
def lrange(call: Call, args: list[bytes]) -> Reply:
    first = integer(args[2])
    last = integer(args[3])
    value: List | None = call.typed(args[1], List)
    if value is None:
        return []
    start, stop = span(first, last, value.length())
    return value.between(start, stop)


@command("lindex", "key index", 3, _READ, Keys(READ), about="Return the element at an index.")
def lindex(call: Call, args: list[bytes]) -> Reply:
    value: List | None = call.typed(args[1], List)
    if value is None:
        return None
    index = integer(args[2])
    size = value.length()
    return value.at(index % size) if -size <= index < size else None


@command(
    "lpos", "key element [RANK rank] [COUNT count] [MAXLEN length]", -3, _READ, Keys(READ),
    about="Find the indexes at which a list holds an element.",
)  # fmt: skip
def lpos(call: Call, args: list[bytes]) -> Reply:
    rank, count, reach = _search_options(args)
    value: List | None = call.typed(args[1], List)
    found: list[int] = []
    if value is not None:
        skipped = abs(rank) - 1
        wanted = 1 if count < 0 else count or INT64_MAX
        found = value.positions_of(args[2], rank > 0, skipped, wanted, reach or INT64_MAX)
    if count >= 0:
        return found
    return found[0] if found else None


@command(
    "lset", "key index element", 4, "write denyoom @list", Keys(UPDATE),
    about="Replace the element at an index.",
)  # fmt: skip
def lset(call: Call, args: list[bytes]) -> Reply:
    value: List | None = call.typed(args[1], List)
    if value is None:
        raise CommandError(NO_SUCH_KEY)
    index = integer(args[2])
    if not -value.length() <= index < value.length():
        raise CommandError("ERR index out of range")
    value.replace(index % value.length(), args[3])
    call.changed(args[1], LIST, b"lset")
    return OK


@command(
    "linsert", "key BEFORE|AFTER pivot element", 5, "write denyoom @list", Keys(INSERT),
    about="Add an element beside the first that equals another.",
)  # fmt: skip
def linsert(call: Call, args: list[bytes]) -> Reply:
    before = switch(args[2], b"BEFORE", b"AFTER")
    value: List | None = call.typed(args[1], List)
    if value is None:
        return 0
    found = value.positions_of(args[3], True, 0, 1, INT64_MAX)
    if not found:
        return -1
    value.insert(found[0] if before else found[0] + 1, args[4])
    call.changed(args[1], LIST, b"linsert")
    return value.length()


@command(
    "lrem", "key count element", 4, "write @list", Keys(DELETE),
    about="Remove equal elements: from the left, from the right if negative, or all for 0.",
)  # fmt: skip
def lrem(call: Call, args: list[bytes]) -> Reply:
    count = integer(args[2])
    value: List | None = call.typed(args[1], List)
    if value is None:
        return 0
    removed = value.remove(args[3], count >= 0, min(abs(count) or INT64_MAX, value.length()))
    if removed:
        call.shrunk(args[1], value, LIST, b"lrem")
        call.count_change(removed - 1)
    return removed


@command(
    "ltrim", "key start stop", 4, "write @list", Keys(DELETE), about="Keep only part of a list."
)
def ltrim(call: Call, args: list[bytes]) -> Reply:
    first = integer(args[2])
    last = integer(args[3])
    value: List | None = call.typed(args[1], List)
    if value is not None:
        size = value.length()
        start, stop = span(first, last, size)
        value.keep(start, stop)
        call.shrunk(args[1], value, LIST, b"ltrim")
        call.count_change(size - value.length() - 1)
    return OK


def push(call: Call, value: List | None, args: list[bytes], left: bool) -> int:
    """`args` are those of LPUSH or RPUSH, and `value` is what their key holds."""
    key = args[1]
    if value is None:
        value = List()
        value.push(args, 2, left)
        call.put(key, value)
    else:
        value.push(args, 2, left)
    call.count_change(len(args) - 3)
    call.changed(key, LIST, b"lpush" if left else b"rpush")
    return value.length()


def _search_options(args: list[bytes]) -> tuple[int, int, int]:
    """RANK, COUNT (-1 if it is not given) and MAXLEN."""
    rank = 1
    count = -1
    reach = 0
    for position in range(3, len(args), 2):
        word = args[position].upper() if position + 1 < len(args) else b""
        if word == b"RANK":
            rank = signed_count(args[position + 1])
        elif word == b"COUNT":
            count = non_negative(args[position + 1], "ERR COUNT can't be negative")
        elif word == b"MAXLEN":
            reach = non_negative(args[position + 1], "ERR MAXLEN can't be negative")
        else:
            raise CommandError(SYNTAX_ERROR)
        if rank == 0:
            raise CommandError(
                "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second "
                "... or use negative to start from the end of the list"
            )
    return rank, count, reach
