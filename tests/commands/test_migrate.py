import socket

import hiredis
import pytest
import redis

from tests.persistence.samples import YEAR_2100, contents, fill
from tests.support.servers import lasting_server, wait_for
from tests.support.wire import Wire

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


def test_one_connection_to_a_target_is_kept_for_the_next_migration(start_server, target):
    r = start_server().client()
    for key in "abcd":
        r.set(key, 1)
        assert migrate(r, target.port, "KEYS", key) == b"OK"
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


class SlowTarget:
    """Takes a `MIGRATE`'s requests, and answers its `RESTORE` only when told to."""

    def __init__(self, source, *request):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(60)
            self.port = listener.getsockname()[1]
            self.sender = Wire(source)
            self.sender.send("MIGRATE", "127.0.0.1", self.port, "", 0, 60_000, *request)
            self.socket, _ = listener.accept()
        self._reader = hiredis.Reader()
        assert self._request()[0] == b"SELECT"
        self.socket.sendall(b"+OK\r\n")
        self.restore = self._request()

    def end(self, reply):
        """Returns what the sender gets."""
        self.socket.sendall(reply)
        self.socket.close()
        return self.sender.read()

    def _request(self):
        while (request := self._reader.gets()) is False:
            self._reader.feed(self.socket.recv(65536))
        return request


@pytest.mark.parametrize("workers", [1, 2])
def test_a_waiting_migrate_holds_up_only_those_who_need_its_keys(start_server, workers):
    server = start_server("--server-threads", workers)
    r = server.client()
    r.set("{t}moving", 1)
    r.execute_command("KEYDB.CRON", "{t}job", "REPEAT", 5, "redis.call('INCR', KEYS[1])", 1, "{t}n")
    target = SlowTarget(server, "KEYS", "{t}moving")
    writer, script = Wire(server), Wire(server)
    writer.send("INCRBY {t}moving 10")
    wait_for(lambda: r.info("clients")["blocked_clients"] == 2)
    runs = int(r.get("{t}n") or 0)
    wait_for(lambda: int(r.get("{t}n") or 0) > runs + 5, "a job in the same stripe to go on")
    assert r.dbsize() == 3
    source = "redis.log(redis.LOG_WARNING, 'reaching') return redis.call('INCR', '{t}moving')"
    script.send("EVAL", source, 0)
    wait_for(lambda: "reaching" in server.log())
    assert Wire(server)("INCR elsewhere") == ":1"
    assert target.end(b"+OK\r\n") == "+OK"
    assert {writer.read(), script.read()} in ({":10", ":11"}, {":1", ":11"})


def job_is_held(r):
    info = r.execute_command("JOB", "INFO", "job")
    return info[b"next-run"] is None and b"MIGRATE may have delivered" in info[b"last-error"]


def test_a_job_whose_reply_is_lost_runs_on_one_server_at_most(start_server, target):
    server = start_server("--appendonly", "yes")
    r, there = server.client(), target.client()
    r.execute_command("KEYDB.CRON", "job", "REPEAT", 5, COUNT, 0)
    wait_for(lambda: r.get("runs"))
    lost = SlowTarget(server, "KEYS", "job")
    there.execute_command(*lost.restore)
    assert lost.end(b"").startswith("-IOERR")
    runs = r.get("runs")
    # Neither a restart nor a refusal of the retry shows that the first attempt failed.
    server.kill()
    r = server.start().client()
    with pytest.raises(redis.ResponseError, match="BUSYKEY"):
        migrate(r, target.port, "KEYS", "job")
    seen = int(there.get("runs") or 0)
    wait_for(lambda: int(there.get("runs") or 0) > seen + 20)
    assert job_is_held(r) and r.get("runs") == runs
    r.execute_command("JOB", "RESUME", "job")
    wait_for(lambda: r.get("runs") != runs)


def test_a_job_stays_held_after_a_crash_while_it_was_on_its_way(start_server):
    server = start_server("--appendonly", "yes")
    server.client().execute_command("KEYDB.CRON", "job", "REPEAT", 5, COUNT, 0)
    target = SlowTarget(server, "KEYS", "job")
    server.kill()
    target.socket.close()
    assert job_is_held(server.start().client())


def test_a_job_that_the_target_clearly_refuses_goes_on_here(server, r):
    r.execute_command("KEYDB.CRON", "job", "REPEAT", 5, COUNT, 0)
    assert "no room" in SlowTarget(server, "KEYS", "job").end(b"-OOM no room\r\n")
    runs = r.get("runs")
    wait_for(lambda: r.get("runs") != runs)


def test_inside_a_transaction_a_job_is_marked_before_it_is_sent(start_server):
    server = start_server("--appendonly", "yes")
    server.client().execute_command("KEYDB.CRON", "job", "REPEAT", 5, COUNT, 0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        sender = Wire(server)
        sender.send("MULTI")
        sender.send("MIGRATE", "127.0.0.1", silent.getsockname()[1], "job", 0, 60_000)
        sender.send("EXEC")
        with silent.accept()[0]:
            server.kill()
    assert job_is_held(server.start().client())


def test_a_waiter_whose_destination_is_in_transit_is_served_once_that_has_landed(start_server):
    server = start_server("--server-threads", 2)
    r, waiter = server.client(), Wire(server)
    r.rpush("destination", "old")
    waiter.send("BLMOVE source destination LEFT LEFT 0")
    wait_for(lambda: r.info("clients")["blocked_clients"] == 1)
    target = SlowTarget(server, "KEYS", "destination")
    assert r.rpush("source", "new") == 1
    assert r.eval("return redis.call('LLEN', 'source')", 0) == 1
    target.end(b"+OK\r\n")
    wait_for(lambda: r.lrange("destination", 0, -1) == [b"new"])


def test_clients_that_have_stopped_sending_still_see_a_migration_through(start_server):
    server = start_server()
    r, writer = server.client(), server.socket()
    r.set("moving", 1)
    target = SlowTarget(server, "KEYS", "moving")
    writer.sendall(b"INCRBY moving 10\r\n")
    writer.shutdown(socket.SHUT_WR)
    wait_for(lambda: r.info("clients")["blocked_clients"] == 2)
    target.end(b"+OK\r\n")
    assert writer.recv(100) == b":10\r\n"


def test_a_copy_ends_during_a_pause(start_server):
    server = start_server()
    r = server.client()
    r.set("k", 1)
    target = SlowTarget(server, "COPY", "KEYS", "k")
    r.client_pause(600_000, all=False)
    target.end(b"+OK\r\n")
    assert r.get("k") == b"1"


def test_a_transaction_cannot_migrate_a_job_that_it_has_just_made(start_server, target):
    r = start_server("--appendonly", "yes").client()
    transaction = r.pipeline().execute_command("KEYDB.CRON", "job", "REPEAT", 60_000, COUNT, 0)
    migrate(transaction, target.port, "KEYS", "job")
    assert "same transaction" in str(transaction.execute(raise_on_error=False)[1])
    assert r.exists("job") and not target.client().exists("job")
