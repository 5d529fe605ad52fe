"""Real Redis and Valkey nodes, in one cluster with ours."""

import shutil

import pytest

from tests.support import clusters
from tests.support.clusters import ask, await_sync, id_of, is_primary, lines, settle
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow

# In the first, second and third of three even shares of the slots.
KEYS = ("b", "c", "a")


def test_every_kind_of_node_replaces_every_other_by_vote_and_on_request(start_node):
    names = ("--cluster-announce-hostname", "node.example")
    families = ("keydbpy", "redis", "valkey", "valkey", "keydbpy", "keydbpy")
    nodes = [start_node(*names, family=family) for family in families]
    clusters.form(nodes[:3], nodes[3:])
    assert all(line.address.endswith(",node.example") for line in lines(nodes[0]).values())
    for index in range(3):
        primary, replica = nodes[index], nodes[index + 3]
        assert ask(primary, "CLUSTER", "MYSHARDID") == ask(replica, "CLUSTER", "MYSHARDID")
        ask(primary, "SET", KEYS[index], index)
        ask(replica, "CLUSTER", "FAILOVER")
        wait_for(lambda node=replica: is_primary(node), "the manual failover")
        # One at a time: Redis gives no second vote about a primary soon after one that was lost.
        settle(nodes)
        assert ask(replica, "GET", KEYS[index]) == str(index)

    await_sync(nodes[0])
    nodes[3].kill()
    wait_for(lambda: is_primary(nodes[0]), "our replica to replace Valkey")
    settle([node for node in nodes if node is not nodes[3]])
    await_sync(nodes[1])
    nodes[4].kill()
    wait_for(lambda: is_primary(nodes[1]), "Redis to replace our primary")
    for node in nodes[3:5]:
        node.start()
    settle(nodes)
    assert [is_primary(node) for node in nodes] == [True, True, False, False, False, True]
    assert [ask(nodes[index], "GET", KEYS[index]) for index in range(2)] == ["0", "1"]
    for node in nodes:
        assert "Received invalid" not in node.log()
        assert "Dropping a bus link" not in node.log()


def test_a_mixed_cluster_gives_the_same_replies_and_shares_messages_and_files(start_node):
    nodes = [start_node(family=family) for family in ("keydbpy", "redis", "valkey", "keydbpy")]
    ours, redis, valkey, replica = clusters.form(nodes[:3], nodes[3:])

    def described(node):
        shards = [
            (slots, sorted(one[: one.index("replication-offset")] + one[-2:] for one in members))
            for _, slots, _, members in ask(node, "CLUSTER", "SHARDS")
        ]
        counts = clusters.fields(node, "CLUSTER", "INFO")
        summary = {name: counts[name] for name in list(counts)[:8]}
        return ask(node, "CLUSTER", "SLOTS"), sorted(shards), summary

    wait_for(lambda: described(ours) == described(redis), "the same account")
    assert len(ask(ours, "CLUSTER", "SLOTS")[0]) == 4

    listeners = [node.client().pubsub() for node in nodes]
    for listener in listeners:
        listener.subscribe("news")
        assert listener.get_message(timeout=60)["type"] == "subscribe"
    for index, node in enumerate(nodes):
        text = bytes([index]) * 3_000_000
        node.client().publish("news", text)
        for listener in listeners:
            assert listener.get_message(timeout=60)["data"] == text

    forgotten = id_of(replica)
    before = lines(ours)
    for old, family in ((ours, "redis"), (valkey, "keydbpy"), (redis, "keydbpy")):
        directory = old.directory.with_name(f"{old.directory.name}-copy")
        shutil.copytree(old.directory, directory)
        identity = id_of(old)
        old.kill()
        nodes[nodes.index(old)] = new = start_node(family=family, directory=directory)
        assert id_of(new) == identity
        assert [line.slots for line in map(lines(new).get, before)] == [
            line.slots for line in before.values()
        ]
        settle(nodes)

    replica.kill()
    ask(nodes[1], "CLUSTER", "FORGET", forgotten)
    wait_for(lambda: forgotten not in lines(nodes[0]), "Redis to hear that a node is forgotten")
