import pytest
import redis

from tests.support.servers import wait_for

COUNT = "redis.call('INCR',KEYS[1])"
HOUR = 3_600_000
OUT_OF_RANGE = "value is not an integer or out of range"
RANKINGS = """\
-- 排行榜超过一百人时，检查最低的三名
if redis.call('ZCARD', KEYS[1]) > 100 then
    for _, member in ipairs(redis.call('ZRANGE', KEYS[1], 0, 2)) do
        local counter = 'low_count:' .. member  -- 未声明的键
        local count = redis.call('INCR', counter)
        redis.call('EXPIRE', counter, 86400)
        if count >= 10 then
            redis.call('ZREM', KEYS[1], member)  -- 连续十次垫底则移除
        end
    end
end
"""  # noqa: RUF001


def cron(r, *args):
    return r.execute_command("KEYDB.CRON", *args)


def now(r):
    seconds, microseconds = r.time()
    return seconds * 1000 + microseconds // 1000


def reaches(r, key, count):
    wait_for(lambda: int(r.get(key) or 0) >= count, f"{key} to reach {count}")


def wait_for_later_jobs(r, delay=50):
    """Returns once a job that is due `delay` ms from now has run."""
    cron(r, "marker", "SINGLE", delay, "return 1")
    wait_for(lambda: not r.exists("marker"))


def test_a_counter_counts_now_and_on_its_grid_and_is_reset_and_stopped(r):
    start = now(r) - 10 * 60_000 - 1000
    assert cron(r, "mytestname", "REPEAT", start, 60_000, COUNT, 1, "mytestcounter") == b"OK"
    reaches(r, "mytestcounter", 1)
    assert r.execute_command("JOB INFO", "mytestname")[b"next-run"] == start + 11 * 60_000
    assert r.get("mytestcounter") == b"1"

    cron(r, "reset", "single", 20, "redis.call('SET',KEYS[1],ARGV[1])", 1, "mytestcounter", 0)
    wait_for(lambda: not r.exists("reset"))
    assert r.get("mytestcounter") == b"0"

    cron(r, "mytestname", "REPEAT", 1610941618000, 5, COUNT, 1, "mytestcounter")
    reaches(r, "mytestcounter", 3)
    assert r.delete("mytestname") == 1
    count = r.get("mytestcounter")
    wait_for_later_jobs(r)
    assert r.get("mytestcounter") == count


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_rankings_job_works_from_a_file_on_four_workers(r, tmp_path, encoding, newline):
    path = tmp_path / "myscript.lua"
    path.write_text(RANKINGS + "\n\n", encoding, newline=newline)
    r.zadd("rankings", {f"player{rank}": rank for rank in range(103)})
    cron(r, "prune", "REPEAT", 5, path.read_bytes(), 1, "rankings")
    wait_for(lambda: r.zcard("rankings") == 100)
    assert r.zrange("rankings", 0, 0) == [b"player3"]
    assert r.mget([f"low_count:player{rank}" for rank in range(4)]) == [b"10"] * 3 + [None]
    assert 86_000 < r.ttl("low_count:player0") <= 86_400


@pytest.mark.parametrize(
    ("args", "error"),
    [
        (("OFTEN", 100, "return 1"), "syntax error"),
        (("REPEAT", "soon", "return 1"), "missing expire time"),
        (("REPEAT", 0, "return 1"), "interval must be positive"),
        (("SINGLE", 1000, -5, "return 1"), "interval must be positive"),
        (("REPEAT", 100, "return 1", "x"), OUT_OF_RANGE),
        (("REPEAT", 100, "return 1", -1), OUT_OF_RANGE),
        (("REPEAT", 2**63 - 1, "return 1"), OUT_OF_RANGE),
        (("REPEAT", 10**30, "return 1"), OUT_OF_RANGE),
        (("REPEAT", 2**63 - 1, 100, "return 1"), OUT_OF_RANGE),
        (("SINGLE", 2**53, 2**53, "return 1"), OUT_OF_RANGE),
        (("REPEAT", -1, 100, "return 1"), OUT_OF_RANGE),
        (("REPEAT", 100, "return 1", 2, "k"), "Missing arguments or numkeys is too big"),
        (("REPEAT", 100, "return 1", 2**62), "Missing arguments or numkeys is too big"),
        (("REPEAT", 100, 200), "syntax error"),
        (("REPEAT", 100), "wrong number of arguments for 'keydb.cron' command"),
    ],
)
def test_a_refused_command_gives_its_error_and_leaves_the_job_as_it_was(r, args, error):
    cron(r, "j", "REPEAT", HOUR, "return 0")
    before = r.execute_command("JOB INFO", "j")
    with pytest.raises(redis.ResponseError) as refusal:
        cron(r, "j", *args)
    assert (str(refusal.value), r.execute_command("JOB INFO", "j")) == (error, before)


@pytest.mark.parametrize("script", ["return (", "42", "#!python\nreturn 1"])
def test_lua_that_does_not_compile_gets_the_error_of_eval(r, script):
    with pytest.raises(redis.ResponseError) as of_eval:
        r.eval(script, 0)
    with pytest.raises(redis.ResponseError) as of_cron:
        cron(r, "j", "REPEAT", 0, 100, script)
    assert (str(of_cron.value), r.exists("j")) == (str(of_eval.value), 0)


def test_a_job_needs_no_numkeys_and_may_write_after_time(r):
    script = "redis.replicate_commands(); redis.call('time'); redis.call('incr','n')"
    cron(r, "j", "REPEAT", 10, script)
    reaches(r, "n", 3)
    assert r.execute_command("JOB INFO", "j")[b"failures"] == 0


def test_a_job_that_deletes_itself_runs_once(r):
    cron(r, "j", "REPEAT", 1, "redis.call('INCR','n'); redis.call('DEL','j')")
    reaches(r, "n", 1)
    wait_for_later_jobs(r)
    assert (r.get("n"), r.exists("j")) == (b"1", 0)


def test_a_job_that_reschedules_itself_runs_again(r):
    script = "redis.call('INCR','n'); redis.call('KEYDB.CRON','j','SINGLE',1,ARGV[1],0,ARGV[1])"
    cron(r, "j", "SINGLE", 1, script, 0, script)
    reaches(r, "n", 5)
    assert r.exists("j")


def test_no_first_run_of_100_jobs_is_doubled(r):
    for number in range(100):
        cron(r, f"j{number}", "REPEAT", 0, HOUR, COUNT, 1, "n")
    reaches(r, "n", 100)
    wait_for_later_jobs(r)
    assert r.get("n") == b"100"


def test_only_a_job_sees_redis_job_and_cannot_change_it(r):
    script = """
        local changed = pcall(function() redis.job.due = 1 end)
        local job = redis.job
        redis.call('RPUSH', 'seen', job.name, job.due, job.attempt, tostring(changed))"""
    cron(r, "j", "SINGLE", 1000, 234, script)
    wait_for(lambda: not r.exists("j"))
    assert r.lrange("seen", 0, -1) == [b"j", b"1234", b"1", b"false"]
    assert r.eval("return redis.job == nil", 0) == 1


def test_a_job_is_a_key_of_type_cron(r):
    r.set("text", 1)
    with r.pipeline() as transaction:
        assert cron(transaction, "j", "REPEAT", HOUR, "return 1").execute() == [b"OK"]
    assert (r.type("j"), r.ttl("j"), r.dbsize()) == (b"cron", -1, 2)
    assert list(r.scan_iter(_type="cron")) == [b"j"]
    assert HOUR - 60_000 < r.execute_command("PTTL", "j", "j") <= HOUR
    assert 100 < r.memory_usage("j") < 1000
    assert r.object("encoding", "j")
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        r.get("j")
    assert r.set("j", "v", keepttl=True)
    assert r.get("j") == b"v"


def test_a_restored_job_runs(r):
    cron(r, "j", "REPEAT", 5, "redis.call('INCR', redis.job.name .. ':n')")
    r.restore("twin", 0, r.dump("j"))
    reaches(r, "twin:n", 3)
    assert r.type("twin") == b"cron"


def test_deleting_and_expiring_jobs_as_they_come_due_harms_nothing(r):
    for number in range(300):
        cron(r, "j", "REPEAT", 0, 1, COUNT, 1, "n")
        r.delete("j") if number % 2 else r.pexpire("j", 1)
    wait_for(lambda: r.info("cron")["cron_jobs"] == 0)


def test_a_run_breaks_a_watch_on_its_job(r):
    cron(r, "j", "REPEAT", 5, COUNT, 1, "n")
    with r.pipeline() as transaction, pytest.raises(redis.WatchError):
        transaction.watch("j")
        reaches(r, "n", int(r.get("n") or 0) + 1)
        transaction.multi()
        transaction.ping().execute()


def test_a_job_wakes_blocked_clients_and_publishes_and_sends_its_event(server, r, configure):
    listener = server.client().pubsub(ignore_subscribe_messages=True)
    listener.subscribe("news", "__keyevent@0__:CRON Executed")
    wait_for(lambda: r.pubsub_numsub("news") == [(b"news", 1)])
    configure("notify-keyspace-events", "E")
    cron(r, "j", "SINGLE", 100, "redis.call('RPUSH','q','x'); redis.call('PUBLISH','news','y')")
    assert r.blpop("q", 30) == (b"q", b"x")
    messages = listener.listen()
    assert [next(messages)["data"], next(messages)["data"]] == [b"y", b"j"]


def test_a_script_slower_than_its_interval_builds_no_backlog_and_clients_are_served(r):
    slow = """
        local function now() local t = redis.call('TIME') return t[1] * 1000 + t[2] / 1000 end
        local start = now()
        while now() - start < 50 do end
        redis.call('INCR', 'n')"""
    cron(r, "j", "REPEAT", 10, slow)
    reaches(r, "n", 4)
    r.execute_command("JOB PAUSE", "j")
    info = r.execute_command("JOB INFO", "j")
    assert info[b"missed"] >= 3 * (info[b"runs"] - 1)
    runs = r.execute_command("JOB HISTORY", "j", "STATUS", "ok")
    assert len(runs) >= 4 and all(run[b"started"] - run[b"due"] < 10 for run in runs)


def test_an_endless_job_on_the_only_worker_can_be_held_killed_and_removed(start_server):
    flags = ("--server-threads", 1, "--cron-enabled", "no", "--busy-reply-threshold", 20)
    server = start_server(*flags)
    r = server.client()
    cron(r, "endless", "REPEAT", 0, HOUR, "while true do end")
    cron(r, "j", "SINGLE", 10, COUNT, 1, "n")
    r.blpop("nothing", 0.2)
    assert (r.get("n"), r.info("cron")["cron_status"]) == (None, "disabled")
    r.config_set("cron-enabled", "yes")
    with pytest.raises(redis.ResponseError, match="BUSY"):
        wait_for(lambda: not r.exists("endless"))
    assert r.script_kill()
    wait_for(lambda: "Script killed" in server.log())
    reaches(r, "n", 1)
    assert r.delete("endless") == 1


def test_client_pause_holds_jobs_back(r):
    with r.pipeline() as transaction:
        cron(transaction, "j", "SINGLE", 0, 1, COUNT, 1, "n")
        transaction.execute_command("CLIENT PAUSE", 60_000, "WRITE").execute()
    try:
        paused_at = now(r)
        wait_for(lambda: now(r) > paused_at + 150)
        assert r.get("n") is None
    finally:
        r.client_unpause()
    reaches(r, "n", 1)


@pytest.mark.parametrize(
    "policy",
    [f"{scope}-{by}" for scope in ("allkeys", "volatile") for by in ("lru", "lfu", "random")]
    + ["volatile-ttl"],
)
def test_no_job_is_evicted(r, configure, policy):
    for number in range(20):
        cron(r, f"j{number}", "REPEAT", HOUR, "return 1")
        r.expire(f"j{number}", 1000)
        r.set(f"text{number}", "x" * 1000, ex=5000)
    configure("maxmemory-policy", policy)
    configure("maxmemory", 1)
    wait_for(lambda: r.dbsize() <= 20)
    assert sorted(r.keys()) == sorted(b"j%d" % number for number in range(20))


def test_a_failing_script_is_logged_as_text(server, r):
    cron(r, "bad\nname", "SINGLE", 1, "error('first\\nsecond')")
    wait_for(lambda: 'Job "bad\\nname" in database 0 failed' in server.log())


def test_clients_cannot_send_the_journals_own_command(r):
    with pytest.raises(redis.ResponseError, match="only the AOF and a primary"):
        r.execute_command("KEYDBPY.JOB", "j", "PUT", "x")


def test_after_kill_9_a_job_goes_on_and_no_slot_has_run_twice(start_server):
    server = start_server()
    r = server.client()
    cron(r, "once", "SINGLE", 1, COUNT, 1, "singles")
    cron(r, "j", "REPEAT", 2, "redis.call('HINCRBY', 'slots', redis.job.due, 1)")
    wait_for(lambda: r.hlen("slots") >= 5 and not r.exists("once"))
    server.kill()
    r = server.start("--server-threads", 3).client()
    before = r.hlen("slots")
    wait_for(lambda: r.hlen("slots") > before)
    r.execute_command("JOB PAUSE", "j")
    info, slots = r.execute_command("JOB INFO", "j"), r.hvals("slots")
    assert (slots, r.get("singles")) == ([b"1"] * info[b"runs"], b"1")
    assert info[b"missed"] > 0
