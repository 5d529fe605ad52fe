"""The subcommands of DEBUG that put faults on the cluster bus."""

from keydbpy.cluster.cluster import Cluster
from keydbpy.engine.call import Call
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply


def drop_packets(cluster: Cluster, call: Call, kind: bytes) -> Reply:
    with cluster.node().changing(call) as operator:
        operator.ignore_packets(integer(kind))
    return OK


def close_link_on_drop(cluster: Cluster, call: Call, wanted: bytes) -> Reply:
    with cluster.node().changing(call) as operator:
        operator.hang_up_on_ignored(integer(wanted) != 0)
    return OK


def kill_links(cluster: Cluster, call: Call, action: bytes, way: bytes, node_id: bytes) -> Reply:
    way = way.upper()
    if action.upper() != b"KILL" or way not in (b"TO", b"FROM", b"ALL"):
        raise CommandError(SYNTAX_ERROR)
    with cluster.node().changing(call) as operator:
        whose = None if node_id.upper() == b"ALL" else node_id
        operator.drop_links(whose, outbound=way != b"FROM", inbound=way != b"TO")
    return OK
