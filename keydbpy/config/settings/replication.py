"""Following a primary, and serving replicas."""

import re
from typing import NamedTuple

from keydbpy.config.setting import (
    INT32_MAX,
    MAX_PORT,
    Setting,
    boolean,
    declare,
    integer,
    memory,
    text,
)

_HOST = re.compile(r"[A-Za-z0-9._:%-]{1,255}")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def is_host(name: str) -> bool:
    """Whether it could be a host name or an IP address, and so is safe in `INFO` and the log."""
    return _HOST.fullmatch(name) is not None


def _parse_primary(value: str) -> Address | None:
    words = value.lower().split()
    if words in ([], ["no", "one"]):
        return None
    if len(words) != 2 or not is_host(words[0]):
        raise ValueError("argument must be a host and a port, or 'no one'")
    if not re.fullmatch(r"[0-9]{1,5}", words[1]) or int(words[1]) > MAX_PORT:
        raise ValueError("Invalid master port")
    return Address(value.split()[0], int(words[1]))


def _parse_announced_host(value: str) -> str:
    if value and not is_host(value):
        raise ValueError("argument must be a host name or an IP address")
    return value


REPLICAOF: Setting[Address | None] = declare(
    "replicaof",
    None,
    "The host and port of the primary to follow. `REPLICAOF` changes it.",
    _parse_primary,
    lambda primary: "" if primary is None else f"{primary.host} {primary.port}",
    aliases=("slaveof",),
    mutable=False,
    many_words=True,
)
MASTERAUTH = text(
    "masterauth", "", "The password for the primary.", aliases=("primaryauth",), secret=True
)
MASTERUSER = text(
    "masteruser", "", "The ACL user to be on the primary.", aliases=("primaryuser",), secret=True
)
REPL_BACKLOG_SIZE = memory(
    "repl-backlog-size",
    2**20,
    "How much of the stream is kept for replicas that reconnect, 16 KB at least.",
    low=1,
)
REPL_BACKLOG_TTL = integer(
    "repl-backlog-ttl",
    3600,
    "Seconds without a replica after which a primary frees its backlog. 0 means never.",
)
REPL_TIMEOUT = integer(
    "repl-timeout",
    60,
    "Seconds of silence after which either side drops a link.",
    low=1,
    high=INT32_MAX,
)
REPL_PING_PERIOD = integer(
    "repl-ping-replica-period",
    10,
    "Seconds between a primary's pings to its replicas.",
    low=1,
    high=INT32_MAX,
    aliases=("repl-ping-slave-period",),
)
REPLICA_READ_ONLY = boolean(
    "replica-read-only", True, "A replica refuses clients' writes.", aliases=("slave-read-only",)
)
REPLICA_SERVE_STALE_DATA = boolean(
    "replica-serve-stale-data",
    True,
    "A replica answers reads while its link is down.",
    aliases=("slave-serve-stale-data",),
)
REPLICA_PRIORITY = integer(
    "replica-priority",
    100,
    "Sentinel promotes the replica with the lowest number, and never one with 0.",
    high=INT32_MAX,
    aliases=("slave-priority",),
)
REPLICA_ANNOUNCED = boolean("replica-announced", True, "Sentinel tells clients of this replica.")
REPLICA_ANNOUNCE_IP = declare(
    "replica-announce-ip",
    "",
    "The address that the primary lists for this replica, if not the one that it sees.",
    _parse_announced_host,
    str,
    aliases=("slave-announce-ip",),
)
REPLICA_ANNOUNCE_PORT = integer(
    "replica-announce-port",
    0,
    "The port that the primary lists for this replica, if not the one that it listens on.",
    high=MAX_PORT,
    aliases=("slave-announce-port",),
)
MIN_REPLICAS_TO_WRITE = integer(
    "min-replicas-to-write",
    0,
    "A primary with fewer good replicas refuses writes and holds its jobs back.",
    high=INT32_MAX,
    aliases=("min-slaves-to-write",),
)
MIN_REPLICAS_MAX_LAG = integer(
    "min-replicas-max-lag",
    10,
    "A replica is good for this many seconds after it last reported. 0 turns the check off.",
    high=INT32_MAX,
    aliases=("min-slaves-max-lag",),
)
