"""Following a real Redis, Valkey or KeyDB, and being followed by one."""

import pytest
import redis

from tests.support.sentinels import is_following
from tests.support.servers import wait_for

PEER_FLAGS = ("--save", "", "--repl-diskless-sync-delay", 0)
FAR = 4_000_000_000_000
COUNT = "redis.call('INCR', KEYS[1])"


def write_every_type(r, prefix):
    r.set(f"{prefix}string", "x" * 500, pxat=FAR)
    r.incrbyfloat(f"{prefix}float", 1.5)
    r.rpush(f"{prefix}list", *range(300))
    r.blmove(f"{prefix}list", f"{prefix}moved", 1)
    r.sadd(f"{prefix}set", *range(10))
    r.spop(f"{prefix}set", 3)
    r.hset(f"{prefix}hash", mapping={"a": 1, "b": "two"})
    r.zadd(f"{prefix}zset", {"a": 0.1, "b": float("inf")})
    r.pfadd(f"{prefix}hll", "a", "b")
    r.xadd(f"{prefix}stream", {"a": 1})
    r.xgroup_create(f"{prefix}stream", "group", 0)
    r.xreadgroup("group", "reader", {f"{prefix}stream": ">"})
    r.eval("redis.call('SET', KEYS[1], 1) redis.call('INCR', KEYS[1])", 1, f"{prefix}script")
    r.pipeline().set(f"{prefix}away", 1).move(f"{prefix}away", 3).execute()


def everything(server):
    data = {}
    for db in (0, 3):
        r = server.client(db=db, protocol=2)
        readers = {
            b"string": r.get,
            b"list": lambda key, r=r: r.lrange(key, 0, -1),
            b"set": r.smembers,
            b"hash": r.hgetall,
            b"zset": lambda key, r=r: r.zrange(key, 0, -1, withscores=True),
            b"stream": lambda key, r=r: (r.xrange(key), r.xpending(key, "group")),
        }
        for key in r.scan_iter(count=1000):
            read = r.pfcount if key.endswith(b"hll") else readers[r.type(key)]
            data[db, key] = (read(key), r.pttl(key) > 0)
    return data


def replicated(r):
    """Write, and wait until the replica has that, and so all before it."""
    assert r.pipeline(transaction=False).incr("barrier").wait(1, 60_000).execute()[1] == 1


@pytest.fixture
def keydb(start_server, peer):
    return start_server(*PEER_FLAGS, "--enable-motd", "no", program=[peer("keydb-server")])


@pytest.mark.parametrize(("name", "diskless"), [("redis-server", "no"), ("valkey-server", "yes")])
def test_data_moves_live_from_a_peer_and_back(start_server, peer, name, diskless):
    old = start_server(*PEER_FLAGS, "--repl-diskless-sync", diskless, program=[peer(name)])
    source = old.client()
    write_every_type(source, "before:")
    new = start_server("--replicaof", "127.0.0.1", old.port)
    target = new.client()
    wait_for(lambda: is_following(new, old))
    write_every_type(source, "during:")
    source.client_kill_filter(_type="replica")
    write_every_type(source, "resumed:")
    replicated(source)
    assert everything(new) == everything(old)
    assert (source.info()["sync_full"], source.info()["sync_partial_ok"]) == (1, 1)

    target.replicaof("NO", "ONE")
    write_every_type(target, "after:")
    source.replicaof("127.0.0.1", new.port)
    wait_for(lambda: is_following(old, new))
    write_every_type(target, "back:")
    replicated(target)
    assert everything(old) == everything(new)
    assert source.info()["unexpected_error_replies"] == 0


def test_a_redis_replica_is_dropped_before_a_job_reaches_it_and_told_why(start_server, peer):
    ours = start_server()
    theirs = start_server(*PEER_FLAGS, program=[peer("redis-server")])
    r = ours.client()
    write_every_type(r, "")
    theirs.client().replicaof("127.0.0.1", ours.port)
    wait_for(lambda: is_following(theirs, ours))
    replicated(r)
    before = everything(ours)
    assert everything(theirs) == before

    both = r.pipeline().set("beside", 1)
    both.execute_command("KEYDB.CRON", "job", "REPEAT", 3_600_000, COUNT, 1, "n").execute()
    wait_for(lambda: "scheduled jobs" in theirs.log())
    assert not is_following(theirs, ours)
    assert everything(theirs) == before

    r.delete("job")
    wait_for(lambda: is_following(theirs, ours))
    replicated(r)
    assert everything(theirs) == everything(ours)
    assert theirs.client().info()["unexpected_error_replies"] == 0


@pytest.mark.keydb
def test_data_jobs_and_member_deadlines_move_live_from_keydb(start_server, keydb):
    source = keydb.client(protocol=2)
    write_every_type(source, "before:")
    source.execute_command("EXPIREMEMBER", "before:hash", "a", 1000)
    new = start_server("--replicaof", "127.0.0.1", keydb.port)
    target = new.client()
    wait_for(lambda: is_following(new, keydb))
    write_every_type(source, "during:")
    source.execute_command("EXPIREMEMBER", "during:hash", "a", 1000)
    replicated(source)
    assert everything(new) == everything(keydb)
    for key in ("before:hash", "during:hash"):
        assert 900 < target.execute_command("TTL", key, "a") <= 1000

    source.execute_command("KEYDB.CRON", "once", "SINGLE", 100, COUNT, 1, "once:count")
    source.execute_command("KEYDB.CRON", "often", "REPEAT", 200, COUNT, 1, "often:count")
    source.execute_command("KEYDB.CRON", "later", "SINGLE", 3_600_000, COUNT, 1, "later:count")
    wait_for(lambda: target.exists("once:count") and int(target.get("often:count") or 0) > 1)
    with pytest.raises(redis.ResponseError, match="following a KeyDB"):
        new.client().execute_command("PSYNC", "?", -1)
    keydb.kill()
    wait_for(lambda: not is_following(new, keydb))
    once, often = target.get("once:count"), int(target.get("often:count"))

    target.replicaof("NO", "ONE")
    wait_for(lambda: int(target.get("often:count")) > often + 1)
    assert (target.exists("once"), target.get("once:count")) == (0, once)
    assert (target.exists("later"), target.get("later:count")) == (1, None)


@pytest.mark.keydb
def test_keydb_s_scripts_and_claims_have_the_same_effects_here(start_server, keydb):
    source = keydb.client(protocol=2)
    write_every_type(source, "")
    new = start_server("--replicaof", "127.0.0.1", keydb.port)
    wait_for(lambda: is_following(new, keydb))
    ((entry_id, _),) = source.xrange("stream")
    source.xdel("stream", entry_id)
    source.xclaim("stream", "group", "other", 0, [entry_id], justid=True)
    script = "keydb.call('SET', KEYS[1], math.random(1000000))"
    source.execute_command("KEYDB.CRON", "works", "SINGLE", 10, script, 1, "written")
    source.execute_command("KEYDB.CRON", "fails", "SINGLE", 10, "error('on purpose')", 0)
    wait_for(lambda: not source.exists("works", "fails"))
    replicated(source)
    target = new.client(protocol=2)
    assert target.get("written") == source.get("written") is not None
    assert target.xpending("stream", "group") == source.xpending("stream", "group")
    assert target.info()["master_script_failures"] >= 1
    assert "on purpose" in new.log()


@pytest.mark.keydb
def test_keydb_is_refused_as_a_replica(start_server, keydb):
    keydb.client(protocol=2).replicaof("127.0.0.1", start_server().port)
    wait_for(lambda: "KeyDB lacks commands" in keydb.log())
