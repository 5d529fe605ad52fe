"""The deadlines of keys, and of single members as in KeyDB."""

from typing import Final

from keydbpy.commands.deadlines import (
    CONDITION_SYNTAX,
    allows,
    expire_at,
    parse_conditions,
    parse_deadline,
    time_left,
)
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.member_deadlines import deadline_of
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ, UPDATE, Keys
from keydbpy.members import deadlines as members
from keydbpy.protocol.numbers import INT64_MIN, integer
from keydbpy.protocol.replies import CommandError, Reply

_WRITE: Final = "write fast @keyspace"
_READ: Final = "readonly fast @keyspace"
_NO_KEY: Final = -2


@command(
    "expire", f"key seconds {CONDITION_SYNTAX}", -3, _WRITE, Keys(UPDATE),
    about="Have a key deleted after some seconds.",
)  # fmt: skip
def expire(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1000, call.now(), "expire")


@command(
    "pexpire", f"key milliseconds {CONDITION_SYNTAX}", -3, _WRITE, Keys(UPDATE),
    about="Have a key deleted after some milliseconds.",
)  # fmt: skip
def pexpire(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1, call.now(), "pexpire")


@command(
    "expireat", f"key unix-seconds {CONDITION_SYNTAX}", -3, _WRITE, Keys(UPDATE),
    about="Have a key deleted at a Unix time in seconds.",
)  # fmt: skip
def expireat(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1000, 0, "expireat")


@command(
    "pexpireat", f"key unix-milliseconds {CONDITION_SYNTAX}", -3, _WRITE, Keys(UPDATE),
    about="Have a key deleted at a Unix time in milliseconds.",
)  # fmt: skip
def pexpireat(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1, 0, "pexpireat")


@command(
    "expiremember", "key member time [s|ms]", -4, _WRITE, Keys(UPDATE),
    about="Have a member of a set, hash or sorted set removed after some time.",
)  # fmt: skip
def expiremember(call: Call, args: list[bytes]) -> Reply:
    if len(args) > 5:
        raise CommandError(wrong_arity("expiremember"))
    unit = args[4].lower() if len(args) == 5 else b"s"
    step = 1 if unit == b"ms" else 1000
    when = parse_deadline(args[3], step, call.now(), "expiremember", INT64_MIN)
    if unit not in (b"s", b"ms"):
        raise CommandError("ERR Invalid unit arg")
    return _expire_member(call, args[1], args[2], when)


@command(
    "expirememberat", "key member unix-seconds", 4, _WRITE, Keys(UPDATE),
    about="Have a member removed at a Unix time in seconds.",
)  # fmt: skip
def expirememberat(call: Call, args: list[bytes]) -> Reply:
    when = parse_deadline(args[3], 1000, 0, "expirememberat", INT64_MIN)
    return _expire_member(call, args[1], args[2], when)


@command(
    "pexpirememberat", "key member unix-milliseconds", 4, _WRITE, Keys(UPDATE),
    about="Have a member removed at a Unix time in milliseconds.",
)  # fmt: skip
def pexpirememberat(call: Call, args: list[bytes]) -> Reply:
    return _expire_member(call, args[1], args[2], integer(args[3]))


@command(
    "persist", "key [member]", -2, _WRITE, Keys(UPDATE),
    about="Clear the deadline of a key or of one member.",
)  # fmt: skip
def persist(call: Call, args: list[bytes]) -> Reply:
    if len(args) > 3:
        raise CommandError(wrong_arity("persist"))
    key = args[1]
    value = call.get(key)
    if len(args) == 2:
        cleared = value is not None and call.clear_deadline(key)
    else:
        cleared = isinstance(value, Roster) and members.clear_deadline(call, key, value, args[2])
    if not cleared:
        return 0
    call.changed(key, events.GENERIC, b"persist" if len(args) == 2 else b"persistmember")
    return 1


@command(
    "ttl", "key [member]", -2, _READ, Keys(READ),
    about="Return the seconds left to a key or to one member.",
)  # fmt: skip
def ttl(call: Call, args: list[bytes]) -> Reply:
    return _time_to_deadline(call, args, 1000, call.now(), "ttl")


@command(
    "pttl", "key [member]", -2, _READ, Keys(READ),
    about="Return the milliseconds left to a key or to one member.",
)  # fmt: skip
def pttl(call: Call, args: list[bytes]) -> Reply:
    return _time_to_deadline(call, args, 1, call.now(), "pttl")


@command("expiretime", "key", 2, _READ, Keys(READ), about="Return a deadline in Unix seconds.")
def expiretime(call: Call, args: list[bytes]) -> Reply:
    return _time_to_deadline(call, args, 1000, 0, "expiretime")


@command("pexpiretime", "key", 2, _READ, Keys(READ), about="Return a deadline in Unix ms.")
def pexpiretime(call: Call, args: list[bytes]) -> Reply:
    return _time_to_deadline(call, args, 1, 0, "pexpiretime")


def _expire(call: Call, args: list[bytes], unit: int, base: int, name: str) -> int:
    key = args[1]
    conditions = parse_conditions(args[3:]) if len(args) > 3 else None
    when = parse_deadline(args[2], unit, base, name, INT64_MIN)
    if call.get(key) is None:
        return 0
    if conditions and not allows(conditions, call.deadline(key), when):
        return 0
    expire_at(call, key, when)
    return 1


def _expire_member(call: Call, key: bytes, member: bytes, when: int) -> int:
    value = call.get(key)
    if value is None:
        return 0
    if not isinstance(value, Roster):
        raise CommandError("ERR object type is unsupported")
    if not value.contains(member):
        return 0
    if call.is_past(when):
        members.remove_now(call, key, value, member)
    else:
        members.set_deadline(call, key, value, member, when)
    return 1


def _time_to_deadline(call: Call, args: list[bytes], unit: int, base: int, name: str) -> int:
    if len(args) > 3:
        raise CommandError(wrong_arity(name))
    key = args[1]
    value = call.peek(key)
    if value is None:
        return _NO_KEY
    when = NO_DEADLINE
    if len(args) == 2:
        when = call.deadline(key)
    elif isinstance(value, Roster):
        when = deadline_of(value, args[2])
    elif isinstance(value, Job) and args[2] == key:
        when = value.next_run
    return time_left(when, unit, base)
