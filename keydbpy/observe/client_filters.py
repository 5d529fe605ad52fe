"""The filters that `CLIENT LIST` and `CLIENT KILL` choose connections by."""

from collections.abc import Callable
from typing import Final

from keydbpy.acl.users import Users
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.observe.clients import Describer, preferences_of, type_of
from keydbpy.protocol.numbers import integer, try_integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, to_bytes, to_text

SYNTAX: Final = (
    "[ID client-id [client-id ...]] [TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [USER username] "
    "[ADDR ip:port] [LADDR ip:port] [IP ip] [NAME name] [FLAGS flags] [LIB-NAME libname] "
    "[LIB-VER libver] [DB db] [CAPA capa] [IDLE seconds] [MAXAGE seconds] [SKIPME <YES | NO>]"
)

Test = Callable[[Client], bool]

# Those that compare a text. No connection matches one that is empty.
_TEXTS: Final[dict[bytes, Callable[[Client], bytes]]] = {
    b"ADDR": lambda client: to_bytes(client.address),
    b"LADDR": lambda client: to_bytes(client.local_address),
    b"IP": lambda client: to_bytes(client.address.rpartition(":")[0].strip("[]")),
    b"NAME": lambda client: client.name,
    b"LIB-NAME": lambda client: preferences_of(client).library,
    b"LIB-VER": lambda client: preferences_of(client).library_version,
}
_WITHOUT_OPPOSITE: Final = (b"IDLE", b"MAXAGE", b"SKIPME")
_TYPES: Final = {"slave": "replica", "primary": "master"}
# Valkey's, of which some are never set here.
_FLAGS: Final = frozenset("OSMPxbtRBdcuAUreTIiEN")


class Filters:
    """A connection must pass them all. `NOT-` before a filter's name turns it round."""

    def __init__(self, users: Users, describer: Describer, call: Call, words: list[bytes]) -> None:
        self._users: Final = users
        self._describer: Final = describer
        self._call: Final = call
        # Of a filter that is repeated the last counts, but ids add up.
        self._tests: Final[dict[bytes, Test]] = {}
        self._ids: Final[dict[bytes, set[int]]] = {}
        position = 0
        while position < len(words):
            position = self._take(words, position)

    def choose(self, clients: list[Client]) -> list[Client]:
        for name, test in self._tests.items():
            clients = [client for client in clients if test(client) != name.startswith(b"NOT-")]
        return clients

    def _take(self, words: list[bytes], position: int) -> int:
        name = words[position].upper()
        plain = name.removeprefix(b"NOT-")
        position += 1
        if position == len(words) or (name != plain and plain in _WITHOUT_OPPOSITE):
            raise CommandError(SYNTAX_ERROR)
        if plain != b"ID":
            self._tests[name] = self._test(name, plain, words[position])
            return position + 1
        ids = self._ids.setdefault(name, set())
        while position < len(words) and (number := try_integer(words[position])) is not None:
            ids.add(number)
            position += 1
        if min(ids, default=0) < 1:
            raise CommandError("ERR client-id should be greater than 0")
        self._tests[name] = lambda client: client.id in ids
        return position

    def _test(self, name: bytes, plain: bytes, value: bytes) -> Test:
        """It must not refer to this object: the cycle collector is off."""
        text, call, describer = to_text(value), self._call, self._describer
        if plain in _TEXTS:
            return lambda client: value != b"" and _TEXTS[plain](client) == value
        if plain == b"TYPE":
            kind = _TYPES.get(text.lower(), text.lower())
            if kind not in ("normal", "master", "replica", "pubsub"):
                raise CommandError(f"ERR Unknown client type '{text}'")
            return lambda client: type_of(client) == kind
        if plain == b"USER":
            if self._users.find(value) is None:
                raise CommandError(f"ERR No such user '{text}'")
            return lambda client: client.user.name == value
        if plain == b"FLAGS":
            flags = _letters(name, text, _FLAGS)
            return lambda client: flags <= set(describer.flags(client))
        if plain == b"CAPA":
            wanted = _letters(name, text, frozenset("r"))
            return lambda client: not wanted or preferences_of(client).follows_redirects
        if plain == b"DB":
            db = _database(call, name, value)
            return lambda client: client.db == db
        if plain in (b"IDLE", b"MAXAGE"):
            since = call.clock.monotonic() - _seconds(name, value)
            return lambda client: (
                (client.last_active if name == b"IDLE" else client.created) <= since
            )
        if plain == b"SKIPME" and text.lower() in ("yes", "no"):
            spared = call.client if text.lower() == "yes" else None
            return lambda client: client is not spared
        raise CommandError(SYNTAX_ERROR)


def _letters(name: bytes, text: str, known: frozenset[str]) -> set[str]:
    if not known.issuperset(text):
        what = name.removeprefix(b"NOT-").lower().decode()
        which = name.decode() if name.startswith(b"NOT-") else "provided"
        raise CommandError(f"ERR Unknown {what} found in the {which} filter: {text}")
    return set(text)


def _database(call: Call, name: bytes, value: bytes) -> int:
    db = integer(value, f"ERR {name.decode()} is not an integer or out of range")
    if not 0 <= db < call.keyspace.databases:
        highest = call.keyspace.databases - 1
        raise CommandError(f"ERR {name.decode()} number should be between 0 and {highest}")
    return db


def _seconds(name: bytes, value: bytes) -> int:
    seconds = integer(value, f"ERR {name.lower().decode()} is not an integer or out of range")
    if seconds <= 0:
        raise CommandError(f"ERR {name.lower().decode()} should be greater than 0")
    return seconds
