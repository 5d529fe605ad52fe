"""Compares a string with a value or a digest, for the writes that depend on that."""

from typing import Final

from xxhash import xxh3_64_hexdigest

from keydbpy.commands.write_options import COMPARISONS
from keydbpy.datatypes.value import Value
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.engine.in_place import stored_string
from keydbpy.engine.keyspec import READ, Keys
from keydbpy.protocol.replies import CommandError, Reply

COMPARISON_SYNTAX: Final = "IFEQ value|IFNE value|IFDEQ digest|IFDNE digest"
_DIGEST_LENGTH: Final = 16


def compares(call: Call, key: bytes, comparison: bytes, operand: bytes) -> bool:
    """Whether one of the `COMPARISONS` holds. A missing key is unequal to everything."""
    value = stored_string(call, key)
    if value is None:
        equal = False
    elif comparison in (b"IFEQ", b"IFNE"):
        equal = value == operand
    elif len(operand) == _DIGEST_LENGTH:
        equal = _digest(value) == operand.lower()
    else:
        raise CommandError(f"ERR must be exactly {_DIGEST_LENGTH} hexadecimal characters")
    return equal == comparison.endswith(b"EQ")


@command(
    "digest", "key", 2, "readonly fast @string", Keys(READ),
    about="Return a string's 64-bit XXH3 hash, in hexadecimal.",
)  # fmt: skip
def digest(call: Call, args: list[bytes]) -> Reply:
    value = stored_string(call, args[1])
    return None if value is None else _digest(value)


@command(
    "delifeq", "key value", 3, "write fast @string", Keys("RM access delete"),
    about="Delete a key if it holds this string.",
)  # fmt: skip
def delifeq(call: Call, args: list[bytes]) -> Reply:
    return _delete(call, args[1]) if compares(call, args[1], b"IFEQ", args[2]) else 0


@command(
    "delex", f"key [{COMPARISON_SYNTAX}]", -2, "write fast @string",
    Keys("RW access delete variable_flags"),
    about="Delete a key if its string or digest is, or is not, the one given.",
)  # fmt: skip
def delex(call: Call, args: list[bytes]) -> Reply:
    if len(args) not in (2, 4):
        raise CommandError(wrong_arity("delex"))
    key = args[1]
    value = call.find(key)
    if value is None:
        return 0
    if len(args) == 2:
        return _delete(call, key)
    if isinstance(value, Value):
        raise CommandError("ERR Key should be of string type if conditions are specified")
    if args[2].upper() not in COMPARISONS:
        raise CommandError("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
    return _delete(call, key) if compares(call, key, args[2].upper(), args[3]) else 0


def _delete(call: Call, key: bytes) -> int:
    call.remove(key)
    call.changed(key, events.GENERIC, b"del")
    call.record([b"DEL", key])
    return 1


def _digest(value: bytes | bytearray) -> bytes:
    return xxh3_64_hexdigest(value).encode()
