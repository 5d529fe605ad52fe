"""Strings. One that is edited in place becomes a `bytearray`, so that edits cost their size."""

from typing import Final

from keydbpy.commands.comparisons import COMPARISON_SYNTAX, compares
from keydbpy.commands.deadlines import expire_at, parse_deadline, store_until
from keydbpy.commands.write_options import (
    COMPARISONS,
    TIME_SYNTAX,
    WHEN_READING,
    WHEN_STORING,
    WriteOptions,
)
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.engine.events import GENERIC, STRING
from keydbpy.engine.in_place import check_fits, editable, stored_string
from keydbpy.engine.keyspec import (
    INSERT,
    INSPECT,
    OVERWRITE,
    READ,
    READ_DELETE,
    READ_UPDATE,
    UPDATE,
    FoundKeys,
    Keys,
)
from keydbpy.protocol.numbers import integer, integer_between, try_integer
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply

_READ: Final = "readonly @string"
_FAST_READ: Final = "readonly fast @string"
_WRITE: Final = "write denyoom @string"
_FAST_WRITE: Final = "write denyoom fast @string"
_LONG: Final = 256
_SET_OPTIONS: Final = WHEN_STORING | COMPARISONS | {b"GET"}
_MAX_KEYS: Final = 2**31 - 1


@command("get", "key", 2, _FAST_READ, Keys(READ), about="Return a string.")
def get(call: Call, args: list[bytes]) -> Reply:
    return call.string(args[1])


@command(
    "set", f"key value [NX|XX|{COMPARISON_SYNTAX}] [GET] [{TIME_SYNTAX}|KEEPTTL]", -3, _WRITE,
    Keys("RW access update variable_flags"), about="Store a string, in place of any value.",
)  # fmt: skip
def set_(call: Call, args: list[bytes]) -> Reply:
    if len(args) > 3:
        return _set_with_options(call, args)
    key = args[1]
    call.put(key, args[2])
    call.changed(key, STRING, b"set")
    return OK


@command(
    "setnx", "key value", 3, _FAST_WRITE, Keys("OW insert"),
    about="Store a string if the key does not exist.",
)  # fmt: skip
def setnx(call: Call, args: list[bytes]) -> Reply:
    if call.get(args[1]) is not None:
        return 0
    _store(call, args[1], args[2])
    return 1


@command(
    "setex", "key seconds value", 4, _WRITE, Keys(OVERWRITE),
    about="Store a string for some seconds.",
)  # fmt: skip
def setex(call: Call, args: list[bytes]) -> Reply:
    when = parse_deadline(args[2], 1000, call.now(), "setex", 1)
    store_until(call, args[1], args[3], when)
    return OK


@command(
    "psetex", "key milliseconds value", 4, _WRITE, Keys(OVERWRITE),
    about="Store a string for some milliseconds.",
)  # fmt: skip
def psetex(call: Call, args: list[bytes]) -> Reply:
    when = parse_deadline(args[2], 1, call.now(), "psetex", 1)
    store_until(call, args[1], args[3], when)
    return OK


@command(
    "getset", "key value", 3, _FAST_WRITE, Keys(READ_UPDATE),
    about="Store a string and return the one before.",
)  # fmt: skip
def getset(call: Call, args: list[bytes]) -> Reply:
    old = call.string(args[1])
    _store(call, args[1], args[2])
    call.record([b"SET", args[1], args[2]])
    return old


@command(
    "getdel", "key", 2, "write fast @string", Keys(READ_DELETE),
    about="Return a string and delete its key.",
)  # fmt: skip
def getdel(call: Call, args: list[bytes]) -> Reply:
    key = args[1]
    value = call.string(key)
    if value is not None:
        call.remove(key)
        call.changed(key, GENERIC, b"del")
        call.record([b"DEL", key])
    return value


@command(
    "getex", f"key [{TIME_SYNTAX}|PERSIST]", -2, "write fast @string", Keys(READ_UPDATE),
    about="Return a string and change its deadline.",
)  # fmt: skip
def getex(call: Call, args: list[bytes]) -> Reply:
    key = args[1]
    options = WriteOptions(args, 2, WHEN_READING)
    value = call.string(key)
    if value is None:
        return None
    when = options.deadline(call, "getex", 1)
    if when != NO_DEADLINE:
        expire_at(call, key, when)
    elif options.lifetime == b"PERSIST" and call.clear_deadline(key):
        call.changed(key, GENERIC, b"persist")
        call.record([b"PERSIST", key])
    return value


@command(
    "mget", "key [key ...]", -2, _FAST_READ, Keys(READ, 1, -1), about="Return several strings."
)
def mget(call: Call, args: list[bytes]) -> Reply:
    values: list[Reply] = []
    # A key may be named any number of times, and must not cost a copy for each.
    long_strings: dict[bytes, bytes] = {}
    for position in range(1, len(args)):
        key = args[position]
        value = call.get(key)
        if isinstance(value, bytes) and len(value) < _LONG:
            values.append(value)
        elif isinstance(value, (bytes, bytearray)):
            if key not in long_strings:
                long_strings[key] = bytes(value)
            values.append(long_strings[key])
        else:
            values.append(None)
    return values


@command(
    "mset", "key value [key value ...]", -3, _WRITE, Keys(OVERWRITE, 1, -1, 2),
    about="Store several strings at once.",
)  # fmt: skip
def mset(call: Call, args: list[bytes]) -> Reply:
    if len(args) % 2 == 0:
        raise CommandError(wrong_arity("mset"))
    _store_pairs(call, args)
    return OK


@command(
    "msetnx", "key value [key value ...]", -3, _WRITE, Keys("OW insert", 1, -1, 2),
    about="Store several strings if none of the keys exists.",
)  # fmt: skip
def msetnx(call: Call, args: list[bytes]) -> Reply:
    if len(args) % 2 == 0:
        raise CommandError(wrong_arity("msetnx"))
    for key in args[1::2]:
        if call.get(key) is not None:
            return 0
    _store_pairs(call, args)
    return 1


def _msetex_keys(args: list[bytes]) -> list[int]:
    end = 2 + 2 * (try_integer(args[1]) or 0)
    return list(range(2, end, 2)) if end <= len(args) else []


@command(
    "msetex", f"numkeys key value [key value ...] [NX|XX] [{TIME_SYNTAX}|KEEPTTL]", -4, _WRITE,
    FoundKeys(OVERWRITE, _msetex_keys), about="Store several strings with one deadline.",
)  # fmt: skip
def msetex(call: Call, args: list[bytes]) -> Reply:
    end = 2 + 2 * integer_between(
        args[1], 1, _MAX_KEYS, "ERR invalid numkeys value or out of range"
    )
    if end > len(args):
        raise CommandError(SYNTAX_ERROR)
    options = WriteOptions(args, end, WHEN_STORING)
    when = options.deadline(call, "msetex", 1)
    for position in range(2, end, 2):
        if not _may_store(call, args[position], options):
            return 0
    for position in range(2, end, 2):
        _store_as_told(call, args[position], args[position + 1], options, when)
    return 1


@command("strlen", "key", 2, _FAST_READ, Keys(INSPECT), about="Return a string's length.")
def strlen(call: Call, args: list[bytes]) -> Reply:
    return len(stored_string(call, args[1]) or b"")


@command("substr", "key start end", 4, _READ, Keys(READ), about="An old name for GETRANGE.")
@command("getrange", "key start end", 4, _READ, Keys(READ), about="Return part of a string.")
def getrange(call: Call, args: list[bytes]) -> Reply:
    start = integer(args[2])
    end = integer(args[3])
    value = stored_string(call, args[1])
    if value is None or end < start < 0:
        return b""
    if start < 0:
        start = max(start + len(value), 0)
    if end < 0:
        end = max(end + len(value), 0)
    return bytes(value[min(start, len(value)) : min(end + 1, len(value))])


@command("append", "key value", 3, _FAST_WRITE, Keys(INSERT), about="Add to the end of a string.")
def append(call: Call, args: list[bytes]) -> Reply:
    key = args[1]
    value = stored_string(call, key)
    if value is None:
        call.put(key, args[2])
        length = len(args[2])
    else:
        length = _overwrite(call, key, value, len(value), args[2])
    call.changed(key, STRING, b"append")
    return length


@command(
    "setrange", "key offset value", 4, _WRITE, Keys(UPDATE),
    about="Overwrite part of a string, padding it with zeros if need be.",
)  # fmt: skip
def setrange(call: Call, args: list[bytes]) -> Reply:
    key = args[1]
    offset = integer(args[2])
    if offset < 0:
        raise CommandError("ERR offset is out of range")
    value = stored_string(call, key) or b""
    if not args[3]:
        return len(value)
    length = _overwrite(call, key, value, offset, args[3])
    call.changed(key, STRING, b"setrange")
    return length


def _set_with_options(call: Call, args: list[bytes]) -> Reply:
    key = args[1]
    options = WriteOptions(args, 3, _SET_OPTIONS)
    when = options.deadline(call, "set", 1)
    old = call.string(key) if options.get else None
    if not _may_store(call, key, options):
        return old
    _store_as_told(call, key, args[2], options, when)
    return old if options.get else OK


def _may_store(call: Call, key: bytes, options: WriteOptions) -> bool:
    if not options.condition:
        return True
    if options.condition in COMPARISONS:
        return compares(call, key, options.condition, options.operand)
    return (call.get(key) is None) == (options.condition == b"NX")


def _store_as_told(call: Call, key: bytes, value: bytes, options: WriteOptions, when: int) -> None:
    if when != NO_DEADLINE:
        store_until(call, key, value, when)
    else:
        keep = options.lifetime == b"KEEPTTL"
        call.put(key, value, keep)
        call.changed(key, STRING, b"set")
        call.record([b"SET", key, value, b"KEEPTTL"] if keep else [b"SET", key, value])


def _store(call: Call, key: bytes, value: bytes) -> None:
    call.put(key, value)
    call.changed(key, STRING, b"set")


def _store_pairs(call: Call, args: list[bytes]) -> None:
    for position in range(1, len(args), 2):
        try:
            _store(call, args[position], args[position + 1])
        except MemoryError:
            if position > 1:
                call.record([b"MSET"] + args[1:position])
            raise


def _overwrite(call: Call, key: bytes, value: bytes | bytearray, offset: int, part: bytes) -> int:
    """Returns the string's new length."""
    end = offset + len(part)
    check_fits(call, end)
    edited = editable(call, key, value, offset)
    edited[offset:end] = part
    return len(edited)
