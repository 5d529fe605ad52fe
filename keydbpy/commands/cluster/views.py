"""The subcommands of CLUSTER that describe it."""

from keydbpy.cluster.cluster import Cluster
from keydbpy.commands.introspection.help import help_for
from keydbpy.engine.call import Call
from keydbpy.engine.command import DECLARED, command
from keydbpy.protocol.replies import Reply, Verbatim

_USES = (Cluster,)


@command("cluster|info", "", 2, "stale", about="Sum up the cluster's state.", uses=_USES)
def info(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().looking() as reports:
        fields = reports.info(cluster.view.is_up)
    return Verbatim("".join([f"{name}:{value}\r\n" for name, value in fields.items()]).encode())


@command("cluster|help", "", 2, "loading stale", about="Print this help.", uses=_USES)
def help_(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    cluster.require()
    return help_for(DECLARED["cluster"])(call, args)


@command("cluster|myid", "", 2, "stale", about="Return this node's id.", uses=_USES)
def my_id(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().looking() as reports:
        return reports.own_id()


@command("cluster|myshardid", "", 2, "stale", about="Return this shard's id.", uses=_USES)
def my_shard_id(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().looking() as reports:
        return reports.own_shard()


@command("cluster|nodes", "", 2, "stale", about="Describe each node in a line.", uses=_USES)
def nodes(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().looking() as reports:
        return Verbatim(reports.nodes(call.origin.uses_tls).encode())


@command(
    "cluster|slaves", "node-id", 3, "admin stale", about="The older name of `REPLICAS`.", uses=_USES
)
@command(
    "cluster|replicas", "node-id", 3, "admin stale", about="Describe a node's replicas.", uses=_USES
)
def replicas(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().looking() as reports:
        return reports.replicas(args[2], call.origin.uses_tls)


@command(
    "cluster|slots", "", 2, "loading stale", about="List each run of slots' nodes.", uses=_USES
)
def slots(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().looking() as reports:
        return reports.slots(call.origin.uses_tls)


@command(
    "cluster|shards", "", 2, "loading stale", about="List each shard's slots and nodes.", uses=_USES
)
def shards(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().looking() as reports:
        return reports.shards()


@command("cluster|links", "", 2, "stale", about="List the connections of the bus.", uses=_USES)
def links(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().looking() as reports:
        return reports.links()


@command(
    "cluster|count-failure-reports",
    "node-id",
    3,
    "admin stale",
    about="Count the other primaries that cannot reach a node.",
    uses=_USES,
)
def count_failure_reports(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().looking() as reports:
        return reports.failure_reports(args[2])
