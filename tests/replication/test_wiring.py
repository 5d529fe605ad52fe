"""Real processes, sockets and threads."""

import pytest
import redis
import trustme

from tests.support.sentinels import is_following
from tests.support.servers import free_port, wait_for


def test_a_replica_follows_through_a_broken_link_restarts_and_a_failover(start_server):
    primary = start_server()
    p = primary.client(single_connection_client=True)
    p.mset({f"key{n}": "x" * 1000 for n in range(1500)})
    p.function_load("#!lua name=lib\nredis.register_function('one', function() return 1 end)")
    replica = start_server("--server-threads", 3, "--replicaof", "127.0.0.1", primary.port)
    r = replica.client()

    def write_and_check():
        count = p.incr("n")
        assert p.wait(1, 60_000) == 1
        assert int(replica.client().get("n")) == count

    write_and_check()
    assert (r.dbsize(), len(r.function_list())) == (1501, 1)
    assert p.execute_command("WAITAOF", 1, 1, 60_000) == [1, 1]
    assert p.role()[2][0][:2] == [b"127.0.0.1", b"%d" % replica.port]
    assert r.role()[:4] == [b"slave", b"127.0.0.1", primary.port, b"connected"]
    assert r.client_kill_filter(_type="master") == 1
    write_and_check()
    replica.kill()
    p.incr("n")
    replica.start()
    write_and_check()
    assert (p.info()["sync_full"], p.info()["sync_partial_ok"]) == (1, 2)

    assert primary.stop() == 0
    p = primary.start().client(single_connection_client=True)
    write_and_check()
    assert (p.info()["sync_full"], p.info()["sync_partial_ok"]) == (0, 1)

    listener = replica.client().pubsub()
    listener.subscribe("news")
    assert listener.get_message(timeout=60)["type"] == "subscribe"
    p.publish("news", "hello")
    assert listener.get_message(timeout=60)["data"] == b"hello"

    p.execute_command("FAILOVER", "TO", "127.0.0.1", replica.port)
    wait_for(lambda: is_following(primary, replica))
    assert replica.client().incr("n") == 6
    assert replica.client().info()["sync_full"] == 0
    with pytest.raises(redis.ReadOnlyError):
        p.incr("n")


def test_a_replica_uses_tls_and_its_credentials_and_says_what_is_missing(start_server, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "own.pem"
    )
    tls = ["--tls-ca-cert-file", tmp_path / "ca.pem"]
    tls += ["--tls-cert-file", tmp_path / "own.pem", "--tls-key-file", tmp_path / "own.pem"]
    port = free_port()
    p = start_server(*tls, "--tls-port", port).client(single_connection_client=True)
    p.config_set("requirepass", "sesame")
    p.execute_command("ACL SETUSER copier on >unsaid +psync +replconf +ping")
    p.set("k", "v" * 100_000)
    replica = start_server(*tls, "--tls-replication", "yes", "--replicaof", "127.0.0.1", port)
    r = replica.client()
    wait_for(lambda: "masterauth" in replica.log())
    r.config_set("masteruser", "copier", "masterauth", "unsaid")
    wait_for(lambda: r.get("k") == b"v" * 100_000)
    assert "unsaid" not in replica.log()


def test_a_replica_that_stops_reading_is_dropped_and_writes_go_on(start_server):
    primary = start_server("--appendonly", "no")
    p = primary.client()
    p.config_set("client-output-buffer-limit", "replica 1mb 0 0")
    stuck = primary.socket()
    stuck.sendall(b"SYNC\r\n")
    wait_for(lambda: p.info("replication").get("slave0", {}).get("state") == "online")
    wait_for(lambda: p.set("k", b"x" * 2**20) and p.info("replication")["connected_slaves"] == 0)
    assert "client-output-buffer-limit" in primary.log()
