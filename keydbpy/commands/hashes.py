"""Hashes."""

from functools import partial
from typing import Final

from keydbpy.commands.containers import put_members, remove_members
from keydbpy.commands.counters import decimal, decimal_sum, integer_sum
from keydbpy.commands.picks import check_repeats, pick, pick_options, with_held
from keydbpy.datatypes.hashes import Hash, hash_of
from keydbpy.datatypes.member_deadlines import deadline_of, has_field_deadline
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.engine.events import HASH
from keydbpy.engine.keyspec import DELETE, INSERT, INSPECT, READ, READ_UPDATE, UPDATE, Keys
from keydbpy.members import deadlines as members
from keydbpy.members import fields as field_deadlines
from keydbpy.protocol.numbers import format_integer, integer
from keydbpy.protocol.replies import OK, CommandError, MapReply, Pairs, Reply

_WRITE: Final = "write denyoom fast @hash"
_READ: Final = "readonly @hash"
_FAST_READ: Final = "readonly fast @hash"
_PAIRS: Final = "key field value [field value ...]"
_FIELDS: Final = "key field [field ...]"


@command("hset", _PAIRS, -4, _WRITE, Keys(UPDATE), about="Set fields, and count the new ones.")
def hset(call: Call, args: list[bytes]) -> Reply:
    return _set_fields(call, args, "hset")


@command("hmset", _PAIRS, -4, _WRITE, Keys(UPDATE), about="An old form of HSET that answers OK.")
def hmset(call: Call, args: list[bytes]) -> Reply:
    _set_fields(call, args, "hmset")
    return OK


@command("hsetnx", "key field value", 4, _WRITE, Keys(INSERT), about="Set a field if it is new.")
def hsetnx(call: Call, args: list[bytes]) -> Reply:
    return _set_fields(call, args, "hsetnx") if _field(call, args[1], args[2]) is None else 0


@command("hget", "key field", 3, _FAST_READ, Keys(READ), about="Return a field's value.")
def hget(call: Call, args: list[bytes]) -> Reply:
    return _field(call, args[1], args[2])


@command("hmget", _FIELDS, -3, _FAST_READ, Keys(READ), about="Return several fields' values.")
def hmget(call: Call, args: list[bytes]) -> Reply:
    value = call.typed(args[1], Hash)
    return [None if value is None else value.get(field) for field in args[2:]]


@command("hexists", "key field", 3, _FAST_READ, Keys(INSPECT), about="Say whether a field exists.")
def hexists(call: Call, args: list[bytes]) -> Reply:
    return 0 if _field(call, args[1], args[2]) is None else 1


@command("hstrlen", "key field", 3, _FAST_READ, Keys(INSPECT), about="Return a value's length.")
def hstrlen(call: Call, args: list[bytes]) -> Reply:
    return len(_field(call, args[1], args[2]) or b"")


@command("hlen", "key", 2, _FAST_READ, Keys(INSPECT), about="Count a hash's fields.")
def hlen(call: Call, args: list[bytes]) -> Reply:
    value = call.typed(args[1], Hash)
    return 0 if value is None else value.length()


@command("hkeys", "key", 2, _READ, Keys(READ), about="Return a hash's fields.")
def hkeys(call: Call, args: list[bytes]) -> Reply:
    value = call.typed(args[1], Hash)
    return [] if value is None else value.members()


@command("hvals", "key", 2, _READ, Keys(READ), about="Return a hash's values.")
def hvals(call: Call, args: list[bytes]) -> Reply:
    value = call.typed(args[1], Hash)
    return [] if value is None else value.listed_values()


@command("hgetall", "key", 2, _READ, Keys(READ), about="Return a hash's fields and values.")
def hgetall(call: Call, args: list[bytes]) -> Reply:
    value = call.typed(args[1], Hash)
    return MapReply([] if value is None else value.flat())


@command("hdel", _FIELDS, -3, "write fast @hash", Keys(DELETE), about="Remove fields.")
def hdel(call: Call, args: list[bytes]) -> Reply:
    value: Hash | None = call.typed(args[1], Hash)
    count = remove_members(call, args, value, HASH, b"hdel")
    if call.table(args[1]).member_deadline_count and value is not None and value.length():
        members.reindex(call, args[1], value)
    return count


@command(
    "hincrby", "key field increment", 4, _WRITE, Keys(READ_UPDATE),
    about="Add to a field that holds an integer.",
)  # fmt: skip
def hincrby(call: Call, args: list[bytes]) -> Reply:
    total = integer(args[3])
    value = call.typed(args[1], Hash)
    old = None if value is None else value.get(args[2])
    if old is not None:
        total = integer_sum(integer(old, "ERR hash value is not an integer"), total)
    _set_field(call, args[1], value, args[2], format_integer(total))
    call.changed(args[1], HASH, b"hincrby")
    return total


@command(
    "hincrbyfloat", "key field increment", 4, _WRITE, Keys(READ_UPDATE),
    about="Add to a field that holds a decimal number.",
)  # fmt: skip
def hincrbyfloat(call: Call, args: list[bytes]) -> Reply:
    increment = decimal(args[3])
    if isinstance(increment, float):
        raise CommandError("ERR value is NaN or Infinity")
    value = call.typed(args[1], Hash)
    old = None if value is None else value.get(args[2])
    start = decimal(b"0" if old is None else old, "ERR hash value is not a float")
    total = decimal_sum(start, increment)
    value = _set_field(call, args[1], value, args[2], total)
    call.changed(args[1], HASH, b"hincrbyfloat")
    field_deadlines.record_keeping(call, args[1], value, [args[2], total])
    return total


@command(
    "hrandfield", "key [count [WITHVALUES]]", -2, _READ, Keys(READ),
    about="Return random fields, which may repeat if the count is negative.",
)  # fmt: skip
def hrandfield(call: Call, args: list[bytes]) -> Reply:
    count, with_values = pick_options(args, b"WITHVALUES") if len(args) > 2 else (1, False)
    value = call.typed(args[1], Hash)
    if len(args) == 2:
        return None if value is None else value.random_member()
    if value is None:
        return []
    fields = pick(call, value, count)
    if not with_values:
        return fields
    flat = with_held(value, fields)
    if count < 0:
        check_repeats(call, flat)
    return Pairs(flat)


@command(
    "keydb.hrename", "key field newfield", 4, "write fast @hash", Keys(READ_UPDATE),
    about="Rename a field, in place of any that has the new name.",
)  # fmt: skip
def hrename(call: Call, args: list[bytes]) -> Reply:
    _, key, old_name, new_name = args
    value = call.typed(key, Hash)
    if value is None:
        return None
    held = value.get(old_name)
    if held is None:
        raise CommandError("ERR hash key doesn't exist")
    if new_name == old_name:
        return 1
    deadline = deadline_of(value, old_name)
    is_field_deadline = has_field_deadline(value, old_name)
    # Recorded as standard commands, in an order that never leaves the hash empty.
    if members.clear_deadline(call, key, value, new_name):
        call.record([b"HDEL", key, new_name])
        value.remove(new_name)
    put_members(value, [new_name], [held], partial(value.remove, old_name))
    call.record([b"HSET", key, new_name, held])
    call.record([b"HDEL", key, old_name])
    call.changed(key, HASH, b"hrename")
    if is_field_deadline:
        field_deadlines.set_deadlines(call, key, value, [new_name], deadline)
    elif deadline != NO_DEADLINE:
        members.set_deadline(call, key, value, new_name, deadline)
    return 1


def _field(call: Call, key: bytes, field: bytes) -> bytes | None:
    value: Hash | None = call.typed(key, Hash)
    return None if value is None else value.get(field)


def _set_field(call: Call, key: bytes, value: Hash | None, field: bytes, text: bytes) -> Hash:
    """`value` is what the key holds. The field keeps any deadline."""
    if value is None:
        value = hash_of([field, text])
        call.put(key, value)
    else:
        value.put(field, text)
    return value


def _set_fields(call: Call, args: list[bytes], name: str) -> int:
    if len(args) % 2:
        raise CommandError(wrong_arity(name))
    key = args[1]
    value: Hash | None = call.typed(key, Hash)
    if value is None:
        value = hash_of(args[2:])
        call.put(key, value)
        added = value.length()
    # The table's count is far quicker to read than the hash's own deadlines.
    elif call.table(key).member_deadline_count and value.deadlines is not None:
        clear = partial(field_deadlines.overwritten, call, key, value, args[2::2])
        added = put_members(value, args[2::2], args[3::2], clear)
    elif len(args) == 4:
        added = 1 if value.put(args[2], args[3]) else 0
    else:
        added = put_members(value, args[2::2], args[3::2])
    call.changed(key, HASH, b"hset")
    call.count_change(len(args) // 2 - 2)
    return added
