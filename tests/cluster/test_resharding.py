"""The stock `redis-cli --cluster` and redis-py, on nodes whose jobs are running."""

from random import Random

import pytest

from tests.chaos.resharding import (
    SLOTS,
    WITH_APP,
    Jobs,
    Load,
    cluster_client,
    failover_rounds,
    six_nodes,
    tags,
)
from tests.support import clusters
from tests.support.clusters import address, ask, id_of, is_primary, reshard, tool
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow


def test_a_cluster_is_created_grown_resharded_rebalanced_fixed_and_shrunk(start_node, peer):
    peer("redis-cli")
    # The tool goes on sending SETSLOT to a node that it has emptied, which a replica would refuse.
    flags = ("--cluster-allow-replica-migration", "no")
    *founders, extra = nodes = [start_node(*WITH_APP, *flags) for _ in range(4)]
    first, entry = founders[0], address(founders[0])
    tool("create", *map(address, founders))
    clusters.settle(founders)
    jobs, load = Jobs(nodes, 2 * SLOTS), Load(founders)
    tool("add-node", address(extra), entry)
    clusters.settle(nodes)
    # redis-py cannot follow an ASK to a node that had no slot when it last looked.
    reshard(founders[1], extra, 1)
    clusters.settle(nodes)
    load.client.nodes_manager.initialize()
    reshard(first, extra, SLOTS // 2)
    assert jobs.slots_of(extra) == SLOTS // 2

    slot, tag = SLOTS // 2, tags()[SLOTS // 2]
    ask(extra, "CLUSTER", "SETSLOT", slot, "IMPORTING", id_of(first))
    ask(first, "CLUSTER", "SETSLOT", slot, "MIGRATING", id_of(extra))
    ask(first, "MIGRATE", "127.0.0.1", extra.port, f"{{{tag}}}job:{slot}", 0, 9000)
    tool("fix", entry)
    clusters.settle(nodes)
    jobs.check_running()

    tool("rebalance", entry, "--cluster-weight", f"{id_of(extra)}=0", "--cluster-threshold", 0.01)
    clusters.settle(nodes)
    assert jobs.slots_of(extra) == 0
    tool("del-node", entry, id_of(extra))
    assert "All 16384 slots covered" in tool("check", entry)
    jobs.check_running()
    assert load.finish() > SLOTS


def test_jobs_and_a_client_go_on_after_a_failover_in_the_middle_of_a_move(tmp_path, peer):
    peer("redis-cli")
    with six_nodes(tmp_path, 2000) as servers, cluster_client(servers) as client:
        client.set("{b}before", 1)
        failover_rounds(servers, 1, 2 * SLOTS, Random(1), lambda line: None)
        assert not all(map(is_primary, servers[:3]))
        for tag in tags():
            name = f"{{{tag}}}task"
            assert client.execute_command("JOB", "SET", name, "IN", 0, "TASK", "q", tag)
            wait_for(lambda name=name: client.execute_command("JOB", "INFO", name)["open"])
        assert client.get("{b}before") == "1"
