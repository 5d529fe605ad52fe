import socket

import pytest
import redis

from tests.persistence.rdb.handmade import aux, keydb_job, payload, string, strings
from tests.persistence.samples import YEAR_2100, contents, fill
from tests.support.servers import Server, wait_for

COUNT = "redis.call('INCR', 'runs')"


@pytest.fixture(scope="module")
def second_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("target"), "--server-threads", 3).start()
    yield server
    server.kill()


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


def test_a_restored_job_runs_as_the_restoring_user_also_after_a_restart(start_server, tmp_path):
    (tmp_path / "users.acl").write_text("user mover on nopass ~* +@all\n")
    server = start_server("--aclfile", tmp_path / "users.acl")
    r = server.client()
    r.execute_command("KEYDB.CRON", "job", "REPEAT", 5, COUNT, 0)
    dumped = r.dump("job")
    r.delete("job", "runs")
    server.client(username="mover", password="any").restore("again", 0, dumped)
    wait_for(lambda: r.get("runs"))
    assert r.execute_command("JOB", "INFO", "again")[b"user"] == b"mover"
    server.kill()
    assert server.start().client().execute_command("JOB", "INFO", "again")[b"user"] == b"mover"


def test_keydb_s_payload_of_a_job_is_restored(r):
    body = b"\x40" + keydb_job(b"return 1", YEAR_2100, 5000) + aux(b"mvcc-tstamp", bytes(8))
    r.restore("job", 0, payload(body))
    assert r.execute_command("JOB", "INFO", "job")[b"next-run"] == YEAR_2100 + 5000


@pytest.mark.parametrize(
    "data, error",
    [
        (b"", "version or checksum"),
        (payload(b"\0\x01v")[:-1] + b"?", "version or checksum"),
        (payload(b"\0\x01v", version=99), "version or checksum"),
        (payload(b""), "Bad data format"),
        (payload(b"\x01" + strings()), "Bad data format"),
        (payload(b"\x01\x81" + b"\xff" * 8), "Bad data format"),
        (payload(b"\0\xc3\x02\x81" + b"\x3f" * 8 + b"\0a"), "Bad data format"),
        (payload(b"\xc8" + string(b"\x01not a job")), "Bad data format"),
    ],
)
def test_a_bad_payload_is_refused_and_replaces_nothing(r, data, error):
    r.set("k", "old")
    with pytest.raises(redis.ResponseError, match=error):
        r.restore("k", 0, data, replace=True)
    assert r.get("k") == b"old"


def test_restore_sets_deadline_and_idle_time(r):
    data = payload(b"\0\x01v")
    r.restore("k", 100_000, data, idletime=5000)
    assert r.object("idletime", "k") >= 5000
    assert 0 < r.pttl("k") <= 100_000
    r.restore("k", 0, data, replace=True)
    assert r.pttl("k") == -1
    r.restore("k", 1, data, replace=True, absttl=True)
    assert r.dbsize() == 0


@pytest.mark.parametrize(
    "words, error",
    [
        ("-1", "Invalid TTL"),
        ("0 IDLETIME -1", "Invalid IDLETIME"),
        ("0 FREQ 256", "Invalid FREQ"),
        ("0 FREQ 1 IDLETIME 1", "syntax"),
        ("0 FREQ", "syntax"),
    ],
)
def test_restore_checks_its_options(r, words, error):
    ttl, *options = words.split()
    with pytest.raises(redis.ResponseError, match=error):
        r.execute_command("RESTORE", "k", ttl, payload(b"\0\x01v"), *options)
