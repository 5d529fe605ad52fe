"""`OBJECT`, which describes a key's value without counting as a use of it."""

from typing import Final

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.lists import List
from keydbpy.datatypes.sets import Set, are_few_integers
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.datatypes.value import Stored, type_name
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import INSPECT, Keys
from keydbpy.memory.frequencies import Frequencies
from keydbpy.protocol.numbers import try_integer
from keydbpy.protocol.replies import CommandError, Reply

_TRAITS: Final = "readonly @keyspace"
_KEY: Final = Keys(INSPECT, 2)
# Where Redis changes encoding, with its default settings.
_LISTPACK_TEXT_LENGTH: Final = 64
_EMBEDDED_LENGTH: Final = 44
_LISTPACK_BYTES: Final = 8192
_LISTPACK_ENTRY_BYTES: Final = 2
# Clients match on Redis's wording.
_SWITCHING: Final = (
    "Please note that when switching between policies at runtime LRU and LFU data will take "
    "some time to adjust."
)


@command(
    "object|encoding", "key", 3, _TRAITS, _KEY,
    about="Name the encoding that Redis uses for a value of this size.",
)  # fmt: skip
def encoding(call: Call, args: list[bytes]) -> Reply:
    value = call.peek(args[2])
    return None if value is None else _encoding(value)


@command("object|refcount", "key", 3, _TRAITS, _KEY, about="Return 1: keys share no values.")
def refcount(call: Call, args: list[bytes]) -> Reply:
    return None if call.peek(args[2]) is None else 1


@command(
    "object|idletime",
    "key",
    3,
    _TRAITS,
    _KEY,
    about="Return the seconds since a key was used.",
    uses=(Frequencies,),
)
def idletime(frequencies: Frequencies, call: Call, args: list[bytes]) -> Reply:
    key = args[2]
    if call.peek(key) is None:
        return None
    if frequencies.active:
        raise CommandError(
            f"ERR An LFU maxmemory policy is selected, idle time not tracked. {_SWITCHING}"
        )
    last_used = call.table(key).last_used(key)
    if last_used == 0:
        # It was loaded, so it has been idle for as long as the server has run.
        return int(call.clock.monotonic() - call.status.started)
    return max(call.now() // 1000 - last_used, 0)


@command(
    "object|freq", "key", 3, _TRAITS, _KEY,
    about="Return a key's logarithmic count of uses, under an LFU policy.", uses=(Frequencies,),
)  # fmt: skip
def freq(frequencies: Frequencies, call: Call, args: list[bytes]) -> Reply:
    if call.peek(args[2]) is None:
        return None
    if not frequencies.active:
        raise CommandError(
            "ERR An LFU maxmemory policy is not selected, access frequency not tracked. "
            + _SWITCHING
        )
    return frequencies.count(call, args[2])


def _encoding(value: Stored) -> bytes:
    if isinstance(value, bytes):
        if try_integer(value) is not None:
            return b"int"
        return b"embstr" if len(value) <= _EMBEDDED_LENGTH else b"raw"
    if isinstance(value, List):
        return b"listpack" if _fits_listpack(value) else b"quicklist"
    if isinstance(value, (Set, Hash, SortedSet)):
        if value.is_small():
            texts = value.flat() if isinstance(value, Hash) else value.members()
            if isinstance(value, Set) and are_few_integers(texts):
                return b"intset"
            if max(map(len, texts), default=0) <= _LISTPACK_TEXT_LENGTH:
                return b"listpack"
        return b"skiplist" if isinstance(value, SortedSet) else b"hashtable"
    return b"stream" if type_name(value) == b"stream" else b"raw"


def _fits_listpack(value: List) -> bool:
    overhead = value.length() * _LISTPACK_ENTRY_BYTES
    room = _LISTPACK_BYTES - overhead
    return room >= 0 and sum(map(len, value.elements())) <= room
