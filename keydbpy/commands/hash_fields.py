"""The hash commands that take `FIELDS`: deadlines on fields, and reads and writes that set them."""

from functools import partial
from typing import Final

from keydbpy.commands.containers import put_members
from keydbpy.commands.deadlines import (
    CONDITION_SYNTAX,
    CONDITIONS,
    allows,
    parse_conditions,
    parse_deadline,
    time_left,
)
from keydbpy.commands.write_options import TIME_SYNTAX, WHEN_READING, WHEN_STORING, WriteOptions
from keydbpy.datatypes.hashes import Hash, hash_of
from keydbpy.datatypes.member_deadlines import deadline_of, set_field_deadlines
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ, READ_DELETE, READ_UPDATE, UPDATE, Keys
from keydbpy.members import fields as deadlines
from keydbpy.members.deadlines import clear_deadlines, reindex
from keydbpy.protocol.numbers import format_integer, integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Reply

_WRITE: Final = "write fast @hash"
_READ: Final = "readonly fast @hash"
_FIELDS: Final = "FIELDS numfields field [field ...]"
_HSETEX_OPTIONS: Final = WHEN_STORING | {b"FNX", b"FXX"}
_MISCOUNTED: Final = (
    "ERR numfields should be greater than 0 and match the provided number of fields"
)
# What a reply says of each field.
_MISSING, _UNCHANGED, _CHANGED, _REMOVED = -2, 0, 1, 2


@command(
    "hexpire", f"key seconds {CONDITION_SYNTAX} {_FIELDS}", -6, _WRITE, Keys(UPDATE),
    about="Have fields removed after some seconds.",
)  # fmt: skip
def hexpire(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1000, call.now(), "hexpire")


@command(
    "hpexpire", f"key milliseconds {CONDITION_SYNTAX} {_FIELDS}", -6, _WRITE, Keys(UPDATE),
    about="Have fields removed after some milliseconds.",
)  # fmt: skip
def hpexpire(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1, call.now(), "hpexpire")


@command(
    "hexpireat", f"key unix-seconds {CONDITION_SYNTAX} {_FIELDS}", -6, _WRITE, Keys(UPDATE),
    about="Have fields removed at a Unix time in seconds.",
)  # fmt: skip
def hexpireat(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1000, 0, "hexpireat")


@command(
    "hpexpireat", f"key unix-milliseconds {CONDITION_SYNTAX} {_FIELDS}", -6, _WRITE, Keys(UPDATE),
    about="Have fields removed at a Unix time in milliseconds.",
)  # fmt: skip
def hpexpireat(call: Call, args: list[bytes]) -> Reply:
    return _expire(call, args, 1, 0, "hpexpireat")


@command("hpersist", f"key {_FIELDS}", -5, _WRITE, Keys(UPDATE), about="Clear fields' deadlines.")
def hpersist(call: Call, args: list[bytes]) -> Reply:
    fields = _only_fields(args, _MISCOUNTED)
    value = call.typed(args[1], Hash) or Hash()
    had_one = deadlines.persist(call, args[1], value, fields)
    return [
        _CHANGED if had else NO_DEADLINE if value.contains(field) else _MISSING
        for field, had in zip(fields, had_one, strict=True)
    ]


@command(
    "httl", f"key {_FIELDS}", -5, _READ, Keys(READ), about="Return the seconds left to fields."
)
def httl(call: Call, args: list[bytes]) -> Reply:
    return _times_left(call, args, 1000, call.now())


@command(
    "hpttl", f"key {_FIELDS}", -5, _READ, Keys(READ),
    about="Return the milliseconds left to fields.",
)  # fmt: skip
def hpttl(call: Call, args: list[bytes]) -> Reply:
    return _times_left(call, args, 1, call.now())


@command(
    "hexpiretime", f"key {_FIELDS}", -5, _READ, Keys(READ),
    about="Return fields' deadlines in Unix seconds.",
)  # fmt: skip
def hexpiretime(call: Call, args: list[bytes]) -> Reply:
    return _times_left(call, args, 1000, 0)


@command(
    "hpexpiretime", f"key {_FIELDS}", -5, _READ, Keys(READ),
    about="Return fields' deadlines in Unix ms.",
)  # fmt: skip
def hpexpiretime(call: Call, args: list[bytes]) -> Reply:
    return _times_left(call, args, 1, 0)


@command(
    "hgetdel", f"key {_FIELDS}", -5, _WRITE, Keys(READ_DELETE),
    about="Return fields' values and remove them.",
)  # fmt: skip
def hgetdel(call: Call, args: list[bytes]) -> Reply:
    key, fields = args[1], _only_fields(args, _MISCOUNTED)
    value = call.typed(key, Hash) or Hash()
    found = _values(value, fields)
    if found:
        value.remove_all(list(found))
        reindex(call, key, value)
        call.shrunk(key, value, events.HASH, b"hdel")
        call.record([b"HDEL", key, *found])
    return [found.pop(field, None) for field in fields]


@command(
    "hgetex", f"key [{TIME_SYNTAX}|PERSIST] {_FIELDS}", -5, _WRITE, Keys(READ_UPDATE),
    about="Return fields' values and change their deadlines.",
)  # fmt: skip
def hgetex(call: Call, args: list[bytes]) -> Reply:
    key = args[1]
    words, fields = _options_and_fields(args, 2, WHEN_READING, 1)
    options = WriteOptions(words, 0, WHEN_READING)
    value = call.typed(key, Hash) or Hash()
    when = options.deadline(call, "hgetex", 0)
    found = _values(value, fields)
    if options.lifetime == b"PERSIST":
        deadlines.persist(call, key, value, list(found))
    elif when != NO_DEADLINE:
        deadlines.set_deadlines(call, key, value, list(found), when)
        if call.is_past(when):
            return [found.pop(field, None) for field in fields]
    return [found.get(field) for field in fields]


@command(
    "hsetex",
    f"key [NX|XX] [FNX|FXX] [{TIME_SYNTAX}|KEEPTTL] FIELDS numfields field value [field value ...]",
    -6, "write denyoom fast @hash", Keys(UPDATE), about="Set fields and their deadlines.",
)  # fmt: skip
def hsetex(call: Call, args: list[bytes]) -> Reply:
    key = args[1]
    words, pairs = _options_and_fields(args, 2, _HSETEX_OPTIONS, 2)
    options = WriteOptions(words, 0, _HSETEX_OPTIONS)
    value = call.typed(key, Hash)
    if options.condition and (value is None) == (options.condition == b"XX"):
        return 0
    when = options.deadline(call, "hsetex", 0)
    fields = pairs[::2]
    if options.field_condition:
        wanted = options.field_condition == b"FXX"
        if any((value is not None and value.contains(field)) != wanted for field in fields):
            return 0
    if value is None:
        value = hash_of(pairs)
        if when != NO_DEADLINE and not call.is_past(when):
            set_field_deadlines(value, fields, when)
        call.put(key, value)
    else:
        then = partial(_renew_deadlines, call, key, value, fields, when)
        put_members(value, fields, pairs[1::2], None if options.lifetime == b"KEEPTTL" else then)
    call.changed(key, events.HASH, b"hset")
    if when == NO_DEADLINE:
        deadlines.record_keeping(call, key, value, pairs)
    else:
        _report_until(call, key, value, pairs, when)
    return 1


def _renew_deadlines(call: Call, key: bytes, value: Hash, fields: list[bytes], when: int) -> None:
    if when == NO_DEADLINE:
        deadlines.overwritten(call, key, value, fields)
    elif call.is_past(when):
        # After this, removing the fields needs no memory.
        clear_deadlines(call, key, value, fields)
    else:
        deadlines.store_deadlines(call, key, value, fields, when)


def _report_until(call: Call, key: bytes, value: Hash, pairs: list[bytes], when: int) -> None:
    call.notify(key, events.HASH, b"hexpire")
    if call.is_past(when):
        deadlines.expire_now(call, key, value, pairs[::2])
    else:
        deadlines.record_values(call, key, [b"PXAT", format_integer(when)], pairs)


def _expire(call: Call, args: list[bytes], unit: int, base: int, name: str) -> Reply:
    words, fields = _options_and_fields(args, 3, CONDITIONS, 1)
    conditions = parse_conditions(words)
    when = parse_deadline(args[2], unit, base, name, 0)
    value = call.typed(args[1], Hash) or Hash()
    outcome = _REMOVED if call.is_past(when) else _CHANGED
    results: list[Reply] = []
    # A field that is named again is judged as the first mention leaves it.
    chosen: dict[bytes, None] = {}
    for field in fields:
        if not value.contains(field) or (outcome == _REMOVED and field in chosen):
            results.append(_MISSING)
        elif allows(conditions, when if field in chosen else deadline_of(value, field), when):
            chosen[field] = None
            results.append(outcome)
        else:
            results.append(_UNCHANGED)
    deadlines.set_deadlines(call, args[1], value, list(chosen), when)
    return results


def _times_left(call: Call, args: list[bytes], unit: int, base: int) -> Reply:
    fields = _only_fields(args, SYNTAX_ERROR)
    value = call.typed(args[1], Hash) or Hash()
    return [
        time_left(deadline_of(value, field), unit, base) if value.contains(field) else _MISSING
        for field in fields
    ]


def _values(value: Hash, fields: list[bytes]) -> dict[bytes, bytes]:
    """Of the fields that exist. One that is named many times costs one copy."""
    return {
        field: text for field in dict.fromkeys(fields) if (text := value.get(field)) is not None
    }


def _only_fields(args: list[bytes], miscounted: str) -> list[bytes]:
    if args[2].upper() != b"FIELDS":
        raise CommandError(SYNTAX_ERROR)
    if integer(args[3]) != len(args) - 4:
        raise CommandError(miscounted)
    return args[4:]


def _options_and_fields(
    args: list[bytes], first: int, allowed: frozenset[bytes], width: int
) -> tuple[list[bytes], list[bytes]]:
    """Each field takes `width` words. Valkey has options before them; Redis, also after."""
    for position in range(first, len(args) - 1):
        if args[position].upper() == b"FIELDS":
            start = position + 2
            end = start + width * integer(args[position + 1])
            if start < end <= len(args) and (end == len(args) or args[end].upper() in allowed):
                return args[first:position] + args[end:], args[start:end]
            break
    raise CommandError(_MISCOUNTED)
