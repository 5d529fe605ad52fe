"""Cluster mode."""

import re
from collections.abc import Callable
from ipaddress import ip_address

from keydbpy.config.setting import (
    INT32_MAX,
    MAX_PORT,
    Setting,
    boolean,
    choice,
    declare,
    integer,
    memory,
    parse_text,
)

BUS_PORT_OFFSET = 10_000
# Other nodes write these into their `nodes.conf`, where a space or a comma would end the field.
HOSTNAME = re.compile(r"[A-Za-z0-9.-]{0,255}")
NODE_NAME = re.compile(r"[A-Za-z0-9._/`-]{0,255}")


def _parse_hostname(value: str) -> str:
    if len(value) > 255:
        raise ValueError("Hostnames must be less than 256 characters")
    if not HOSTNAME.fullmatch(value):
        raise ValueError("Hostnames may only contain alphanumeric characters, hyphens or dots")
    return value


def _parse_node_name(value: str) -> str:
    if not NODE_NAME.fullmatch(value):
        raise ValueError("Announced human node name contained invalid character")
    return value


def _parse_announced_ip(value: str) -> str:
    # Deployments put short host names here, which Redis resolves.
    if len(value) > 45:
        raise ValueError("argument must be at most 45 characters")
    if not HOSTNAME.fullmatch(value):
        try:
            ip_address(value.partition("%")[0] if re.fullmatch(r"[\w:.%]+", value, re.A) else "")
        except ValueError:
            raise ValueError("argument must be an IP address or a host name") from None
    return value


def _parse_file(value: str) -> str:
    if not value:
        raise ValueError("argument must not be empty")
    return parse_text(value)


def _announced(name: str, about: str, parse: Callable[[str], str]) -> Setting[str]:
    return declare(f"cluster-announce-{name}", "", about, parse, str)


def _announced_port(name: str, what: str) -> Setting[int]:
    about = f"The {what} that this node gives out, if not the one that it listens on."
    return integer(f"cluster-announce-{name}", 0, about, high=MAX_PORT)


CLUSTER_ENABLED = boolean("cluster-enabled", False, "Be a node of a cluster.", mutable=False)
CLUSTER_CONFIG_FILE = declare(
    "cluster-config-file",
    "nodes.conf",
    "Where the node keeps what it knows of the cluster. It writes the file itself.",
    _parse_file,
    str,
    mutable=False,
)
CLUSTER_PORT = integer(
    "cluster-port",
    0,
    "The port of the bus. 0 means the clients' port plus 10,000.",
    high=MAX_PORT,
    mutable=False,
)
TLS_CLUSTER = boolean("tls-cluster", False, "Use TLS on the bus, and announce `tls-port` first.")
CLUSTER_NODE_TIMEOUT = integer(
    "cluster-node-timeout", 15000, "Milliseconds of silence after which a node is suspected."
)
CLUSTER_PING_INTERVAL = integer(
    "cluster-ping-interval",
    0,
    "The most milliseconds between pings to a node. 0 means half of `cluster-node-timeout`.",
)
CLUSTER_LINK_SENDBUF_LIMIT = memory(
    "cluster-link-sendbuf-limit",
    0,
    "A link of the bus is dropped once this much waits to be sent on it. 0 means 1 GB.",
)
CLUSTER_BLACKLIST_TTL = integer(
    "cluster-blacklist-ttl",
    60,
    "Seconds for which gossip cannot bring back a forgotten node.",
    high=INT32_MAX,
)
CLUSTER_MANUAL_FAILOVER_TIMEOUT = integer(
    "cluster-manual-failover-timeout",
    5000,
    "Milliseconds after which `CLUSTER FAILOVER` is given up.",
    low=1,
    high=INT32_MAX,
)
CLUSTER_REPLICA_NO_FAILOVER = boolean(
    "cluster-replica-no-failover",
    False,
    "This replica takes over only when `CLUSTER FAILOVER` tells it to.",
    aliases=("cluster-slave-no-failover",),
)
CLUSTER_REPLICA_VALIDITY_FACTOR = integer(
    "cluster-replica-validity-factor",
    10,
    "A replica cut off for more than this many node timeouts does not take over. 0 means no limit.",
    high=INT32_MAX,
    aliases=("cluster-slave-validity-factor",),
)
CLUSTER_ALLOW_REPLICA_MIGRATION = boolean(
    "cluster-allow-replica-migration",
    True,
    "A spare replica moves to a primary that has none, and a primary follows the node that took "
    "its last slot.",
)
CLUSTER_MIGRATION_BARRIER = integer(
    "cluster-migration-barrier",
    1,
    "How many working replicas a primary keeps when one of them moves away.",
    high=INT32_MAX,
)
CLUSTER_REQUIRE_FULL_COVERAGE = boolean(
    "cluster-require-full-coverage", True, "The cluster is down while any slot is not served."
)
CLUSTER_ALLOW_READS_WHEN_DOWN = boolean(
    "cluster-allow-reads-when-down", False, "Serve reads of own slots while the cluster is down."
)
CLUSTER_ALLOW_PUBSUBSHARD_WHEN_DOWN = boolean(
    "cluster-allow-pubsubshard-when-down",
    True,
    "Serve the shard channels of own slots while the cluster is down.",
)
CLUSTER_PREFERRED_ENDPOINT_TYPE = choice(
    "cluster-preferred-endpoint-type",
    "ip",
    "How redirects and `CLUSTER SLOTS` name a node.",
    ("ip", "hostname", "unknown-endpoint"),
)
CLUSTER_ANNOUNCE_IP = _announced(
    "ip",
    "The address that this node gives out, if not the one that others see.",
    _parse_announced_ip,
)
CLUSTER_ANNOUNCE_HOSTNAME = _announced("hostname", "This node's host name.", _parse_hostname)
CLUSTER_ANNOUNCE_HUMAN_NODENAME = _announced(
    "human-nodename", "A name for this node in the logs of all nodes.", _parse_node_name
)
CLUSTER_ANNOUNCE_PORT = _announced_port("port", "port for clients")
CLUSTER_ANNOUNCE_TLS_PORT = _announced_port("tls-port", "TLS port for clients")
CLUSTER_ANNOUNCE_BUS_PORT = _announced_port("bus-port", "port of the bus")
