import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import OutOfMemoryError

from keydbpy.config.settings.memory import MAXMEMORY, MAXMEMORY_POLICY, POLICIES
from keydbpy.memory.governor import Governor
from tests.support.manual_engine import ManualEngine
from tests.support.servers import lasting_server, wait_for

LIMIT = 2**20
VALUE = b"v" * 2000
FILL = "for i = 1, ARGV[2] do redis.call('set', ARGV[1] .. i, ARGV[3], unpack(ARGV, 4)) end"


@pytest.fixture(scope="module")
def limited_server(tmp_path_factory):
    with lasting_server(tmp_path_factory.mktemp("limited"), "--server-threads", 4) as server:
        yield server


@pytest.fixture
def r(limited_server):
    client = limited_server.client()
    client.flushall()
    client.config_set("maxmemory", LIMIT, "maxmemory-policy", "noeviction", "lfu-log-factor", 10)
    client.config_resetstat()
    return client


def fill(r, prefix, count, **options):
    pipeline = r.pipeline(transaction=False)
    for number in range(count):
        pipeline.set(f"{prefix}{number}", VALUE, **options)
    pipeline.execute()


def left(r, prefix):
    return len(r.keys(f"{prefix}*"))


def used(r):
    return r.info("memory")["used_memory"]


def test_without_eviction_growth_is_refused_until_something_is_deleted(r):
    with pytest.raises(OutOfMemoryError):
        fill(r, "k", 1000)
    assert LIMIT < used(r) < LIMIT + 2 * len(VALUE)
    assert r.get("k0") == VALUE
    with pytest.raises(OutOfMemoryError):
        r.eval("return redis.call('set', 'a', 1)", 0)
    r.delete("k0", "k1")
    assert r.set("a", 1)
    assert r.info("stats")["evicted_keys"] == 0


@pytest.mark.parametrize("policy", [policy for policy in POLICIES if policy != "noeviction"])
def test_every_policy_holds_the_limit_and_spares_jobs(r, policy):
    r.config_set("maxmemory-policy", policy)
    for number in range(20):
        r.execute_command("KEYDB.CRON", f"job{number}", "REPEAT", 10**9, "return 1")
        r.expire(f"job{number}", 1000)
    fill(r, "lasting", 100)
    fill(r, "passing", 1500, ex=2000)
    assert LIMIT * 0.9 < used(r) < LIMIT + 2 * len(VALUE)
    assert r.dbsize() + r.info("stats")["evicted_keys"] == 1620
    assert left(r, "job") == 20
    assert (left(r, "lasting") == 100) == policy.startswith("volatile")
    r.config_set("maxmemory", 1)
    wait_for(lambda: left(r, "passing") == 0)
    wait_for(lambda: isinstance(r.pipeline(False).set("a", 1).execute(False)[0], OutOfMemoryError))
    assert left(r, "job") == 20


def test_lru_keeps_the_keys_that_were_used_last(r):
    r.config_set("maxmemory-policy", "allkeys-lru")
    fill(r, "hot", 100)
    fill(r, "cold", 250)
    second = int(time.time())
    wait_for(lambda: int(time.time()) > second)
    r.mget([f"hot{number}" for number in range(100)])
    fill(r, "new", 150)
    assert left(r, "hot") == 100
    assert left(r, "cold") < 250


def test_lfu_keeps_the_keys_that_were_used_most(r):
    r.config_set("maxmemory-policy", "allkeys-lfu", "lfu-log-factor", 0)
    fill(r, "hot", 50)
    for _ in range(10):
        r.mget([f"hot{number}" for number in range(50)])
    # A minute may have begun since, which takes one off.
    assert r.object("freq", "hot0") in (14, 15)
    fill(r, "cold", 1000)
    assert left(r, "hot") == 50


def test_ttl_evicts_the_keys_that_would_go_soonest(r):
    r.config_set("maxmemory-policy", "volatile-ttl")
    fill(r, "late", 100, ex=9000)
    fill(r, "soon", 1000, ex=1000)
    assert left(r, "late") == 100


def test_large_writes_cannot_outrun_the_eviction_of_small_keys(r):
    r.config_set("maxmemory-policy", "allkeys-random")
    r.eval(FILL, 0, "small", 4000, "v")
    pipeline = r.pipeline(transaction=False)
    for number in range(10):
        pipeline.set(f"large{number}", VALUE * 100).info("memory")
    assert max(info["used_memory"] for info in pipeline.execute()[1::2]) < LIMIT + 240_000


def test_keys_are_evicted_when_only_a_job_writes(r):
    r.config_set("maxmemory-policy", "allkeys-lru")
    script = "redis.call('set', 'k' .. redis.job.due, string.rep('v', 100000))"
    r.execute_command("KEYDB.CRON", "writer", "REPEAT", 5, script)
    wait_for(lambda: r.info("stats")["evicted_keys"] > 10)
    assert r.delete("writer") == 1


def test_at_the_limit_a_job_can_still_clean_up(r):
    script = "if redis.call('exists', 'k0') == 1 and redis.call('del', 'go') == 1 then %s end"
    r.set("wait", 1)
    r.execute_command("KEYDB.CRON", "tidy", "REPEAT", 10, script % "redis.call('del', 'k0', 'k1')")
    with pytest.raises(OutOfMemoryError):
        fill(r, "k", 1000)
    r.rename("wait", "go")
    wait_for(lambda: not r.exists("k0"))
    assert r.set("a", 1)


def test_writers_on_every_worker_share_the_limit_and_a_replica_follows(start_server):
    flags = ("--maxmemory-policy", "allkeys-lru", "--appendonly", "no", "--maxmemory")
    primary = start_server(*flags, LIMIT)
    replica = start_server(*flags, 1, "--replicaof", "127.0.0.1", primary.port).client()
    wait_for(lambda: replica.info("replication")["master_link_status"] == "up")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: fill(primary.client(), f"{number}:", 400), range(4)))
    r = primary.client()
    assert r.dbsize() + r.info("stats")["evicted_keys"] == 1600
    assert used(r) <= LIMIT
    wait_for(lambda: set(replica.keys()) == set(r.keys()))
    assert replica.info("stats")["evicted_keys"] == 0


def test_the_estimate_returns_to_its_start_however_keys_come_and_go(r):
    empty = used(r)
    r.set("s", VALUE, ex=1000)
    r.hset("h", mapping={str(number): VALUE for number in range(20)})
    r.rpush("l", VALUE, VALUE)
    r.append("s", VALUE)
    full = used(r)
    assert full - empty > 24 * len(VALUE)
    r.config_set("maxmemory", 0)
    r.config_set("maxmemory", LIMIT)
    assert used(r) == full
    r.rename("h", "g")
    r.move("s", 1)
    r.swapdb(0, 1)
    assert used(r) == full
    r.pexpire("s", 1)
    r.swapdb(0, 1)
    r.lpop("l", 2)
    r.flushdb()
    wait_for(lambda: used(r) == empty)


def test_evictions_are_in_the_aof_and_loaded_keys_are_counted(start_server):
    server = start_server("--maxmemory", LIMIT, "--maxmemory-policy", "allkeys-random")
    r = server.client()
    fill(r, "k", 700)
    r.bgrewriteaof()
    wait_for(lambda: not r.info("persistence")["aof_rewrite_in_progress"])
    fill(r, "later", 100)
    keys, size = set(r.keys()), used(r)
    server.kill()
    r = server.start().client()
    wait_for(lambda: used(r) == size)
    assert set(r.keys()) == keys


@pytest.mark.parametrize(
    ("count", "body"),
    [
        (200_000, "redis.call('set', key, string.rep('v', 32), 'ex', 1000)"),
        (10_000, "redis.call('set', key, string.rep('v', 1500))"),
        (10_000, "redis.call('hset', 'h' .. i % 10, unpack(words))"),
        (10_000, "redis.call('sadd', key, unpack(words))"),
    ],
    ids=["small strings", "large strings", "large hashes", "sets"],
)
def test_the_estimate_is_within_a_quarter_of_real_growth(start_server, count, body):
    r = start_server("--maxmemory", "1gb", "--appendonly", "no", "--server-threads", 1).client()
    words = "local words = {} for j = 1, 70 do words[j] = key .. ':' .. j .. ':word' end"
    script = (
        "for i = ARGV[1], ARGV[1] + 99 do local key = 'key:' .. i "
        f"{words if 'words' in body else ''} {body} end"
    )

    def grow(start, stop):
        for first in range(start, stop, 100):
            r.eval(script, 0, first)
        r.memory_purge()
        info = r.info("memory")
        return info["used_memory"], info["used_memory_rss"]

    # The first keys also pay for tables of a fixed size, and fill gaps that the start left.
    before, after = grow(0, count // 2), grow(count // 2, count + count // 2)
    estimate, real = after[0] - before[0], after[1] - before[1]
    assert 0.75 < estimate / real < 1.25, (estimate, real)


@pytest.mark.slow
@pytest.mark.compiled
@pytest.mark.parametrize(
    ("size", "megabytes", "most"), [(1000, 48, 1.3), (100_000, 48, 1.5), (300_000, 160, 1.8)]
)
def test_the_limit_bounds_the_process_whoever_writes_and_a_flush_shrinks_it(
    start_server, size, megabytes, most
):
    """The longest strings are Python objects, and each worker's heap keeps some room for them."""
    limit = megabytes * 2**20
    policy = ("--maxmemory", limit, "--maxmemory-policy", "allkeys-random")
    server = start_server(*policy, "--server-threads", 4, "--appendonly", "no")
    clients = [server.client(single_connection_client=True) for _ in range(4)]

    def grown():
        info = clients[0].info("memory")
        return info["used_memory_rss"] - info["used_memory_interpreter"]

    count = 2**20 // size
    for turn, client in enumerate(clients):
        for batch in range(megabytes):
            client.eval(FILL, 0, f"{turn}:{batch}:", count, b"v" * size)
    wait_for(lambda: limit * 0.8 < grown() < limit * most, "the process to be near the limit")
    clients[0].flushall()
    wait_for(lambda: grown() < min(limit / 2, 32 * 2**20), "the memory to go back")


@pytest.mark.parametrize(
    ("write", "count", "least", "most"),
    [
        (f"SET k {'v' * 2**19}", 8, 4, 4),
        (f"SETRANGE # {2**19} v", 16, 3, 6),
        (f"SETRANGE k {2**19} v", 16, 0, 0),
    ],
    ids=["replaced", "evicted", "edited"],
)
def test_workers_tidy_for_each_megabyte_of_long_strings_that_goes(write, count, least, most):
    run, asked = ManualEngine(), []
    Governor(run.engine, lambda: None, lambda: asked.append(True))
    run.engine.config.set(MAXMEMORY_POLICY, "allkeys-random")
    run.engine.config.set(MAXMEMORY, 4 * 2**20)
    for number in range(count):
        run(write.replace("#", str(number)))
    assert least <= len(asked) <= most
