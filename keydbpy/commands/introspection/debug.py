"""DEBUG: the few aids that tests of clients and of the server lean on."""

import time
from collections.abc import Callable, Container
from typing import NamedTuple

from keydbpy.cluster.cluster import Cluster
from keydbpy.commands.arguments import misused
from keydbpy.commands.introspection import debug_cluster
from keydbpy.config.settings.general import ACTIVE_EXPIRE
from keydbpy.config.settings.observation import ENABLE_DEBUG_COMMAND
from keydbpy.config.settings.persistence import DBFILENAME
from keydbpy.connections.addresses import is_local
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.persistence.digest import digest_of_all, digest_of_key
from keydbpy.persistence.loading import LoadError
from keydbpy.persistence.persistence import Persistence
from keydbpy.protocol.encoder import encode_reply
from keydbpy.protocol.numbers import double, integer, non_negative
from keydbpy.protocol.replies import (
    OK,
    BigNumber,
    ByVersion,
    CommandError,
    Encoded,
    ErrorReply,
    Push,
    Reply,
    SetReply,
    Status,
    Verbatim,
)

MAX_SLEEP_SECONDS = 3600
MAX_POPULATED_KEYS = 1_000_000
MAX_POPULATED_BYTES = 2**29

_AFTER_ATTRIBUTE = b"Some real reply following the attribute"
_ATTRIBUTE = b"|" + encode_reply({"key-popularity": ["key:123", 90]}, 3)[1:]
# The values are Redis's, because client libraries' tests expect them.
_SAMPLES: dict[bytes, Reply] = {
    b"string": b"Hello World",
    b"integer": 12345,
    b"double": 3.141,
    b"bignum": BigNumber(b"1234567999999999999999999999999999999"),
    b"null": None,
    b"array": [0, 1, 2],
    b"set": SetReply([0, 1, 2]),
    b"map": {0: False, 1: True, 2: False},
    b"attrib": ByVersion(_AFTER_ATTRIBUTE, Encoded(_ATTRIBUTE + encode_reply(_AFTER_ATTRIBUTE, 3))),
    b"push": b"Some real reply following the push reply",
    b"verbatim": Verbatim(b"This is a verbatim\nstring"),
    b"true": True,
    b"false": False,
}


@command(
    "debug",
    "subcommand [argument ...]",
    -2,
    "admin noscript loading stale exclusive",
    about="Aids for tests, if enable-debug-command allows them.",
    uses=(Cluster, Persistence),
)
def debug(cluster: Cluster, persistence: Persistence, call: Call, args: list[bytes]) -> Reply:
    _check_allowed(call)
    word = args[1].upper()
    if word == b"HELP" and len(args) == 2:
        lines = ["DEBUG <subcommand> <argument>. Subcommands are:"]
        for name, aid in _AIDS.items():
            lines += [f"{name.decode()} {aid.argument}".rstrip(), f"    {aid.about}"]
        return [Status(line.encode()) for line in lines]
    if word not in _AIDS or len(args) - 2 not in _AIDS[word].counts:
        raise misused(args)
    parts = [part for part in (cluster, persistence) if type(part) is _AIDS[word].uses]
    return _AIDS[word].run(*parts, call, *args[2:])


def _check_allowed(call: Call) -> None:
    allowed = call.config[ENABLE_DEBUG_COMMAND]
    if allowed == "no" or (allowed == "local" and not is_local(call.origin)):
        raise CommandError(
            'ERR DEBUG command not allowed. If the enable-debug-command option is set to "local", '
            "you can run it from a local connection, otherwise you need to set this option in "
            "the configuration file, and then restart the server."
        )


def _sleep(call: Call, argument: bytes) -> Reply:
    seconds = double(argument)
    if not 0 <= seconds <= MAX_SLEEP_SECONDS:
        raise CommandError(f"ERR the time must be from 0 to {MAX_SLEEP_SECONDS} seconds")
    time.sleep(seconds)
    # Keys are to expire across the sleep, even inside a transaction.
    call.unit.begin()
    return OK


def _set_active_expire(call: Call, argument: bytes) -> Reply:
    enabled = integer(argument) != 0
    call.config.set(ACTIVE_EXPIRE, enabled)
    return OK


def _error(call: Call, argument: bytes) -> Reply:
    return ErrorReply(argument)


def _protocol(call: Call, argument: bytes) -> Reply:
    kind = argument.lower()
    if kind not in _SAMPLES:
        names = b"|".join(_SAMPLES).decode()
        raise CommandError(
            f"ERR Wrong protocol type name. Please use one of the following: {names}"
        )
    if kind == b"push":
        if call.client.protocol == 2:
            raise CommandError("ERR RESP2 is not supported by this command")
        call.client.push(Push([b"server-cpu-usage", 42]))
    return _SAMPLES[kind]


def _populate(call: Call, count: bytes, prefix: bytes = b"key", size: bytes = b"0") -> Reply:
    keys, length = non_negative(count), non_negative(size)
    if keys > MAX_POPULATED_KEYS or keys * (len(prefix) + length) > MAX_POPULATED_BYTES:
        raise CommandError(f"ERR at most {MAX_POPULATED_KEYS} keys and 512 MB at a time")
    if call.status.is_held:
        raise CommandError("ERR this server takes no writes just now")
    call.writing = True
    for number in range(keys):
        key, value = b"%b:%d" % (prefix, number), b"value:%d" % number
        if call.find(key) is None:
            value = value[:length].ljust(length, b"\0") if length else value
            call.put(key, value)
            call.changed_by_server(key)
            call.add_effect(call.db, [b"SET", key, value])
    return OK


def _reload(persistence: Persistence, call: Call, *options: bytes) -> Reply:
    if [option.upper() for option in options] != [b"NOSAVE"]:
        raise CommandError("ERR send SAVE, and then DEBUG RELOAD NOSAVE")
    if call.is_recording() or call.status.is_held or persistence.engine.routes is not None:
        raise CommandError("ERR only a primary with no AOF, replica or cluster can reload")
    try:
        persistence.loader.reload_snapshot(call, call.config[DBFILENAME])
    except LoadError as error:
        raise CommandError(f"ERR {error}") from None
    return OK


class _Aid(NamedTuple):
    run: Callable[..., Reply]
    argument: str
    about: str
    # How many arguments it takes.
    counts: Container[int] = (1,)
    # The part of the server that it is given first.
    uses: type | None = None


_AIDS = {
    b"SLEEP": _Aid(_sleep, "seconds", "Hold every lock for that long."),
    b"SET-ACTIVE-EXPIRE": _Aid(_set_active_expire, "<0 | 1>", "Set active-expire-enabled."),
    b"ERROR": _Aid(_error, "text", "Return that text as an error."),
    b"PROTOCOL": _Aid(_protocol, "type", "Return a sample of one of RESP3's types."),
    b"DIGEST": _Aid(
        lambda call: Status(digest_of_all(call)), "", "Return a fingerprint of all data.", (0,)
    ),
    b"DIGEST-VALUE": _Aid(
        lambda call, *keys: [Status(digest_of_key(call, key)) for key in keys],
        "[key ...]",
        "Return a fingerprint of each key's value.",
        range(2**31),
    ),
    b"POPULATE": _Aid(
        _populate, "count [prefix [size]]", "Add the strings key:0, key:1 and so on.", (1, 2, 3)
    ),
    b"RELOAD": _Aid(
        _reload, "NOSAVE", "Load the snapshot in place of the data.", range(3), uses=Persistence
    ),
    b"DROP-CLUSTER-PACKET-FILTER": _Aid(
        debug_cluster.drop_packets,
        "type",
        "Take no notice of the bus's packets of that type: -1 for none, -2 for all.",
        uses=Cluster,
    ),
    b"CLOSE-CLUSTER-LINK-ON-PACKET-DROP": _Aid(
        debug_cluster.close_link_on_drop,
        "<0 | 1>",
        "Also close the link that such a packet came on.",
        uses=Cluster,
    ),
    b"CLUSTERLINK": _Aid(
        debug_cluster.kill_links,
        "KILL <TO | FROM | ALL> <node-id | ALL>",
        "Close links of the bus.",
        (3,),
        uses=Cluster,
    ),
}
