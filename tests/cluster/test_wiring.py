"""Real processes: the start, the commands, TLS, and what the bus makes of a stuck server."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import redis
import trustme

from tests.support import clusters
from tests.support.clusters import ask, await_sync, fields, id_of, is_primary, lines, node_flags
from tests.support.servers import Server, free_port, wait_for

pytestmark = pytest.mark.slow

REQUESTS = """
    CLUSTER MEET 127.0.0.1 x; CLUSTER MEET 127.0.0.1 1 x; CLUSTER MEET nowhere 1
    CLUSTER MEET 127.0.0.1 60000; CLUSTER MEET 127.0.0.1 1 2 3; CLUSTER ADDSLOTS 1 1
    CLUSTER ADDSLOTS 1 x; CLUSTER ADDSLOTS 16384; CLUSTER ADDSLOTS 1 2 9; CLUSTER ADDSLOTS 3 2
    CLUSTER ADDSLOTSRANGE 1 2 3; CLUSTER ADDSLOTSRANGE 20 10; CLUSTER ADDSLOTSRANGE 10 20 30 40
    CLUSTER DELSLOTS 0; CLUSTER DELSLOTSRANGE 15 25; CLUSTER DELSLOTSRANGE 15 20
    CLUSTER FORGET x; CLUSTER FORGET ME; CLUSTER REPLICATE x; CLUSTER REPLICATE ME
    CLUSTER REPLICAS x; CLUSTER SLAVES ME; CLUSTER COUNT-FAILURE-REPORTS ME; CLUSTER LINKS
    CLUSTER FAILOVER; CLUSTER FAILOVER x; CLUSTER FAILOVER FORCE x; CLUSTER RESET x
    CLUSTER SET-CONFIG-EPOCH x; CLUSTER SET-CONFIG-EPOCH -1; CLUSTER SET-CONFIG-EPOCH 5
    CLUSTER SET-CONFIG-EPOCH 6; CLUSTER BUMPEPOCH; CLUSTER SAVECONFIG
    CLUSTER SLOTS; CLUSTER SHARDS; CLUSTER FLUSHSLOTS; CLUSTER SLOTS; CLUSTER RESET HARD
    CLUSTER BUMPEPOCH; CLUSTER INFO; REPLICAOF NO ONE; FAILOVER; INFO cluster
"""


def test_a_lone_node_answers_as_redis_does(start_node):
    def transcript(node):
        replies, identity = [], id_of(node)
        for request in REQUESTS.strip().replace("\n", ";").split(";"):
            try:
                reply = ask(
                    node, *request.replace(" ME", f" {identity}", "MEET" not in request).split()
                )
            except redis.ResponseError as error:
                reply = str(error)
            replies.append((request, str(reply).replace(identity, "").replace(str(node.port), "")))
        return replies

    ours = start_node()
    assert transcript(ours) == transcript(start_node(family="redis"))
    assert "cluster" in ask(ours, "HELLO")
    assert fields(ours, "INFO", "server")["redis_mode"] == "cluster"
    with pytest.raises(redis.ResponseError, match="atomic slot migration is not supported"):
        ask(ours, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 0, 1, "NODE", id_of(ours))


def test_a_start_that_cannot_work_says_why(start_node, tmp_path):
    running = start_node()
    (tmp_path / "broken.conf").write_text("not a node\n")
    for flags, reason in [
        (("--replicaof", "127.0.0.1", running.port), "use CLUSTER REPLICATE"),
        (("--cluster-port", running.port), "the cluster bus cannot listen on"),
        (("--cluster-port", 0, "--port", 65000), "at most 55535, or else cluster-port"),
        (("--cluster-config-file", running.directory / "nodes.conf"), "another node is using"),
        (("--cluster-config-file", tmp_path / "broken.conf"), "line 1: a node has at least"),
    ]:
        server = Server(tmp_path / "failing", *node_flags(), *flags).start(wait=False)
        assert server.process.wait(60) == 1
        assert reason in server.log() and "Traceback" not in server.log()


def test_a_server_outside_a_cluster_loads_none_of_the_bus(tmp_path):
    program = """if True:
        import sys
        from keydbpy.config.config import Config
        from keydbpy.config.loading import load_arguments
        from keydbpy.server.assembly import assemble
        config = Config()
        load_arguments(config, ["--port", "0", "--unixsocket", "socket"])
        assemble(config)
        print(*sorted(name[16:] for name in sys.modules if name.startswith("keydbpy.cluster.")))
    """
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert loaded.split() == ["cluster", "listeners", "view"]


def test_a_stuck_primary_is_replaced_but_one_in_a_long_script_is_not(start_node):
    nodes = [start_node("--cluster-node-timeout", 1000) for _ in range(4)]
    primary, other, _, replica = clusters.form(nodes[:3], nodes[3:])
    with pytest.raises(redis.ResponseError, match="primary of slots"):
        ask(primary, "SHUTDOWN", "SAFE")

    def pongs():
        return int(fields(primary, "CLUSTER", "INFO")["cluster_stats_messages_pong_sent"])

    primary.socket().sendall(b"EVAL \"redis.call('GET', KEYS[1]) while true do end\" 1 b\r\n")
    before = pongs()
    wait_for(lambda: pongs() > before + 15, "the bus to go on beside a script")
    assert lines(other)[id_of(primary)].flags == {"master"}
    ask(primary, "SCRIPT", "KILL")

    primary.socket().sendall(b"DEBUG SLEEP 3600\r\n")
    wait_for(lambda: is_primary(replica), "the replica to take over")
    assert "silent on the cluster bus" in primary.log()


def test_a_long_script_does_not_let_a_cut_off_primary_go_on_taking_writes(start_node):
    primary, _ = clusters.form([start_node("--cluster-node-timeout", 1000) for _ in range(2)])
    endless = b"EVAL \"redis.call('GET', KEYS[1]) while true do end\" 1 b\r\n"
    primary.socket().sendall(b"DEBUG DROP-CLUSTER-PACKET-FILTER -2\r\n" + endless)
    impatient = primary.client(socket_timeout=1)
    with pytest.raises(redis.TimeoutError):
        wait_for(lambda: not impatient.set("c", 1), "writes to be held back")
    assert fields(primary, "CLUSTER", "INFO")["cluster_state"] == "fail"
    ask(primary, "SCRIPT", "KILL")
    with pytest.raises(redis.exceptions.ClusterDownError):
        ask(primary, "SET", "c", 1)


def test_a_manual_failover_loses_no_write_and_roles_outlast_a_restart(start_node, tmp_path):
    (tmp_path / "node.conf").touch()
    primary, replica = start_node("--appendonly", "yes"), start_node()
    primary.kill()
    primary.program.append(str(tmp_path / "node.conf"))
    clusters.form([primary.start()], [replica])
    counts = []

    def count_until_redirected(client):
        with pytest.raises(redis.exceptions.MovedError):
            while True:
                counts.append(client.incr("n"))

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(count_until_redirected, primary.client()) for _ in range(4)]
        wait_for(lambda: counts)
        ask(replica, "CLUSTER", "FAILOVER")
        for writer in writers:
            writer.result(60)
    wait_for(lambda: is_primary(replica))
    assert int(ask(replica, "GET", "n")) == max(counts)
    await_sync(primary)
    assert fields(replica, "INFO", "stats")["sync_full"] == "0"

    ask(primary, "CONFIG", "REWRITE")
    primary.stop()
    await_sync(primary.start())
    assert fields(replica, "INFO", "stats")["sync_full"] == "0"

    ask(primary, "CLUSTER", "RESET")
    assert (is_primary(primary), ask(primary, "DBSIZE"), len(lines(primary))) == (True, 0, 1)
    primary.stop()
    assert ask(primary.start(), "DBSIZE") == 0


def test_a_replica_with_another_shards_data_cannot_be_failed_over_to(start_node):
    brief = ("--cluster-manual-failover-timeout", 300)
    first, second, replica = clusters.form([start_node(), start_node()], [start_node(*brief)])
    ask(first, "SET", "b", "x" * 10_000)
    wait_for(lambda: ask(replica, "DBSIZE"))
    ask(replica, "CONFIG", "SET", "masterauth", "wrong")
    clusters.replicate(replica, second)
    ask(replica, "CLUSTER", "FAILOVER")
    wait_for(lambda: is_primary(replica) or "failover has timed out" in replica.log())
    assert not is_primary(replica)
    assert [len(run) for run in ask(replica, "CLUSTER", "SLOTS")] == [3, 3]


def identity(directory, name):
    """The files of a new authority, and of a key and certificate that it has issued."""
    authority, ca, own = trustme.CA(), directory / f"{name}-ca.pem", directory / f"{name}.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own)
    return ca, own


def start_with_tls(start_node, ca, own, family="keydbpy"):
    flags = ("--tls-cluster", "yes", "--tls-replication", "yes", "--tls-auth-clients", "no")
    files = ("--tls-ca-cert-file", ca, "--tls-cert-file", own, "--tls-key-file", own)
    port = free_port()
    node = start_node("--tls-port", port, "--loglevel", "verbose", *flags, *files, family=family)
    node.tls_port = port
    return node


def test_migrate_speaks_tls_to_and_from_valkey(start_node, tmp_path):
    files = identity(tmp_path, "trusted")
    nodes = [start_with_tls(start_node, *files, family) for family in ("keydbpy", "valkey")]
    clusters.form(nodes)
    slot, value = ask(nodes[0], "CLUSTER", "KEYSLOT", "b"), os.urandom(1_000_000).hex()
    ask(nodes[0], "SET", "b", value)
    for source, target in (nodes, nodes[::-1]):
        ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", id_of(source))
        ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", id_of(target))
        assert ask(source, "MIGRATE", "127.0.0.1", target.tls_port, "b", 0, 60_000) == "OK"
        for node in (target, source):
            ask(node, "CLUSTER", "SETSLOT", slot, "NODE", id_of(target))
        assert (ask(target, "GET", "b"), ask(source, "DBSIZE")) == (value, 0)
        clusters.settle(nodes)


def test_the_bus_speaks_tls_with_valkey_and_only_to_those_with_a_certificate(start_node, tmp_path):
    (ca, trusted), (_, untrusted) = identity(tmp_path, "trusted"), identity(tmp_path, "untrusted")
    start = partial(start_with_tls, start_node, ca)
    valkey, ours = clusters.form([start(trusted, "valkey")], [start(trusted)])
    assert ask(ours, "ROLE")[2] == valkey.tls_port
    with redis.Redis("127.0.0.1", ours.tls_port, ssl=True, ssl_ca_certs=ca) as encrypted:
        assert encrypted.execute_command("CLUSTER", "SLOTS")[0][2][1] == valkey.tls_port
        listener = valkey.client().pubsub()
        listener.subscribe("news")
        listener.get_message(timeout=60)
        encrypted.publish("news", bytes(5_000_000))
        assert listener.get_message(timeout=60)["data"] == bytes(5_000_000)
    assert ask(ours, "CLUSTER", "SLOTS")[0][2][1] == valkey.port

    stranger = start(untrusted)
    clusters.meet(stranger, ours)
    wait_for(lambda: "certificate verify failed" in ours.log(), "the stranger to be refused")
    assert len(lines(ours)) == 2


def test_no_packet_comes_between_the_steps_of_a_transaction_that_takes_a_slot(start_node):
    owner, taker = [start_node("--cluster-ping-interval", 10) for _ in range(2)]
    clusters.form([owner, taker])
    busy = "local sum = 0 for n = 1, 2e7 do sum = sum + n end"
    steps = taker.client().pipeline()
    steps.execute_command("CLUSTER", "DELSLOTS", 0)
    steps.eval(busy, 0)
    steps.execute_command("CLUSTER", "ADDSLOTS", 0)
    steps.execute_command("CLUSTER", "BUMPEPOCH")
    assert steps.execute()[2] == b"OK"


def test_a_nodes_times_do_not_change_from_one_look_to_the_next(start_node):
    first, second = [start_node("--cluster-node-timeout", 600_000) for _ in range(2)]
    clusters.form([first, second])
    second.kill()
    wait_for(lambda: "disconnected" in ask(first, "CLUSTER", "NODES"), "the link to close")
    looks = [ask(first, "CLUSTER", "NODES").splitlines() for _ in range(200)]
    pongs = {line.split()[5] for look in looks for line in look if "myself" not in line}
    assert len(pongs) == 1
