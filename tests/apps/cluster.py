"""Moves slots and replaces primaries under BullMQ's queues."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

from redis.crc import key_slot

from tests.support import clusters
from tests.support.clusters import ask
from tests.support.servers import lasting_server, wait_for

# `reshard` takes a node's lowest slots, which here have the first two. The others stay put.
QUEUES = ["{06S}", "{Qi}", "{b}", "{c}", "{a}"]
MOVED_SLOTS = 20


def check(node, directory, environment):
    """Raises `AssertionError`."""
    assert [key_slot(name.encode()) < MOVED_SLOTS for name in QUEUES[:3]] == [True, True, False]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(
                lasting_server(directory / str(n), *clusters.node_flags(), "--server-threads", 2)
            )
            for n in range(6)
        ]
        first, second, _, first_replica, second_replica, _ = clusters.form(servers[:3], servers[3:])
        load = subprocess.Popen(
            [node, Path(__file__).with_name("bullmq_cluster.js"), str(second.port), *QUEUES],
            env=environment, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=stack.enter_context(open(directory / "workers.log", "w")),
        )  # fmt: skip
        stack.enter_context(load)
        stack.callback(load.kill)

        print("bullmq on a cluster", flush=True)
        _settle(load, "a steady cluster")
        _reshard(first, second)
        _settle(load, "a reshard")
        ask(first_replica, "CLUSTER", "FAILOVER")
        wait_for(lambda: clusters.is_primary(first_replica), "the manual failover")
        _settle(load, "a manual failover")
        second.kill()
        wait_for(lambda: clusters.is_primary(second_replica), "the election")
        _settle(load, "a killed primary", may_lose=True)


def _reshard(source, target):
    clusters.reshard(source, target, MOVED_SLOTS)
    assert ask(target, "CLUSTER", "COUNTKEYSINSLOT", key_slot(QUEUES[0].encode()))


def _settle(load, what, may_lose=False):
    """A primary that is killed may not have passed on the last write of each of its queues."""
    print(file=load.stdin, flush=True)
    line = load.stdout.readline()
    assert line, f"BullMQ did not get over {what}"
    counts = json.loads(line)
    said = ", ".join(f"{count} {name}" for name, count in counts.items())
    allowed = len(QUEUES) if may_lose else 0
    assert max(counts["lost"], counts["twice"], counts["refused"]) <= allowed, f"{what}: {said}"
    print(f"  ok: {what} ({said})", flush=True)
