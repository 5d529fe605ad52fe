"""A document is an ordinary value to the rest of the server."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.support.servers import wait_for


def test_commands_on_keys_know_documents(r):
    r.json().set("k", "$", {"a": "x" * 1000})
    r.set("string", 1)
    assert r.copy("k", "copy") and r.json().set("k", "$.a", 1)
    assert r.json().get("copy") == {"a": "x" * 1000}
    assert (r.type("k"), r.object("encoding", "k")) == (b"ReJSON-RL", b"raw")
    assert sorted(r.scan_iter(_type="rejson-rl")) == [b"copy", b"k"]
    assert 900 < r.memory_usage("copy") - r.memory_usage("k") < 1100
    assert r.info("json_core_metrics")["json_num_documents"] >= 2
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        r.get("k")


def test_clients_scripts_and_jobs_lose_no_increment(server, r):
    script = "return redis.call('JSON.NUMINCRBY', KEYS[1], '.n', 1)"
    r.json().set("k", "$", {"n": 0})
    r.execute_command("KEYDB.CRON", "job", "SINGLE", 1, script, 1, "k")

    def increment(client):
        for _ in range(50):
            client.json().numincrby("k", "$.n", 1)
            client.eval(script, 1, "k")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, [server.client() for _ in range(4)]))
    wait_for(lambda: r.json().get("k") == {"n": 401})


def test_the_acl_category_holds_the_json_commands_alone(server, r):
    r.execute_command("ACL SETUSER", "reader", "on", ">pw", "~*", "+@json", "-@write")
    try:
        reader = server.client(username="reader", password="pw")
        assert reader.json().get("k") is None
        for words in (("JSON.SET", "k", "$", 1), ("GET", "k")):
            with pytest.raises(redis.exceptions.NoPermissionError):
                reader.execute_command(*words)
    finally:
        r.acl_deluser("reader")


def test_growth_counts_against_maxmemory(r, configure):
    configure("maxmemory", 500_000)
    r.json().set("k", "$", [])
    with pytest.raises(redis.exceptions.OutOfMemoryError):
        for _ in range(20):
            r.json().arrappend("k", "$", "x" * 50_000)
    assert r.json().clear("k") == 1


def test_a_replica_and_the_aof_hold_the_same_whatever_their_dialect(start_server):
    flags = ("--enable-debug-command", "yes", "--repl-diskless-sync-delay", 0)
    primary = start_server(*flags)
    r = primary.client()
    r.config_set("json.dialect", "redis")
    replica = start_server(*flags, "--replicaof", "127.0.0.1", primary.port).client()
    wait_for(lambda: replica.info("replication")["master_link_status"] == "up")
    r.json().set("k", "$", 1)
    r.expire("k", 1000)
    r.json().set("k", "$", {"a": [1, 2, 3], "b": [4, 5], "s": "x", "f": 1.5})
    r.eval("return redis.call('JSON.ARRTRIM', KEYS[1], '$.*', -1, -1)", 1, "k")
    r.pipeline().execute_command("JSON.CLEAR", "k", "$['s','f']").execute()
    held = {"a": [3], "b": [5], "s": "x", "f": 0}, r.pexpiretime("k")
    wait_for(lambda: (replica.json().get("k"), replica.pexpiretime("k")) == held)
    primary.close_clients()
    primary.kill()
    r = primary.start().client()
    assert (r.json().get("k"), r.pexpiretime("k")) == held and held[1] > 0


def test_a_replica_and_the_aof_hold_the_same_whatever_their_limits(start_server):
    flags = ("--enable-debug-command", "yes", "--repl-diskless-sync-delay", 0)
    primary = start_server(*flags)
    r = primary.client()
    r.json().set("k", "$", {"a": [1.5]})
    limits = ("--json.max-path-limit", 1, "--json.max-document-size", 1)
    replica = start_server(*flags, *limits, "--replicaof", "127.0.0.1", primary.port).client()
    wait_for(lambda: replica.info("replication")["master_link_status"] == "up")
    before = r.execute_command("DEBUG DIGEST")
    r.json().arrappend("k", "$.a", [[2]])
    r.json().numincrby("k", "$..*", 0.1)
    digest = r.execute_command("DEBUG DIGEST")
    assert digest != before
    wait_for(lambda: replica.execute_command("DEBUG DIGEST") == digest)
    primary.close_clients()
    primary.kill()
    assert primary.start(*limits).client().execute_command("DEBUG DIGEST") == digest
