"""Real processes in one cluster, for tests and for `tools/cluster`."""

import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

import redis

from shards.routing import SLOTS
from tests.support.servers import WAIT_SECONDS, free_port, peer_program, wait_for


def node_flags(timeout_ms=2000):
    """For any server. The bus has a port of its own, because a free one plus 10,000 may not be."""
    return (
        "--cluster-enabled", "yes", "--cluster-port", free_port(),
        "--cluster-node-timeout", timeout_ms, "--repl-diskless-sync-delay", 0,
        "--repl-ping-replica-period", 1,
    )  # fmt: skip


class Line(NamedTuple):
    """Of `CLUSTER NODES`."""

    address: str
    flags: frozenset
    primary: str
    epoch: int
    slots: tuple


def ask(server, *words, **options):
    """One command on a connection of its own. The reply is text, and is not interpreted."""
    with server.client(decode_responses=True, protocol=2, **options) as client:
        client.response_callbacks.clear()
        return client.execute_command(*words)


def id_of(server):
    return ask(server, "CLUSTER", "MYID")


def fields(server, *words):
    return dict(line.split(":", 1) for line in ask(server, *words).splitlines() if ":" in line)


def lines(server):
    rows = [line.split() for line in ask(server, "CLUSTER", "NODES").splitlines()]
    return {
        row[0]: Line(
            row[1], frozenset(row[2].split(",")) - {"myself"}, row[3], int(row[6]), tuple(row[8:])
        )
        for row in rows
    }


def is_primary(server):
    return ask(server, "ROLE")[0] == "master"


def agree(servers):
    """Whether all are up, know each other, and give the same account of the cluster."""
    with suppress(redis.BusyLoadingError):
        if all(fields(one, "CLUSTER", "INFO")["cluster_state"] == "ok" for one in servers):
            first, *rest = map(lines, servers)
            return all(other == first for other in rest) and first.keys() >= {*map(id_of, servers)}
    return False


def settle(servers):
    # Each look costs every node several requests.
    wait_for(lambda: agree(servers) or time.sleep(0.05), "the nodes to agree")


def meet(server, other):
    bus_port = lines(other)[id_of(other)].address.partition("@")[2].partition(",")[0]
    ask(server, "CLUSTER", "MEET", "127.0.0.1", other.port, bus_port)


def replicate(replica, primary):
    wait_for(lambda: id_of(primary) in lines(replica), "the replica to know its primary")
    ask(replica, "CLUSTER", "REPLICATE", id_of(primary))


def await_sync(replica):
    def is_linked():
        return fields(replica, "INFO", "replication").get("master_link_status") == "up"

    wait_for(is_linked, "the replica to sync")


def form(primaries, replicas=()):
    """Share the slots out evenly. Replica N follows primary N modulo their count."""
    servers = [*primaries, *replicas]
    for index, server in enumerate(servers):
        ask(server, "CLUSTER", "SET-CONFIG-EPOCH", index + 1)
    for index, primary in enumerate(primaries):
        first, end = (SLOTS * at // len(primaries) for at in (index, index + 1))
        ask(primary, "CLUSTER", "ADDSLOTSRANGE", first, end - 1)
    for server in servers[1:]:
        meet(server, servers[0])
    for index, replica in enumerate(replicas):
        replicate(replica, primaries[index % len(primaries)])
    for replica in replicas:
        await_sync(replica)
    settle(servers)
    return servers


def tool(*words, wait=True):
    """`redis-cli --cluster`. With `wait`, it must succeed, and its output is returned."""
    line = [peer_program("redis-cli"), "--cluster", *map(str, words), "--cluster-yes"]
    if not wait:
        return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    done = subprocess.run(line, capture_output=True, text=True, timeout=10 * WAIT_SECONDS)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def address(server):
    return f"127.0.0.1:{server.port}"


def reshard(source, target, count, wait=True):
    ends = ("--cluster-from", id_of(source), "--cluster-to", id_of(target))
    return tool("reshard", address(source), *ends, "--cluster-slots", count, wait=wait)
