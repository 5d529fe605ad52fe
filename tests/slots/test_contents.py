from collections import Counter
from random import Random

from keydbpy.keyspace.table import Table
from shards.routing import key_slot
from tests.slots.conftest import FAR, OTHER, M


def test_a_table_counts_its_keys_by_slot_whenever_it_is_first_asked():
    chance, table = Random(1), Table(0, 0)
    names = [key for n in range(3000) if key_slot(key := b"{%d}%d" % (n % 900, n)) % 32 == 0]
    for step in range(600):
        name = chance.choice(names)
        table.put(name, b"") if chance.random() < 0.6 else table.remove(name)
        if step > 200 and step % 50 == 0:
            counts = Counter(map(key_slot, table.keys_in()))
            assert all(table.count_in_slot(key_slot(n)) == counts[key_slot(n)] for n in names)


def test_a_slot_is_listed_batch_by_batch_among_the_other_keys_of_its_stripe(trio):
    node = trio.source
    neighbour = next(tag for n in range(999) if key_slot(tag := b"%d" % n) % 32 == M % 32)
    assert node("CLUSTER", "ADDSLOTS", key_slot(neighbour)) == "OK"
    node("MSET", *[word for n in range(3000) for word in (b"{%b}%d" % (neighbour, n), 1)])
    wanted = {f"{{m}}{n}" for n in range(200)}
    node("MSET", *[word for key in wanted for word in (key, 1)])
    assert node("CLUSTER", "COUNTKEYSINSLOT", M) == 200
    assert set(node("CLUSTER", "GETKEYSINSLOT", M, 999)) == wanted
    seen = []
    while keys := node("CLUSTER", "GETKEYSINSLOT", M, 30):
        assert keys == node("CLUSTER", "GETKEYSINSLOT", M, 30)
        seen += keys
        node("DEL", *keys)
    assert sorted(seen) == sorted(wanted)
    assert node("FLUSHALL") == "OK"
    assert node("CLUSTER", "COUNTKEYSINSLOT", key_slot(neighbour)) == 0


def test_a_slot_that_another_node_takes_loses_its_keys_here_and_on_the_replica(replicated):
    source, target = replicated.source, replicated.target
    source("SET {other}kept 1")
    source("SET {m}lost 1")
    source("JOB", "SET", "{m}dead", "IN", 0, "EVAL", "error('no')", 0)
    replicated.world.turn()
    assert source("CLUSTER", "COUNTKEYSINSLOT", M) == 2
    target("CLUSTER", "SETSLOT", M, "NODE", target.id)
    target("CLUSTER BUMPEPOCH")
    replicated.world.run_until(lambda: not source.owns(M))
    replicated.world.settle(source, replicated.replicas[0])
    for node in (source, replicated.replicas[0]):
        assert (node("KEYS *"), node("JOB DEAD 0")) == (["{other}kept"], ["0", []])


def test_at_its_start_a_node_claims_or_imports_the_slots_that_it_has_keys_in(trio):
    node = trio.source
    node("SET {m}a 1")
    node("SET {other}a 1")
    node("CLUSTER", "DELSLOTS", M, OTHER)
    node("CLUSTER", "SETSLOT", OTHER, "NODE", trio.target.id)
    node.kill()
    view = node.start().view
    assert node.owns(M) and not node.owns(FAR)
    assert {slot: peer.id for slot, peer in view.importing.items()} == {OTHER: trio.target.id}
