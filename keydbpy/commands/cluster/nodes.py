"""The subcommands of CLUSTER that change its nodes, their roles and their epochs."""

from functools import partial
from ipaddress import ip_address

from keydbpy.cluster.cluster import Cluster
from keydbpy.commands.arguments import misused, optional_last
from keydbpy.config.setting import MAX_PORT
from keydbpy.config.settings.cluster import BUS_PORT_OFFSET
from keydbpy.engine import databases
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply, Status, to_text

CHANGES_CLUSTER = "admin stale no_async_loading exclusive"
_USES = (Cluster,)
_MOST_QUOTED = 128


@command(
    "cluster|meet",
    "ip port [bus-port]",
    -4,
    CHANGES_CLUSTER,
    about="Join this node's cluster with another's.",
    uses=_USES,
)
def meet(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    node = cluster.node()
    if len(args) > 5:
        raise misused(args)
    host, *numbers = [to_text(word[:_MOST_QUOTED]) for word in args[2:]]
    port = integer(args[3], f"ERR Invalid base port specified: {numbers[0]}")
    bus_port = port + BUS_PORT_OFFSET
    if len(args) == 5:
        bus_port = integer(args[4], f"ERR Invalid bus port specified: {numbers[1]}")
    ip = _normal_form(host)
    if not (ip and 0 < port <= MAX_PORT and 0 < bus_port <= MAX_PORT):
        raise CommandError(f"ERR Invalid node address specified: {host}:{numbers[0]}")
    with node.changing(call) as operator:
        operator.meet(ip, port, bus_port)
    return OK


@command(
    "cluster|forget",
    "node-id",
    3,
    CHANGES_CLUSTER,
    about="Remove a node from the cluster, on every node.",
    uses=_USES,
)
def forget(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().changing(call) as operator:
        operator.forget(args[2])
    return OK


@command(
    "cluster|replicate",
    "node-id",
    3,
    CHANGES_CLUSTER,
    about="Become a replica of a node.",
    uses=_USES,
)
def replicate(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().changing(call) as operator:
        operator.replicate(args[2], has_keys=call.keyspace.size(0) > 0)
    return OK


@command(
    "cluster|failover",
    "[FORCE | TAKEOVER]",
    -2,
    CHANGES_CLUSTER,
    about="Have this replica swap roles with its primary.",
    uses=_USES,
)
def failover(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    node, manner = cluster.node(), _option(args, b"FORCE", b"TAKEOVER")
    with node.changing(call) as operator:
        if manner == b"TAKEOVER":
            operator.take_over()
        else:
            operator.fail_over(force=manner == b"FORCE")
    return OK


@command(
    "cluster|reset",
    "[HARD | SOFT]",
    -2,
    "admin noscript stale exclusive",
    about="Forget all nodes and slots, and with `HARD` this node's id. A replica drops its data.",
    uses=_USES,
)
def reset(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    node, manner = cluster.node(), _option(args, b"HARD", b"SOFT")
    with node.changing(call) as operator:
        if operator.reset(hard=manner == b"HARD", has_keys=call.keyspace.size(0) > 0):
            # Its turn comes after the change of role, which has yet to be queued.
            call.after_commit(partial(call.after_commit, partial(_drop_data, call)))
    return OK


@command(
    "cluster|bumpepoch",
    "",
    2,
    CHANGES_CLUSTER,
    about="Give this node the highest epoch, without a vote.",
    uses=_USES,
)
def bump_epoch(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().changing(call) as operator:
        has_moved, epoch = operator.bump_epoch()
    return Status(b"%b %d" % (b"BUMPED" if has_moved else b"STILL", epoch))


@command(
    "cluster|set-config-epoch",
    "epoch",
    3,
    CHANGES_CLUSTER,
    about="Give a new node its first epoch.",
    uses=_USES,
)
def set_config_epoch(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    node, epoch = cluster.node(), integer(args[2])
    if epoch < 0:
        raise CommandError(f"ERR Invalid config epoch specified: {epoch}")
    with node.changing(call) as operator:
        operator.set_epoch(epoch)
    return OK


@command(
    "cluster|saveconfig", "", 2, CHANGES_CLUSTER, about="Write `nodes.conf` again.", uses=_USES
)
def save_config(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().changing(call) as operator:
        operator.save()
    return OK


def _normal_form(host: str) -> str:
    """Empty if it is not an IP address."""
    try:
        return "" if "%" in host else str(ip_address(host))
    except ValueError:
        return ""


def _option(args: list[bytes], *choices: bytes) -> bytes:
    word = optional_last(args, 2)
    if word is not None and word.upper() not in choices:
        raise CommandError(SYNTAX_ERROR)
    return (word or b"").upper()


def _drop_data(call: Call) -> None:
    call.stats.changes += databases.flush(call, [0])
    call.add_effect(0, [b"FLUSHALL"])
