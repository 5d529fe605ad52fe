import sys

import pytest
import redis

from tests.support.servers import wait_for


def test_a_disk_that_is_about_to_fill_refuses_writes_before_any_is_lost(boot):
    machine = boot()
    machine.disk.failing = {"reserve"}
    machine.run("SET last 1")
    machine.work()
    for line in ("SET k v", "PING"):
        assert machine.error(line) == "MISCONF Errors writing to the AOF file: reserve failed"
    assert machine.run("MGET last k") == [b"1", None]
    machine.disk.failing = set()
    machine.work()
    machine.run("SET k v")
    assert boot().run("MGET last k") == [b"1", b"v"]


@pytest.mark.parametrize("failing", [{"write"}, {"write", "truncate"}, {"sync"}])
def test_a_write_that_is_not_stored_is_hidden_until_it_is(boot, failing):
    machine = boot(appendfsync="always")
    machine.run("INCR n")
    machine.disk.failing = failing
    assert machine.send("INCR n") == (2, False)
    machine.work()
    assert machine.error("INCR n").startswith("MISCONF")
    assert machine.error("GET n").startswith("MISCONF")
    machine.disk.failing = set()
    machine.work()
    assert machine.run("INCR n") == 3
    assert boot().run("GET n") == b"3"


def test_what_a_failed_sync_dropped_is_written_again(boot):
    machine = boot()
    machine.run("INCR n", "INCR n")
    machine.disk.failing = {"sync"}
    machine.work(seconds=1)
    assert machine.error("INCR n").endswith("sync failed")
    assert machine.run("GET n") == b"2"
    assert machine.persistence.durable_offset() == 0
    machine.disk.failing = set()
    machine.work()
    assert machine.persistence.durable_offset() == machine.engine.journal.committed
    machine.run("INCR n")
    assert boot().run("GET n") == b"3"


@pytest.mark.parametrize(
    "policy, syncs", [("always", [2, 2]), ("everysec", [0, 1]), ("no", [0, 0])]
)
def test_each_policy_syncs_as_often_as_it_says(boot, policy, syncs):
    machine = boot(appendfsync=policy)
    machine.disk.syncs = 0
    machine.run("SET a 1", "SET b 1")
    machine.work()
    at_once = machine.disk.syncs
    machine.work(seconds=1)
    machine.work(seconds=1)
    assert [at_once, machine.disk.syncs] == syncs


@pytest.mark.parametrize("command", ["BGSAVE", "BGREWRITEAOF"])
def test_a_failed_rename_stops_writes_until_a_retry_works(boot, command):
    machine = boot(save="3600 1")
    machine.disk.failing = {"rename"}
    machine.run("SET k v", command)
    machine.work()
    machine.work(seconds=5)
    assert "rename failed" in machine.error("SET k w")
    machine.run("CONFIG SET stop-writes-on-bgsave-error no", "SET k w")
    machine.run("CONFIG SET stop-writes-on-bgsave-error yes")
    assert machine.error("SET k x").startswith("MISCONF")
    assert not list(machine.disk.root.glob("temp*"))
    machine.disk.failing = set()
    machine.work(seconds=5)
    machine.run("APPEND k !")
    assert boot().run("GET k") == b"w!"


def test_turning_the_aof_off_ends_its_fault(boot):
    machine = boot()
    machine.disk.failing = {"write"}
    machine.send("SET k v")
    assert machine.run("CONFIG SET appendonly no", "APPEND k !") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_server_out_of_space_stops_writes_and_jobs_and_then_recovers(start_server):
    server = start_server()
    r = server.client()
    r.execute_command("KEYDB.CRON", "job", "REPEAT", 5, "redis.call('INCR', 'runs')", 0)
    wait_for(lambda: r.get("runs"))
    usual_limit = server.limit_file_size(200_000)
    acknowledged = 0
    with pytest.raises(redis.ResponseError, match="AOF file"):
        while True:
            acknowledged = r.rpush("list", "x" * 5000)
    r = server.client()
    wait_for(lambda: r.info("persistence")["aof_last_write_status"] == "err")
    with pytest.raises(redis.ResponseError, match="File too large"):
        r.set("refused", 1)
    server.limit_file_size(usual_limit)
    wait_for(lambda: r.info("persistence")["aof_last_write_status"] == "ok")
    runs = int(r.get("runs"))
    wait_for(lambda: int(r.get("runs")) > runs, "the job to run again")
    server.kill()
    r = server.start().client()
    assert r.llen("list") - acknowledged in (0, 1)
    assert not r.exists("refused")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_server_that_ends_without_flushing_its_aof_says_so_by_its_status(start_server):
    server = start_server("--save", "")
    server.client().set("k", "v")
    server.limit_file_size(10_000)
    with pytest.raises(redis.ResponseError, match="AOF file"):
        server.client().set("large", "x" * 20_000)
    assert server.stop() == 1
    assert "the AOF could not be flushed" in server.log()
