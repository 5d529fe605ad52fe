import time

import pytest

from tests.support.manual_engine import ManualEngine
from tests.support.servers import wait_for
from tests.support.transcripts import check


def test_a_key_takes_its_deadline_wherever_it_goes(server):
    check(
        server,
        """
        SET a 1 EXAT 4000000000 -> OK
        SET b 2 -> OK
        RENAMENX a b -> 0
        RENAME a c -> OK
        RENAME a c -> ! no such key
        COPY c d DB 1 -> 1
        COPY c c -> ! source and destination objects are the same
        COPY c d DB 99 -> ! DB index is out of range
        MOVE c 1 -> 1
        SELECT 1 -> OK
        EXPIRETIME c -> 4000000000
        EXPIRETIME d -> 4000000000
        SET b 3 -> OK
        MOVE b 0 -> 0
        RENAME b c -> OK
        TTL c -> -1
        DEL c d c missing -> 2
        """,
    )


def test_expire_obeys_its_conditions(server):
    check(
        server,
        """
        SET k v -> OK
        EXPIREAT k 4000000000 GT -> 0
        EXPIREAT k 4000000000 XX LT -> 0
        EXPIREAT k 4000000000 LT -> 1
        EXPIREAT k 4000000001 NX -> 0
        PEXPIREAT k 4000000000500 GT -> 1
        EXPIRETIME k -> 4000000001
        EXPIRE k 1 NX GT -> ! NX and XX, GT or LT
        EXPIRE k 1 soon -> ! Unsupported option soon
        PEXPIRE k 9223372036854775807 -> ! invalid expire time in 'pexpire' command
        EXPIRE k -1 -> 1
        TTL k -> -2
        """,
    )


@pytest.mark.parametrize(
    "make, change, read",
    [
        ("RPUSH k a", "RPUSH k b", "LLEN"),
        ("SADD k a", "SADD k b", "SCARD"),
        ("HSET k a 1", "HSET k b 1", "HLEN"),
        ("ZADD k 1 a", "ZADD k 1 b", "ZCARD"),
    ],
)
def test_a_copy_shares_nothing_with_its_source(server, make, change, read):
    check(server, f"{make} -> 1\nCOPY k copy -> 1")
    server.client().execute_command(*change.split())
    check(server, f"{read} k -> 2\n{read} copy -> 1")


def test_randomkey_reaches_every_key(r):
    assert r.randomkey() is None
    r.mset(dict.fromkeys("abcde", 1))
    assert {r.randomkey() for _ in range(150)} == {b"a", b"b", b"c", b"d", b"e"}


@pytest.mark.parametrize("add", ["RPUSH", "SADD", "HSET", "ZADD"])
def test_a_large_collection_outlives_its_old_name_and_its_original(add):
    run = ManualEngine()
    run(f"{add} old {' '.join(map(str, range(20_000)))}")
    contents = run("DUMP old")
    run("RENAME old k")
    run("COPY k copy")
    assert (run("UNLINK k k missing"), run("EXISTS k")) == (1, 0)
    assert run("DUMP copy") == contents


def test_a_job_follows_its_key_until_a_string_replaces_it(server, r):
    r.execute_command("KEYDB.CRON", "job", "REPEAT", 4_000_000_000_000, 60_000, "return 1")
    check(
        server,
        """
        TTL job -> -1
        TTL job other -> -1
        EXPIRE job 5000 -> 1
        PERSIST job -> 1
        RENAME job renamed -> OK
        COPY renamed copy -> 1
        MOVE renamed 1 -> 1
        SCAN 0 TYPE cron -> [0 [copy]]
        OBJECT ENCODING copy -> raw
        APPEND copy x -> ! WRONGTYPE
        """,
    )
    for client, name in ((r, "copy"), (server.client(db=1), "renamed")):
        next_run = time.time() + client.execute_command("TTL", name, name)
        assert next_run == pytest.approx(4_000_000_000, abs=120)
    check(server, "SET copy v KEEPTTL -> OK\nPTTL copy copy -> -1\nGET copy -> v")


def test_object_names_the_encoding_that_redis_would_use(r):
    r.mset({"int": 12, "embstr": "a", "raw": "a" * 45})
    r.sadd("intset", 1, 2)
    r.hset("listpack", "field", "value")
    r.sadd("hashtable", *range(513))
    r.zadd("skiplist", {"m" * 65: 1})
    r.rpush("quicklist", *["x" * 100] * 100)
    r.xadd("stream", {"field": "value"})
    assert r.dbsize() == 9
    assert [r.object("encoding", key) for key in sorted(r.keys())] == sorted(r.keys())
    assert (r.object("refcount", "int"), r.object("encoding", "missing")) == (1, None)


def test_idle_time_grows_until_the_key_is_used(r):
    r.set("k", 1)
    wait_for(lambda: r.exists("k") and r.object("idletime", "k") >= 2, "the key to be idle")
    r.execute_command("CLIENT", "NO-TOUCH", "ON")
    r.get("k")
    assert r.object("idletime", "k") >= 2
    before = int(time.time())
    r.touch("k")
    assert r.object("idletime", "k") <= time.time() - before


def test_object_gives_frequency_or_idle_time_by_the_policy(server, r, configure):
    check(server, "SET k 1 -> OK\nOBJECT FREQ k -> ! An LFU maxmemory policy is not selected")
    configure("maxmemory-policy", "allkeys-lfu")
    check(server, "OBJECT IDLETIME k -> ! An LFU maxmemory policy is selected")
    before = r.object("freq", "k")
    for _ in range(200):
        r.get("k")
    assert r.object("freq", "k") > before
