"""Sets."""

from typing import Final

from keydbpy.commands import containers, overlaps, picks
from keydbpy.commands.popping import key_count
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set, in_listing_order, set_of
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.events import NEW_KEY, SET
from keydbpy.engine.keyspec import (
    DELETE,
    INSERT,
    INSPECT,
    OVERWRITE,
    READ,
    READ_DELETE,
    UPDATE,
    CountedKeys,
    Keys,
)
from keydbpy.protocol.numbers import non_negative
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Reply, SetReply

_READ: Final = "readonly @set"
_FAST_READ: Final = "readonly fast @set"
_REMOVE: Final = "write fast @set"
_STORE: Final = "write denyoom @set"
_MEMBERS: Final = "key member [member ...]"
_KEYS: Final = "key [key ...]"
_ALL_KEYS: Final = Keys(READ, 1, -1)
_SOURCES: Final = Keys(READ, 2, -1)
_MEMBERS_PER_EFFECT: Final = 1024
# Stands for a missing key. Never changed.
_EMPTY: Final = Set()


@command("sadd", _MEMBERS, -3, "write denyoom fast @set", Keys(INSERT), about="Add members.")
def sadd(call: Call, args: list[bytes]) -> Reply:
    return _add(call, call.typed(args[1], Set), args)


@command("srem", _MEMBERS, -3, _REMOVE, Keys(DELETE), about="Remove members from a set.")
def srem(call: Call, args: list[bytes]) -> Reply:
    return containers.remove_members(call, args, call.typed(args[1], Set), SET, b"srem")


@command(
    "smove", "source destination member", 4, _REMOVE, Keys(READ_DELETE), Keys(INSERT, 2),
    about="Move a member from one set to another.",
)  # fmt: skip
def smove(call: Call, args: list[bytes]) -> Reply:
    giver = call.typed(args[1], Set)
    if giver is None:
        return 0
    taker = call.typed(args[2], Set)
    if not giver.contains(args[3]):
        return 0
    if taker is not giver:
        _hand_over(call, giver, Set() if taker is None else taker, args)
    return 1


@command("scard", "key", 2, _FAST_READ, Keys(INSPECT), about="Count a set's members.")
def scard(call: Call, args: list[bytes]) -> Reply:
    return _to_read(call, args[1]).length()


@command("sismember", "key member", 3, _FAST_READ, Keys(INSPECT), about="Test for a member.")
def sismember(call: Call, args: list[bytes]) -> Reply:
    return 1 if _to_read(call, args[1]).contains(args[2]) else 0


@command("smismember", _MEMBERS, -3, _FAST_READ, Keys(READ), about="Test for several members.")
def smismember(call: Call, args: list[bytes]) -> Reply:
    value = _to_read(call, args[1])
    return [1 if value.contains(member) else 0 for member in args[2:]]


@command("smembers", "key", 2, _READ, Keys(READ), about="Return a set's members.")
def smembers(call: Call, args: list[bytes]) -> Reply:
    return SetReply(_to_read(call, args[1]).members())


@command("spop", "key [count]", -2, _REMOVE, Keys(READ_DELETE), about="Take random members.")
def spop(call: Call, args: list[bytes]) -> Reply:
    if len(args) > 2:
        return SetReply(_pop_many(call, args))
    key = args[1]
    value: Set | None = call.typed(key, Set)
    if value is None:
        return None
    member = value.random_member()
    value.remove(member)
    call.shrunk(key, value, SET, b"spop")
    if call.is_recording():
        call.record([b"SREM", key, member])
    return member


@command(
    "srandmember", "key [count]", -2, _READ, Keys(READ),
    about="Return random members, which may repeat if the count is negative.",
)  # fmt: skip
def srandmember(call: Call, args: list[bytes]) -> Reply:
    if len(args) > 3:
        raise CommandError(SYNTAX_ERROR)
    count = containers.signed_count(args[2]) if len(args) == 3 else 1
    value = call.typed(args[1], Set)
    if len(args) == 2:
        return None if value is None else value.random_member()
    return [] if value is None else picks.pick(call, value, count)


@command("sinter", _KEYS, -2, _READ, _ALL_KEYS, about="Return the members that all sets have.")
def sinter(call: Call, args: list[bytes]) -> Reply:
    return SetReply(in_listing_order(overlaps.common_members(_sources(call, args[1:]))))


@command("sunion", _KEYS, -2, _READ, _ALL_KEYS, about="Return the members that any set has.")
def sunion(call: Call, args: list[bytes]) -> Reply:
    return SetReply(in_listing_order(_union(_sources(call, args[1:]))))


@command("sdiff", _KEYS, -2, _READ, _ALL_KEYS, about="Return what only the first set has.")
def sdiff(call: Call, args: list[bytes]) -> Reply:
    return SetReply(in_listing_order(overlaps.own_members(_sources(call, args[1:]))))


@command(
    "sinterstore", f"destination {_KEYS}", -3, _STORE, Keys(UPDATE), _SOURCES,
    about="Store the result of SINTER.",
)  # fmt: skip
def sinterstore(call: Call, args: list[bytes]) -> Reply:
    result = set_of(overlaps.common_members(_sources(call, args[2:])))
    return containers.store_result(call, args[1], result, SET, b"sinterstore")


@command(
    "sunionstore", f"destination {_KEYS}", -3, _STORE, Keys(OVERWRITE), _SOURCES,
    about="Store the result of SUNION.",
)  # fmt: skip
def sunionstore(call: Call, args: list[bytes]) -> Reply:
    result = set_of(_union(_sources(call, args[2:])))
    return containers.store_result(call, args[1], result, SET, b"sunionstore")


@command(
    "sdiffstore", f"destination {_KEYS}", -3, _STORE, Keys(OVERWRITE), _SOURCES,
    about="Store the result of SDIFF.",
)  # fmt: skip
def sdiffstore(call: Call, args: list[bytes]) -> Reply:
    result = set_of(overlaps.own_members(_sources(call, args[2:])))
    return containers.store_result(call, args[1], result, SET, b"sdiffstore")


@command(
    "sintercard", f"numkeys {_KEYS} [LIMIT limit]", -3, _READ, CountedKeys(READ, 1),
    about="Count the members that all sets have.",
)  # fmt: skip
def sintercard(call: Call, args: list[bytes]) -> Reply:
    after_keys = key_count(args[1]) + 2
    if after_keys > len(args):
        raise CommandError("ERR Number of keys can't be greater than number of args")
    limit = 0
    for position in range(after_keys, len(args), 2):
        if args[position].upper() != b"LIMIT" or position + 1 == len(args):
            raise CommandError(SYNTAX_ERROR)
        limit = overlaps.cardinality_limit(args[position + 1])
    return overlaps.count_common(_sources(call, args[2:after_keys]), limit)


def _to_read(call: Call, key: bytes) -> Set:
    value = call.typed(key, Set)
    return _EMPTY if value is None else value


def _sources(call: Call, keys: list[bytes]) -> list[Roster]:
    return [_to_read(call, key) for key in keys]


def _union(sources: list[Roster]) -> list[bytes]:
    return list({member: None for source in sources for member in source.flat()})


def _add(call: Call, value: Set | None, args: list[bytes]) -> int:
    """`args` are those of SADD, and `value` is what their key holds."""
    key = args[1]
    if value is None:
        value = set_of(args[2:])
        call.put(key, value)
        added = value.length()
    elif len(args) == 3:
        added = 1 if value.put(args[2], None) else 0
    else:
        added = containers.put_members(value, args[2:], [None] * (len(args) - 2))
    if added:
        call.changed(key, SET, b"sadd")
        call.count_change(added - 1)
    return added


def _hand_over(call: Call, giver: Set, taker: Set, args: list[bytes]) -> None:
    """For SMOVE. Its events wait until nothing more can run out of memory."""
    _, source, target, member = args
    table = call.table(target)
    is_new = taker.length() == 0
    added = taker.put(member, None)
    try:
        if is_new:
            table.put(target, taker, NO_DEADLINE)
        giver.remove(member)
    except MemoryError:
        if is_new:
            table.remove(target)
        elif added:
            taker.remove(member)
        raise
    call.shrunk(source, giver, SET, b"srem")
    if is_new:
        call.notify(target, NEW_KEY, b"new")
        call.get(target)  # Its first use.
    if added:
        call.changed(target, SET, b"sadd")


def _pop_many(call: Call, args: list[bytes]) -> list[bytes]:
    if len(args) > 3:
        raise CommandError(SYNTAX_ERROR)
    key = args[1]
    count = non_negative(args[2])
    value = call.typed(key, Set)
    if value is None or count == 0:
        return []
    members = picks.random_members(value, count)
    if len(members) == value.length():
        call.count_change(len(members) - 1)
        call.shrunk(key, _EMPTY, SET, b"spop")
        call.record([b"DEL", key])
        return members
    value.remove_all(members)
    call.count_change(len(members) - 1)
    call.changed(key, SET, b"spop")
    for start in range(0, len(members), _MEMBERS_PER_EFFECT):
        call.record([b"SREM", key] + members[start : start + _MEMBERS_PER_EFFECT])
    return members
