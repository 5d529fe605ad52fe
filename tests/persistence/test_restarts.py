import random
import threading

import pytest
import redis

from tests.persistence.samples import YEAR_2100
from tests.support.servers import wait_for
from tests.support.wire import Wire

NOTE_RUN = "redis.call('RPUSH', 'runs:' .. redis.job.name, redis.job.due)"


def cron(r, name, *schedule):
    r.execute_command("KEYDB.CRON", name, *schedule, NOTE_RUN, 0)


def job(r, name):
    return r.execute_command("JOB", "INFO", name)


class Writer(threading.Thread):
    """Adds to two keys in one transaction until the server is gone."""

    def __init__(self, server, name):
        super().__init__()
        self.keys = [f"{name}:a", f"{name}:b"]
        self.client = server.client()
        self.acknowledged = 0
        self.start()

    def run(self):
        try:
            while True:
                pipe = self.client.pipeline().incr(self.keys[0]).incr(self.keys[1])
                self.acknowledged = pipe.execute()[0]
        except redis.ConnectionError:
            pass


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_twenty_kills_lose_no_write_repeat_no_slot_and_revive_no_job(start_server):
    chance = random.Random(9)
    server = start_server("--auto-aof-rewrite-min-size", 10_000, "--save", "")
    r = server.client()
    repeating = {f"every{interval}": interval for interval in (10, 17, 40)}
    for name, interval in repeating.items():
        cron(r, name, "REPEAT", interval)
    for number in range(20):
        cron(r, f"once{number}", "SINGLE", chance.randint(1, 60))
        writers = [Writer(server, name) for name in ("x", "y")]
        wait_for(lambda writers=writers: all(writer.acknowledged for writer in writers))
        goal = writers[0].acknowledged + chance.randint(1, 60)
        wait_for(lambda writer=writers[0], goal=goal: writer.acknowledged >= goal)
        seen = {name: r.lrange(f"runs:{name}", 0, -1) for name in repeating}
        if number % 3 == 0:
            r.pipeline(transaction=False).bgrewriteaof().execute(raise_on_error=False)
        server.kill()
        for writer in writers:
            writer.join()
        policy = chance.choice(["always", "everysec", "no"])
        server.start("--server-threads", chance.randint(1, 5), "--appendfsync", policy)
        r = server.client()
        for writer in writers:
            first, second = map(int, r.mget(writer.keys))
            assert first == second and first - writer.acknowledged in (0, 1)
        for name, slots in seen.items():
            assert r.lrange(f"runs:{name}", 0, -1)[: len(slots)] == slots
    wait_for(lambda: not r.keys("once*"), "the last single job to run")
    assert [r.llen(f"runs:once{number}") for number in range(20)] == [1] * 20
    r.config_set("cron-enabled", "no")
    for name, interval in repeating.items():
        slots = [int(slot) for slot in r.lrange(f"runs:{name}", 0, -1)]
        info = job(r, name)
        assert slots == sorted(set(slots)) and len(slots) == info[b"runs"] >= 20
        assert (slots[-1] - slots[0]) // interval + 1 <= info[b"runs"] + info[b"missed"]
        assert all((slot - slots[0]) % interval == 0 for slot in slots)


@pytest.mark.parametrize("route", ["records", "rewrite", "snapshot"])
def test_jobs_and_member_deadlines_come_through_a_restart_unchanged(start_server, route):
    # There is no rewrite without an RDB base; the setting is accepted and changes nothing.
    flags = ("--appendonly", "no") if route == "snapshot" else ("--aof-use-rdb-preamble", "no")
    server = start_server(*flags)
    r, other = server.client(), server.client(db=1)
    cron(r, "done", "SINGLE", 1)
    wait_for(lambda: not r.exists("done"))
    r.config_set("cron-enabled", "no")
    cron(r, "pending", "SINGLE", 1)
    cron(r, "countdown", "SINGLE", 3_600_000)
    cron(other, "elsewhere", "REPEAT", 1)
    r.sadd("set", "a", "b")
    r.execute_command("EXPIREMEMBER", "set", "a", 1000)
    countdown, left = job(r, "countdown"), r.execute_command("PTTL", "set", "a")
    if route == "rewrite":
        r.bgrewriteaof()
        wait_for(lambda: r.info("persistence")["aof_rewrite_in_progress"] == 0)
        assert r.info("persistence")["aof_last_bgrewrite_status"] == "ok"
    if route == "snapshot":
        assert server.stop() == 0
    server.kill()
    server.start()
    r, other = server.client(), server.client(db=1)
    wait_for(lambda: not r.exists("pending") and other.llen("runs:elsewhere") > 5)
    assert (r.llen("runs:done"), r.llen("runs:pending"), r.exists("done")) == (1, 1, 0)
    assert job(r, "countdown") == countdown
    assert 0 < r.execute_command("PTTL", "set", "a") < left


def test_every_snapshot_of_a_running_job_has_its_schedule_and_its_writes(server, r, load_rdb):
    cron(r, "busy", "REPEAT", 1)
    counts = []
    while len(set(counts)) < 30:
        r.save()
        machine = load_rdb((server.directory / "dump.rdb").read_bytes(), databases=16)
        info, slots = machine.run("JOB INFO busy"), machine.run("LRANGE runs:busy 0 -1")
        assert info["runs"] == len(slots)
        assert not slots or info["next-run"] == int(slots[-1]) + 1
        counts.append(len(slots))
    r.delete("busy")


def test_damage_stops_the_start_with_one_line_and_a_tear_does_not(boot, start_server):
    machine = boot()
    machine.run("SET a 1", "SET b 2", "SET c 3")
    path = machine.increment()
    data = path.read_bytes()
    path.write_bytes(data.replace(b"$1\r\nb", b"?1\r\nb"))
    server = start_server(directory=machine.disk.root, wait=False)
    assert server.process.wait(60) == 1
    offset = data.rindex(b"*3", 0, data.index(b"$1\r\nb"))
    message = f"cannot load 'appendonlydir/{path.name}': damaged at offset {offset}: expected '$'"
    assert server.log().splitlines()[-1].startswith(f"keydbpy-server: {message}")
    path.write_bytes(data[:-4])
    assert server.start().client().mget("a", "b", "c") == [b"1", b"2", None]
    assert "Cut the torn tail" in server.log()


def test_a_long_load_shows_its_progress_and_can_be_stopped(boot, start_server):
    machine = boot()
    # Older servers record scripts as they were sent, and this one runs until the test ends.
    records = b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1\r\nv\r\n"
    records += b"*3\r\n$4\r\nEVAL\r\n$17\r\nwhile true do end\r\n$1\r\n0\r\n"
    machine.increment().write_bytes(records)
    server = start_server(directory=machine.disk.root, wait=False)

    def progress():
        try:
            info = server.client().info("persistence")
        except redis.ConnectionError:
            return None
        return info if info["loading_loaded_bytes"] >= len(records) else None

    info = wait_for(progress)
    assert info["loading"] == 1 and info["loading_total_bytes"] > len(records)
    with pytest.raises(redis.BusyLoadingError):
        server.client().get("k")
    assert server.stop() == 0
    assert "Ready to accept" not in server.log()
    assert machine.increment().read_bytes() == records
    assert not (server.directory / "dump.rdb").exists()


def test_a_server_that_cannot_save_its_only_copy_stays_up_unless_forced(start_server):
    server = start_server("--appendonly", "no")
    r = server.client()
    r.set("k", "v", pxat=YEAR_2100)
    (server.directory / "dump.rdb").mkdir()
    with pytest.raises(redis.ResponseError, match="Errors trying to SHUTDOWN"):
        r.shutdown()
    assert r.append("k", "!") == 2
    with pytest.raises(redis.ResponseError, match="saving failed: Is a directory"):
        r.save()
    r.shutdown(force=True)
    assert server.process.wait(60) == 0


def test_valkey_s_options_of_shutdown_mean_what_they_do_outside_a_cluster(start_server):
    server = start_server()
    with pytest.raises(redis.ResponseError, match="only supported in cluster mode"):
        server.client().execute_command("SHUTDOWN", "FAILOVER")
    server.socket().sendall(b"SHUTDOWN safe\r\n")
    assert server.process.wait(60) == 0
    assert (server.directory / "dump.rdb").exists()


def test_a_shutdown_waits_for_an_aof_that_was_just_turned_on(start_server, boot, tmp_path):
    server = start_server("--appendonly", "no", "--save", "", directory=tmp_path / "data")
    server.socket().sendall(b"SET k v\r\nCONFIG SET appendonly yes\r\nSHUTDOWN\r\n")
    assert server.process.wait(60) == 0
    assert boot().run("GET k") == b"v"


@pytest.mark.parametrize(
    ("unjournaled", "survivor"),
    [
        ("'KEYDB.CRON', 'new', 'REPEAT', 10, 'return 1'", "new"),
        ("'RENAME', 'old', 'new'", "old"),
        ("'COPY', 'old', 'text', 'REPLACE'", "old"),
        ("'SWAPDB', 0, 1", "old"),
    ],
)
def test_no_job_that_a_script_hides_from_the_journal_stops_the_next_start(
    boot, unjournaled, survivor
):
    machine = boot(appendonly="yes")
    machine.run("KEYDB.CRON old REPEAT 10 'return 1'", "SET text v")
    source = f"redis.set_repl(redis.REPL_NONE) redis.call({unjournaled})"
    machine.run([b"EVAL", source.encode(), b"0"])
    machine.clock.advance(10)
    machine.scheduler.run_due(machine.dispatcher)
    machine.run("PING")
    assert boot(appendonly="yes").run(f"TYPE {survivor}").text == b"cron"


def test_debug_reload_puts_the_snapshot_in_place_unless_the_journal_would_miss_it(start_server):
    send = Wire(start_server("--appendonly", "no", "--enable-debug-command", "yes"))
    send("SET saved 1")
    assert "dump.rdb" in send("DEBUG RELOAD NOSAVE")
    assert send("SAVE") == send("SET later 1") == send("DEBUG RELOAD NOSAVE") == "+OK"
    assert send("KEYS *") == ["saved"]
    assert send("DEBUG RELOAD").startswith("-ERR send SAVE")
    journaled = Wire(start_server("--enable-debug-command", "yes"))
    assert journaled("SAVE") == "+OK"
    assert journaled("DEBUG RELOAD NOSAVE").startswith("-ERR only a primary with no AOF")
