"""The deadlines of keys, and of single members as in KeyDB."""

from typing import Final

from keydbpy.commands.deadlines import expire_at, parse_deadline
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
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import CommandError, Reply, to_text

_WRITE: Final = "write fast @keyspace"
_READ: Final = "readonly fast @keyspace"
_CONDITIONS: Final = "[NX|XX|GT|LT]"
_NO_KEY: Final = -2


@command(
    "expire", f"key seconds {_CONDITIONS}", -3, _WRITE, Keys(UPDATE),
    about="Have a key deleted after some seconds.",
)  # fmt: skip
def expire(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1000, call.now(), "expire")


@command(
    "pexpire", f"key milliseconds {_CONDITIONS}", -3, _WRITE, Keys(UPDATE),
    about="Have a key deleted after some milliseconds.",
)  # fmt: skip
def pexpire(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1, call.now(), "pexpire")


@command(
    "expireat", f"key unix-seconds {_CONDITIONS}", -3, _WRITE, Keys(UPDATE),
    about="Have a key deleted at a Unix time in seconds.",
)  # fmt: skip
def expireat(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1000, 0, "expireat")


@command(
    "pexpireat", f"key unix-milliseconds {_CONDITIONS}", -3, _WRITE, Keys(UPDATE),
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
    when = parse_deadline(args[3], 1 if unit == b"ms" else 1000, call.now(), "expiremember")
    if unit not in (b"s", b"ms"):
        raise CommandError("ERR Invalid unit arg")
    return _expire_member(call, args[1], args[2], when)


@command(
    "expirememberat", "key member unix-seconds", 4, _WRITE, Keys(UPDATE),
    about="Have a member removed at a Unix time in seconds.",
)  # fmt: skip
def expirememberat(call: Call, args: list[bytes]) -> Reply:
    when = parse_deadline(args[3], 1000, 0, "expirememberat")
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
    conditions = _conditions(args[3:]) if len(args) > 3 else ()
    when = parse_deadline(args[2], unit, base, name)
    if call.get(key) is None:
        return 0
    for condition in conditions:
        if not _holds(condition, call.deadline(key), when):
            return 0
    expire_at(call, key, when)
    return 1


def _conditions(words: list[bytes]) -> list[bytes]:
    given: list[bytes] = []
    for word in words:
        condition = word.upper()
        if condition not in (b"NX", b"XX", b"GT", b"LT"):
            raise CommandError(f"ERR Unsupported option {to_text(word)}")
        if condition not in given:
            given.append(condition)
    if len(given) > 1 and b"NX" in given:
        raise CommandError("ERR NX and XX, GT or LT options at the same time are not compatible")
    if b"GT" in given and b"LT" in given:
        raise CommandError("ERR GT and LT options at the same time are not compatible")
    return given


def _holds(condition: bytes, current: int, when: int) -> bool:
    """No deadline counts as later than any."""
    if current == NO_DEADLINE:
        return condition in (b"NX", b"LT")
    if condition == b"GT":
        return when > current
    return when < current if condition == b"LT" else condition == b"XX"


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
    return NO_DEADLINE if when == NO_DEADLINE else (max(when - base, 0) + unit // 2) // unit
