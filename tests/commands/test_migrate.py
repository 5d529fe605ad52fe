import socket

import pytest
import redis

from tests.persistence.samples import YEAR_2100, contents, fill
from tests.support.servers import lasting_server, wait_for

COUNT = "redis.call('INCR', 'runs')"


@pytest.fixture(scope="module")
def second_server(tmp_path_factory):
    with lasting_server(tmp_path_factory.mktemp("target"), "--server-threads", 3) as server:
        yield server


@pytest.fixture
def target(second_server):
    second_server.client().flushall()
    yield second_server
    second_server.close_clients()


def migrate(r, port, *rest, db=0, timeout=60_000):
    return r.execute_command("MIGRATE", "127.0.0.1", port, "", db, timeout, *rest)


def test_migrate_moves_every_type_with_its_deadlines(r, target):
    fill(r)
    r.execute_command("PEXPIREMEMBERAT", "zset:small", "a", YEAR_2100)
    expected, groups = contents(r), r.xinfo_groups("stream")
    assert migrate(r, target.port, "KEYS", *expected, "missing", db=2) == b"OK"
    there = target.client(db=2)
    moved = contents(there)
    assert {key: moved[key][:2] for key in moved} == {key: expected[key][:2] for key in expected}
    assert 0 <= there.pexpiretime("expiring") - YEAR_2100 + 1 < 60_000
    assert there.execute_command("PTTL", "zset:small", "a") > 0
    assert there.xinfo_groups("stream") == groups
    assert r.dbsize() == 0
    assert migrate(r, target.port, "KEYS", "missing") == b"NOKEY"
    assert r.info("stats")["migrate_cached_sockets"] == 1


def test_a_migrated_job_runs_on_the_target_and_no_longer_here(r, target):
    r.execute_command("KEYDB.CRON", "job", "REPEAT", 5, COUNT, 0)
    wait_for(lambda: r.get("runs"))
    migrate(r, target.port, "KEYS", "job")
    here, there = int(r.get("runs")), target.client()
    wait_for(lambda: int(there.get("runs") or 0) > 3)
    info, runs = there.pipeline().execute_command("JOB", "INFO", "job").get("runs").execute()
    assert info[b"runs"] == here + int(runs) and int(r.get("runs")) == here


def test_migrate_keeps_the_keys_that_the_target_refuses(r, target):
    there = target.client()
    r.mset({"taken": 1, "free": 2})
    there.set("taken", "theirs")
    for options, db, error in ((["AUTH2", "nobody", "x"], 0, "WRONGPASS"), ([], 99, "DB index")):
        with pytest.raises(redis.ResponseError, match=f"replied with error: .*{error}"):
            migrate(r, target.port, *options, "KEYS", "free", db=db)
    assert there.keys() == [b"taken"]
    with pytest.raises(redis.ResponseError, match="BUSYKEY"):
        migrate(r, target.port, "KEYS", "taken", "free")
    assert r.keys() == [b"taken"]
    there.client_kill_filter(_type="normal", skipme=True)
    migrate(r, target.port, "COPY", "REPLACE", "KEYS", "taken")
    assert there.mget("taken", "free") == [r.get("taken"), b"2"]


def test_migrate_keeps_its_keys_when_the_target_is_silent_or_absent(r):
    r.set("k", "v")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(redis.ResponseError, match=r"IOERR .* connecting"):
            migrate(r, silent.getsockname()[1], "KEYS", "k", timeout=200)
        silent.listen()
        with pytest.raises(redis.ResponseError, match=r"IOERR .* reading"):
            migrate(r, silent.getsockname()[1], "KEYS", "k", timeout=200)
    assert r.get("k") == b"v"
