import random
import time
from concurrent.futures import ThreadPoolExecutor

import hiredis
import pytest
from redis import ResponseError

from shards.routing import stripe_of
from tests.support.lua import library, raw
from tests.support.servers import wait_for

SPIN = "while true do end"
STUBBORN = [
    f"while true do pcall(function() {SPIN} end) end",
    f"while true do xpcall(function() {SPIN} end, function() {SPIN} end) end",
    f"while true do coroutine.resume(coroutine.create(function() {SPIN} end)) end",
    f"while true do pcall(coroutine.wrap(function() {SPIN} end)) end",
    "local function f(n) if n > 0 then for _ = 1, 2 do coroutine.wrap(f)(n - 1) end end end f(90)",
    "while true do redis.pcall('ping') end",
    "string.find(('a'):rep(10000), '.-.-.-.-.-b')",
    "string.match(('a'):rep(50), ('a?'):rep(50) .. ('a'):rep(50))",
    f"table.sort({{1, 2, 3}}, function() {SPIN} end)",
]


def send(server, *args):
    connection = server.socket()
    connection.sendall(hiredis.pack_command(args))
    return connection


def wait_until_busy(connection):
    wait_for(lambda: raw_line(connection, "PING").startswith(b"-BUSY"), "BUSY")


def raw_line(connection, line):
    connection.sendall(line.encode() + b"\r\n")
    return connection.recv(4096)


@pytest.mark.parametrize("workers", [1, 4])
def test_a_long_script_makes_the_server_busy_until_it_is_killed(start_server, workers):
    server = start_server("--server-threads", workers, "--lua-time-limit", 20)
    older = [server.socket() for _ in range(4)]
    for script in (SPIN, *STUBBORN):
        running = send(server, "EVAL", script, 0)
        wait_until_busy(older[0])
        for connection in older:
            assert raw_line(connection, "GET k").startswith(b"-BUSY Redis is busy running a script")
        assert raw_line(server.socket(), "FUNCTION KILL").startswith(b"-BUSY")
        assert raw_line(server.socket(), "SCRIPT KILL") == b"+OK\r\n"
        assert running.recv(4096).startswith(b"-ERR Script killed by user"), script
        assert raw(running, "EVAL", "return 1", 0) == b":1\r\n"
    assert raw_line(older[0], "SCRIPT KILL").startswith(b"-NOTBUSY")


@pytest.mark.parametrize("workers", [1, 4])
def test_a_script_that_has_written_ends_only_by_shutdown_nosave(start_server, workers):
    server = start_server("--server-threads", workers, "--busy-reply-threshold", 300)
    send(server, "EVAL", f"redis.call('set', 'half', 'done') {SPIN}", 0)
    wait_for(lambda: raw_line(server.socket(), "FUNCTION STATS").startswith(b"-BUSY"), "BUSY")
    assert raw_line(server.socket(), "SCRIPT KILL").startswith(b"-UNKILLABLE")
    assert raw_line(server.socket(), "SHUTDOWN").startswith(b"-BUSY")
    send(server, "SHUTDOWN", "NOSAVE")
    assert server.process.wait(60) == 0
    assert server.start().client().get("half") is None


def test_requests_that_wait_for_the_script_get_busy_at_the_threshold(start_server):
    server = start_server("--busy-reply-threshold", 500)
    waiters = [server.socket() for _ in range(8)]
    send(server, "EVAL", f"redis.call('get', 'k') {SPIN}", 0)
    # Each is served until the script starts, and then waits for it.
    for connection in waiters:
        wait_for(lambda c=connection: raw_line(c, "GET k").startswith(b"-BUSY"), "BUSY")
    assert raw_line(waiters[0], "SCRIPT KILL") == b"+OK\r\n"


def test_before_the_threshold_other_workers_serve_untouched_shards(start_server):
    server = start_server("--busy-reply-threshold", 0)
    free = next(key for key in (b"a", b"b", b"c", b"d") if stripe_of(key) != stripe_of(b"k"))
    # Connections go to the workers in turn.
    running, *others = [server.socket() for _ in range(4)]
    for connection in (running, *others):
        raw(connection, "PING")
    script = f"redis.call('get', 'k') redis.log(redis.LOG_WARNING, 'spinning') {SPIN}"
    running.sendall(hiredis.pack_command(("EVAL", script, 0)))
    wait_for(lambda: "spinning" in server.log(), "the script to start")
    for connection in others:
        assert raw(connection, "SET", free, 1) == b"+OK\r\n"
    others[0].sendall(b"SET k 1\r\n")
    assert raw(others[1], "GET", free) == b"$1\r\n1\r\n"
    wait_for(lambda: raw_line(others[2], "SCRIPT KILL") == b"+OK\r\n")
    assert b"killed" in running.recv(4096)
    assert others[0].recv(4096) == b"+OK\r\n"


def test_a_busy_function_is_shown_and_killed(start_server):
    server = start_server("--busy-reply-threshold", 20)
    client = server.client(protocol=3)
    client.function_load(library("spin", SPIN))
    running = send(server, "FCALL", "spin", 0, "arg")
    wait_until_busy(server.socket())
    shown = client.function_stats()[b"running_script"]
    assert shown[b"command"] == [b"FCALL", b"spin", b"0", b"arg"]
    assert shown[b"duration_ms"] >= 20
    with pytest.raises(ResponseError, match="only call FUNCTION KILL"):
        client.script_kill()
    client.function_kill()
    assert b"killed" in running.recv(4096)


def test_the_script_lock_comes_back_from_scripts_that_straddle_the_threshold(start_server):
    server = start_server("--server-threads", 2, "--busy-reply-threshold", 5)
    # It reaches a key that it does not declare, and lasts for ARGV[1] microseconds.
    script = """
        local function now() local t = redis.call('TIME') return t[1] * 1e6 + t[2] end
        redis.call('GET', 'k')
        local stop = now() + ARGV[1]
        while now() < stop do end
        return 1"""

    def send_scripts(seed):
        connection, chance = server.socket(), random.Random(seed)
        connection.settimeout(20)
        for _ in range(100):
            microseconds = chance.choice([100, 1000, 15_000])
            connection.sendall(hiredis.pack_command(("EVAL", script, 0, microseconds)))
            if connection.recv(4096) != b":1\r\n":
                # Lets the worker fall idle, with nothing left to ask for the lock again.
                time.sleep(chance.random() / 50)

    with ThreadPoolExecutor(9) as clients:
        list(clients.map(send_scripts, range(9)))
    assert raw(server.socket(), "DBSIZE") == b":0\r\n"


SPIN_ON_KEY = f"redis.call('get', KEYS[1]) redis.log(redis.LOG_WARNING, 'spinning') {SPIN}"


@pytest.mark.parametrize("workers", [1, 2])
def test_busy_goes_only_to_those_who_need_what_the_script_holds(start_server, workers):
    server = start_server("--server-threads", workers, "--busy-reply-threshold", 20)
    running, *others = [server.socket() for _ in range(3)]
    running.sendall(hiredis.pack_command(("EVAL", SPIN_ON_KEY, 1, "{a}")))
    wait_until_busy(others[0])
    for connection in others:
        assert raw_line(connection, "SET {b} 1") == b"+OK\r\n"
        for line in ("GET {a}", "MGET {b} {a}", "DBSIZE", "SHUTDOWN"):
            assert raw_line(connection, line).startswith(b"-BUSY"), line
    assert raw_line(others[0], "SCRIPT KILL") == b"+OK\r\n"
    assert b"killed" in running.recv(4096)


@pytest.mark.parametrize("tag", ["{b}", "{c}"], ids=["another worker's", "the same worker's"])
def test_a_long_job_does_not_hold_up_jobs_on_other_keys(start_server, tag):
    server = start_server("--server-threads", 2, "--busy-reply-threshold", 0)
    r = server.client()
    r.execute_command(
        "KEYDB.CRON", f"{tag}job", "REPEAT", 20, "redis.call('INCR', KEYS[1])", 1, tag
    )
    r.execute_command("KEYDB.CRON", "{a}job", "SINGLE", 1, SPIN_ON_KEY, 1, "{a}")
    wait_for(lambda: "spinning" in server.log(), "the long job to start")
    before = int(r.get(tag) or 0)
    wait_for(lambda: int(r.get(tag) or 0) > before + 20, "the other job to go on")
    assert r.script_kill()


def test_a_script_that_waits_for_anothers_key_keeps_its_worker_serving(start_server):
    server = start_server("--server-threads", 2, "--busy-reply-threshold", 0)
    # Connections go to the workers in turn.
    holding, waiting, killing, beside = [server.socket() for _ in range(4)]
    holding.sendall(hiredis.pack_command(("EVAL", SPIN_ON_KEY, 1, "{a}")))
    wait_for(lambda: "spinning" in server.log(), "the first script to start")
    source = "redis.log(redis.LOG_WARNING, 'reaching') return redis.call('INCR', '{a}')"
    waiting.sendall(hiredis.pack_command(("EVAL", source, 0)))
    wait_for(lambda: "reaching" in server.log(), "the second script to start")
    assert raw(beside, "INCR", "{b}") == b":1\r\n"
    wait_for(lambda: raw_line(killing, "SCRIPT KILL") == b"+OK\r\n")
    assert b"killed" in holding.recv(4096)
    assert waiting.recv(4096).startswith((b":1", b"-ERR Script killed"))


def test_eviction_goes_round_a_long_script(start_server):
    limit = ("--maxmemory", "2mb", "--maxmemory-policy", "allkeys-lru")
    server = start_server("--server-threads", 2, "--busy-reply-threshold", 0, *limit)
    r, running = server.client(), server.socket()
    running.sendall(hiredis.pack_command(("EVAL", SPIN_ON_KEY, 1, "{a}")))
    wait_for(lambda: "spinning" in server.log())
    for number in range(100):
        r.set(f"{{b}}{number}", "x" * 50_000)
    assert r.info("stats")["evicted_keys"] > 50
    r.script_kill()
