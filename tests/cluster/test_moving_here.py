"""A real Valkey cluster is moved here under load, by the steps of docs/migrating.md."""

import subprocess
import threading
import time
from itertools import count

import pytest
import redis

from tests.support import clusters
from tests.support.clusters import ask, await_sync, id_of, is_primary, lines, settle
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow

KEYS = 120
PATIENT = ("--cluster-node-timeout", 15_000, "--cluster-ping-interval", 100)


def write(client, number):
    key = number % KEYS
    if key % 6 == 0:
        return client.incr(f"counter:{key}")
    if key % 6 == 1:
        return client.rpush(f"list:{key}", number)
    if key % 6 == 2:
        return client.hset(f"hash:{key}", number, "x" * (number % 200))
    if key % 6 == 3:
        return client.zadd(f"zset:{key}", {number: number / 7})
    if key % 6 == 4:
        return client.xadd(f"stream:{key}", {"n": number}, id=f"{number}-1")
    return client.set(f"string:{key}", number, pxat=4_000_000_000_000 + number)


def contents(nodes):
    readers = {
        "counter": ["GET"], "string": ["GET"], "list": ["LRANGE", 0, -1], "hash": ["HGETALL"],
        "zset": ["ZRANGE", 0, -1, "WITHSCORES"], "stream": ["XRANGE", "-", "+"],
    }  # fmt: skip
    found = {}
    for client in (node.client(decode_responses=True, protocol=3) for node in nodes):
        for key in client.scan_iter():
            name, *rest = readers[key.partition(":")[0]]
            found[key] = client.execute_command(name, key, *rest), client.pexpiretime(key)
    return found


class Load(threading.Thread):
    """One ordinary cluster client. Any error that reaches it ends it."""

    def __init__(self, node):
        super().__init__(daemon=True)
        self.client = redis.RedisCluster("127.0.0.1", node.port)
        self.done, self.is_wanted = 0, True

    def run(self):
        for number in count():
            if not self.is_wanted:
                return
            write(self.client, number)
            self.done += 1
            time.sleep(0.001)

    def go_on(self):
        goal = self.done + KEYS
        wait_for(lambda: self.done >= goal or not self.is_alive(), "more writes")
        assert self.is_alive()


def test_a_valkey_cluster_is_replaced_node_by_node_with_no_error_and_no_lost_write(
    start_node, start_peer, peer
):
    def cli(*words):
        subprocess.run([peer("valkey-cli"), "--cluster", *words], check=True, timeout=60)

    old = [start_node(*PATIENT, family="valkey") for _ in range(6)]
    clusters.form(old[:3], old[3:])
    load = Load(old[0])
    load.start()
    nodes, new = list(old), []

    def add_replica_of(primary):
        node = start_node(*PATIENT)
        places = (f"127.0.0.1:{one.port}" for one in (node, primary))
        cli("add-node", *places, "--cluster-replica", "--cluster-primary-id", id_of(primary))
        await_sync(node)
        nodes.append(node)
        new.append(node)
        settle(nodes)
        return node

    for primary, replica in zip(old[:3], old[3:], strict=True):
        load.go_on()
        successor = add_replica_of(primary)
        ask(successor, "CLUSTER", "FAILOVER")
        wait_for(lambda node=successor: is_primary(node), "the failover")
        settle(nodes)
        add_replica_of(successor)
        load.go_on()
        for leaver in (primary, replica):
            identity = id_of(leaver)
            cli("del-node", f"127.0.0.1:{successor.port}", identity)
            nodes.remove(leaver)
            leaver.stop()
    load.go_on()
    load.is_wanted = False
    load.join(60)
    load.client.close()

    settle(new)
    assert lines(new[0]).keys() == set(map(id_of, new))
    cli("check", f"127.0.0.1:{new[0].port}")
    model = start_peer("valkey")
    pipeline = model.client().pipeline(transaction=False)
    for number in range(load.done):
        write(pipeline, number)
    pipeline.execute()
    assert contents(new[::2]) == contents([model])
    for primary, replica in zip(new[::2], new[1::2], strict=True):
        digest = ask(primary, "DEBUG", "DIGEST")
        wait_for(lambda node=replica, wanted=digest: ask(node, "DEBUG", "DIGEST") == wanted)
