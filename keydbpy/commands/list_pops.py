"""Taking elements from the ends of lists, at once or when one comes."""

from typing import Final

from keydbpy.commands.arguments import switch
from keydbpy.commands.lists import push
from keydbpy.commands.popping import MultiPop, timeout_ms
from keydbpy.datatypes.lists import List
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.engine.events import LIST
from keydbpy.engine.keyspec import INSERT, READ_DELETE, CountedKeys, Keys
from keydbpy.protocol.numbers import format_integer, non_negative
from keydbpy.protocol.replies import NULL_ARRAY, CommandError, Reply

_SOURCE: Final = Keys(READ_DELETE)
_DESTINATION: Final = Keys(INSERT, 2)
_MOVE: Final = "source destination LEFT|RIGHT LEFT|RIGHT"
_MULTI_POP: Final = "numkeys key [key ...] LEFT|RIGHT [COUNT count]"


@command("lpop", "key [count]", -2, "write fast @list", _SOURCE, about="Take from a list's left.")
def lpop(call: Call, args: list[bytes]) -> Reply:
    return _pop(call, args[1], True) if len(args) == 2 else _pop_counted(call, args, True)


@command("rpop", "key [count]", -2, "write fast @list", _SOURCE, about="Take from a list's right.")
def rpop(call: Call, args: list[bytes]) -> Reply:
    return _pop(call, args[1], False) if len(args) == 2 else _pop_counted(call, args, False)


@command(
    "blpop", "key [key ...] timeout", -3, "write blocking @list", Keys(READ_DELETE, 1, -2),
    about="Take from the left of the first list that exists, or wait for one.",
)  # fmt: skip
def blpop(call: Call, args: list[bytes]) -> Reply:
    return _pop_or_wait(call, args, True)


@command(
    "brpop", "key [key ...] timeout", -3, "write blocking @list", Keys(READ_DELETE, 1, -2),
    about="Take from the right of the first list that exists, or wait for one.",
)  # fmt: skip
def brpop(call: Call, args: list[bytes]) -> Reply:
    return _pop_or_wait(call, args, False)


@command(
    "lmpop", _MULTI_POP, -4, "write @list", CountedKeys(READ_DELETE, 1),
    about="Take elements from the first list that exists.",
)  # fmt: skip
def lmpop(call: Call, args: list[bytes]) -> Reply:
    return _pop_first(call, MultiPop(args[1:], b"LEFT", b"RIGHT")) or NULL_ARRAY


@command(
    "blmpop", f"timeout {_MULTI_POP}", -5, "write blocking @list", CountedKeys(READ_DELETE, 2),
    about="Take elements from the first list that exists, or wait for one.",
)  # fmt: skip
def blmpop(call: Call, args: list[bytes]) -> Reply:
    request = MultiPop(args[2:], b"LEFT", b"RIGHT")
    timeout = timeout_ms(call, args[1])
    return _pop_first(call, request) or call.block_on(request.keys, List, timeout, NULL_ARRAY, args)


@command(
    "lmove", _MOVE, 5, "write denyoom @list", _SOURCE, _DESTINATION,
    about="Move an element from an end of one list to an end of another.",
)  # fmt: skip
def lmove(call: Call, args: list[bytes]) -> Reply:
    return _move(call, args[1], args[2], _is_left(args[3]), _is_left(args[4]))


@command(
    "rpoplpush", "source destination", 3, "write denyoom @list", _SOURCE, _DESTINATION,
    about="Move an element from the right of one list to the left of another.",
)  # fmt: skip
def rpoplpush(call: Call, args: list[bytes]) -> Reply:
    return _move(call, args[1], args[2], False, True)


@command(
    "blmove", f"{_MOVE} timeout", 6, "write denyoom blocking @list", _SOURCE, _DESTINATION,
    about="LMOVE, waiting for an element if there is none.",
)  # fmt: skip
def blmove(call: Call, args: list[bytes]) -> Reply:
    return _move_or_wait(call, args, b"LMOVE", _is_left(args[3]), _is_left(args[4]))


@command(
    "brpoplpush", "source destination timeout", 4, "write denyoom blocking @list", _SOURCE,
    _DESTINATION, about="RPOPLPUSH, waiting for an element if there is none.",
)  # fmt: skip
def brpoplpush(call: Call, args: list[bytes]) -> Reply:
    return _move_or_wait(call, args, b"RPOPLPUSH", False, True)


def _is_left(word: bytes) -> bool:
    return switch(word, b"LEFT", b"RIGHT")


def _pop(call: Call, key: bytes, left: bool) -> bytes | None:
    value: List | None = call.typed(key, List)
    if value is None:
        return None
    element = value.pop(left)
    call.shrunk(key, value, LIST, b"lpop" if left else b"rpop")
    return element


def _pop_many(call: Call, key: bytes, left: bool, count: int) -> list[bytes] | None:
    value: List | None = call.typed(key, List)
    if value is None:
        return None
    elements = value.pop_many(count, left)
    if elements:
        call.shrunk(key, value, LIST, b"lpop" if left else b"rpop")
        call.count_change(len(elements) - 1)
    return elements


def _pop_counted(call: Call, args: list[bytes], left: bool) -> Reply:
    if len(args) > 3:
        raise CommandError(wrong_arity("lpop" if left else "rpop"))
    elements = _pop_many(call, args[1], left, non_negative(args[2]))
    return NULL_ARRAY if elements is None else elements


def _pop_or_wait(call: Call, args: list[bytes], left: bool) -> Reply:
    timeout = timeout_ms(call, args[-1])
    keys = args[1:-1]
    for key in keys:
        element = _pop(call, key, left)
        if element is not None:
            call.record([b"LPOP" if left else b"RPOP", key])
            return [key, element]
    return call.block_on(keys, List, timeout, NULL_ARRAY, args)


def _pop_first(call: Call, request: MultiPop) -> list[Reply] | None:
    left = request.from_first_end
    for key in request.keys:
        elements = _pop_many(call, key, left, request.count)
        if elements is not None:
            call.record([b"LPOP" if left else b"RPOP", key, format_integer(len(elements))])
            return [key, elements]
    return None


def _move(call: Call, source: bytes, target: bytes, from_left: bool, to_left: bool) -> bytes | None:
    giver: List | None = call.typed(source, List)
    if giver is None:
        return None
    taker = call.typed(target, List)
    element = giver.pop(from_left)
    try:
        push(call, taker, [b"LPUSH" if to_left else b"RPUSH", target, element], to_left)
    except MemoryError:
        giver.push([element], 0, from_left)
        raise
    call.shrunk(source, giver, LIST, b"lpop" if from_left else b"rpop")
    # It touches two keys, but counts as one change.
    call.count_change(-1)
    return element


def _move_or_wait(
    call: Call, args: list[bytes], plain_form: bytes, from_left: bool, to_left: bool
) -> Reply:
    timeout = timeout_ms(call, args[-1])
    element = _move(call, args[1], args[2], from_left, to_left)
    if element is not None:
        call.record([plain_form] + args[1:-1])
        return element
    return call.block_on([args[1]], List, timeout, NULL_ARRAY if call.may_block() else None, args)
