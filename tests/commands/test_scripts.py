import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import ResponseError
from redis.exceptions import NoScriptError

from shards.routing import stripe_of
from tests.support.lua import library
from tests.support.servers import wait_for

ACCOUNTS = [f"account:{number}" for number in range(8)]
TRANSFER = """
redis.call('decrby', 'account:' .. math.random(0, 7), 3)
redis.call('incrby', 'account:' .. math.random(0, 7), 3)
return redis.call('incr', ARGV[1])
"""
TOTAL = (
    "local sum = 0 for n = 0, 7 do sum = sum + redis.call('get', 'account:' .. n) end return sum"
)


def test_numbers_keep_their_digits(r):
    r.eval("redis.call('set', 'k', 300000000) redis.call('zadd', 'z', 7365397708800001, 'm')", 0)
    assert r.get("k") == b"300000000"
    assert r.zscore("z", "m") == 7365397708800001
    assert r.eval("return tostring(10/2)", 0) == b"5"


def test_a_loaded_script_runs_on_every_worker_until_the_cache_is_flushed(server, r):
    sha = r.script_load("return ARGV[1]")
    clients = [server.client() for _ in range(4)]
    assert [client.evalsha(sha.upper(), 0, "a") for client in clients] == [b"a"] * 4
    r.script_flush()
    for client in clients:
        with pytest.raises(NoScriptError):
            client.evalsha(sha, 0, "a")


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("first_line", [b"-- \xe6\xb3\xa8\xe9\x87\x8a", b"#!lua flags=no-writes"])
def test_a_script_works_as_editors_save_it(r, start, newline, first_line):
    source = start + newline.join([first_line, b"assert(ARGV[1])", b"return 7", b"", b""])
    assert r.eval(source, 0, "given") == 7
    with pytest.raises(ResponseError, match="user_script:2: assertion failed"):
        r.eval(source, 0)
    code = start + library("saved", "return 7").encode().replace(b"\n", newline)
    assert r.function_load(code, replace=True) in (b"saved", "saved")
    r.function_delete("saved")


def test_a_utf16_script_works_unless_it_is_cut_short(r):
    source = "#!lua\nreturn #'é'".encode("utf-16")
    assert r.eval(source, 0) == 2
    with pytest.raises(ResponseError, match="UTF-16"):
        r.eval(source[:-1], 0)


def test_bytes_in_a_script_that_are_not_utf8_stay(r):
    assert r.eval(b"return {('\xff\xed\xa0\x80'):byte(1, -1)}", 0) == [0xFF, 0xED, 0xA0, 0x80]


def test_long_lists_of_keys_and_arguments_arrive_whole(r):
    words = [b"%d" % number for number in range(20_000)]
    assert r.eval("return {KEYS, ARGV}", 9000, *words) == [words[:9000], words[9000:]]


def test_the_debugger_is_refused(r):
    with pytest.raises(ResponseError, match="no Lua debugger"):
        r.execute_command("SCRIPT", "DEBUG", "YES")


def test_an_error_that_a_script_passes_on_is_counted_once(r):
    r.config_resetstat()
    for script in ("redis.call('select', 99)", "return redis.pcall('select', 99)"):
        with pytest.raises(ResponseError):
            r.eval(script, 0)
    info = r.info("everything")
    assert info["total_error_replies"] == 2
    assert info["cmdstat_eval"]["failed_calls"] == info["cmdstat_select"]["failed_calls"] == 2


def test_acls_hold_for_keys_that_a_script_does_not_declare(server, r):
    r.execute_command("ACL", "SETUSER", "scripter", "on", ">secret", "+@all", "~mine:*")
    try:
        limited = server.client(username="scripter", password="secret")
        check = "return {redis.acl_check_cmd('get', 'mine:1'), redis.acl_check_cmd('get', 'x')}"
        assert limited.eval(check, 0) == [1, None]
        with pytest.raises(ResponseError, match="ACL failure in script"):
            limited.eval("redis.call('set', 'theirs', 1)", 0)
        assert not r.exists("theirs")
        r.execute_command("KEYDB.CRON", "mine:job", "SINGLE", 3_600_000, check)
        assert limited.execute_command("JOB", "RUN", "mine:job") == [1, None]
    finally:
        r.acl_deluser("scripter")


def test_a_script_can_make_a_job(r):
    make = "return redis.call('keydb.cron', 'job', 'single', 1, ARGV[1])"
    with pytest.raises(ResponseError, match="Error compiling script"):
        r.eval(make, 0, "return (")
    r.eval(make, 0, "redis.call('set', 'made', redis.job.name)")
    assert wait_for(lambda: r.get("made")) == b"job"


def test_transfers_across_shards_never_show_a_wrong_total(server, r):
    assert len({stripe_of(account.encode()) for account in ACCOUNTS}) > 2
    r.mset(dict.fromkeys(ACCOUNTS, 100))
    for number in range(4):
        r.execute_command("KEYDB.CRON", f"job:{number}", "REPEAT", 5, TRANSFER, 0, "by-job")

    def by_script(client, chance):
        client.eval(TRANSFER, 0, "by-script")

    def by_multi(client, chance):
        source, target = chance.sample(ACCOUNTS, 2)
        client.pipeline().decrby(source, 5).incrby(target, 5).incr("by-multi").execute()

    def read(client, chance):
        assert sum(map(int, client.mget(ACCOUNTS))) == 800
        assert client.eval_ro(TOTAL, 0) == 800

    def repeat(seed, step):
        client, chance, count = server.client(), random.Random(seed), 0
        while count < 100 or int(client.get("by-job") or 0) < 100:
            step(client, chance)
            count += 1
        return count

    with ThreadPoolExecutor(9) as pool:
        counts = list(pool.map(repeat, range(9), [by_script, by_multi, read] * 3))
    assert r.mget("by-script", "by-multi") == [b"%d" % sum(counts[n::3]) for n in (0, 1)]
    r.delete(*(f"job:{number}" for number in range(4)))
    read(r, None)


def test_info_counts_the_scripts_that_ran_side_by_side_and_those_that_did_not(r):
    r.config_resetstat()
    for source in ("redis.call('INCR', KEYS[1])", "return 1", "redis.call('INCR', 'n')"):
        r.eval(source, 1, "n")
    stats = r.info("stats")
    assert (stats["confined_script_runs"], stats["unconfined_script_runs"]) == (2, 1)


def test_script_show_gives_a_cached_script_s_source(r, wire):
    assert wire()("SCRIPT", "SHOW", r.script_load("return 7").upper()) == "return 7"
    assert wire()("SCRIPT SHOW nothing") == "-NOSCRIPT No matching script."
