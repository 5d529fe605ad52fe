"""Where the server listens, and what one client may cost."""

import re
from typing import NamedTuple

from keydbpy.config.setting import INT32_MAX, MAX_PORT, declare, integer, memory, parse_bytes, text

_CLASSES = {"normal": "normal", "replica": "replica", "slave": "replica", "pubsub": "pubsub"}


class OutputLimit(NamedTuple):
    """A client is closed at `hard` bytes unsent, or after `seconds` at `soft`. 0 is no limit."""

    hard: int
    soft: int
    seconds: int


def _parse_output_limits(value: str) -> dict[str, OutputLimit]:
    words = value.split()
    if not words or len(words) % 4:
        raise ValueError("Wrong number of arguments in buffer limit configuration.")
    limits = {}
    for start in range(0, len(words), 4):
        name, hard, soft, seconds = words[start : start + 4]
        if name.lower() not in _CLASSES:
            raise ValueError("Invalid client class specified in buffer limit configuration.")
        if not re.fullmatch("[0-9]{1,9}", seconds):
            raise ValueError("Error in soft_seconds setting in buffer limit configuration.")
        sizes = [min(parse_bytes(size), 2**62) for size in (hard, soft)]
        limits[_CLASSES[name.lower()]] = OutputLimit(sizes[0], sizes[1], int(seconds))
    return limits


def _render_output_limits(limits: dict[str, OutputLimit]) -> str:
    words = [f"{name} {hard} {soft} {seconds}" for name, (hard, soft, seconds) in limits.items()]
    return " ".join(words).replace("replica", "slave")


def _parse_mode(value: str) -> int:
    if not re.fullmatch("0?[0-7]{1,3}", value):
        raise ValueError("argument must be an octal mode such as 700")
    return int(value, 8)


PORT = integer("port", 6379, "The TCP port. 0 means none.", high=MAX_PORT, mutable=False)
BIND = text(
    "bind",
    "127.0.0.1 -::1",
    "Addresses to listen on. One with a leading `-` may be unavailable.",
    mutable=False,
    many_words=True,
)
UNIXSOCKET = text("unixsocket", "", "The path of a Unix socket to listen on.", mutable=False)
UNIXSOCKETPERM = declare(
    "unixsocketperm",
    0,
    "The Unix socket's mode, in octal. 0 leaves it to the umask.",
    _parse_mode,
    "{:o}".format,
    mutable=False,
)
TCP_BACKLOG = integer(
    "tcp-backlog",
    511,
    "How many connections may wait to be accepted.",
    high=INT32_MAX,
    mutable=False,
)
TCP_KEEPALIVE = integer(
    "tcp-keepalive", 300, "Seconds of silence before a peer is probed. 0 means never.", high=32767
)
MAXCLIENTS = integer("maxclients", 10_000, "The most clients at one time.", low=1, high=INT32_MAX)
TIMEOUT = integer(
    "timeout", 0, "Seconds after which an idle client is closed. 0 means never.", high=INT32_MAX
)
PROTO_MAX_BULK_LEN = memory(
    "proto-max-bulk-len", 512 * 2**20, "The largest argument or string.", low=2**20
)
CLIENT_QUERY_BUFFER_LIMIT = memory(
    "client-query-buffer-limit", 2**30, "The most unserved input of one client.", low=2**20
)
CLIENT_OUTPUT_BUFFER_LIMIT = declare(
    "client-output-buffer-limit",
    {
        "normal": OutputLimit(0, 0, 0),
        "replica": OutputLimit(256 * 2**20, 64 * 2**20, 60),
        "pubsub": OutputLimit(32 * 2**20, 8 * 2**20, 60),
    },
    "`class hard soft seconds`: close a client with `hard` bytes unsent, or `soft` for that long.",
    _parse_output_limits,
    _render_output_limits,
    many_words=True,
    merge=lambda old, new: old | new,
)
