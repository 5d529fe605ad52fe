import errno

import pytest

from tests.support.servers import wait_for

pytestmark = pytest.mark.compiled


def counts(r):
    return r.info("example_counts")


def test_a_loaded_module_is_listed_with_its_commands(r, wire, example):
    send = wire()
    assert send("MODULE LIST") == [
        ["name", "example", "ver", ":3", "path", str(example), "args", []]
    ]
    assert "module:name=example,ver=3," in send("INFO modules")
    assert "ex.bad|forks" in send("COMMAND LIST FILTERBY MODULE example")
    assert send("COMMAND GETKEYS ex.sum k1 other k2") == ["k1", "k2"]
    assert "loadmodule" in send("MODULE", "LOAD", str(example))


def test_replies_take_each_protocols_shape(wire):
    assert wire()("ex.shapes") == [["a-2-0.5", ":1"], "1.5", "0.25"]
    assert wire(3)("ex.shapes") == [["a-2-0.5", "#t"], ",1.5", ",0.25"]
    assert wire()("ex.add k") == "-ERR wrong number of arguments for 'ex.add' command"


@pytest.mark.parametrize(
    "word, reason",
    [
        ("forks", "Fork is not available on this server"),
        ("says_half", "its reply has fewer items than it announced"),
        ("says_nothing", "it gave no reply"),
        ("uses_freed", "ReplyWithString was given a pointer that is to no live Text"),
    ],
)
def test_a_call_that_cannot_be_carried_out_fails_its_command_by_name(wire, word, reason):
    send = wire()
    reply = send("ex.bad", word)
    assert reply.startswith("-ERR the module 'example' failed") and reply.endswith(reason)
    assert send("PING") == "+PONG"


def test_a_module_sends_commands_for_keys_that_it_has_not_declared(wire):
    send = wire(3)
    assert send("ex.call v MSET a 1 b 2 c 3") == "+OK"
    assert send("ex.call v HSET h f v") == ":1"
    assert send("ex.call v MGET a c none") == ["1", "3", None]
    assert send("ex.call 0v HGETALL h") == ["f", "v"]
    assert send("ex.call v ex.add t 2") == ":2"
    assert send("ex.call v DBSIZE") == ":5"
    assert send("ex.call v BLPOP none 0") is None
    assert send("ex.call", "v", "EVAL", "return redis.call('ex.get', 't')", "0") == ":2"


@pytest.mark.parametrize(
    "request_, number",
    [
        ("v nonesuch", errno.ENOENT),
        ("v GET", errno.EINVAL),
        ("v MULTI", errno.ENOTSUP),
        ("v SUBSCRIBE c", errno.ENOTSUP),
        ("v REPLCONF ACK 1", errno.ENOTSUP),
        ("v CLIENT TRACKING on", errno.ENOTSUP),
        ("Wv SET a 1", errno.ENOSPC),
        ("Sv CONFIG GET port", errno.ESPIPE),
        ("? PING", errno.EBADF),
    ],
)
def test_a_command_that_is_not_sent_sets_errno(wire, request_, number):
    assert wire()(f"ex.call {request_}") == f":-{number}"


def test_a_module_edits_the_servers_own_types(r, wire):
    send = wire()
    r.set("s", "quiet")
    assert send("ex.shout s") == ":0"
    assert r.get("s") == b"QUIET" and 0 < r.ttl("s") <= 100
    for index, element in [(0, "b"), (0, "a"), (-1, "e"), (2, "c"), (-2, "d")]:
        assert send(f"ex.splice l {index} {element}") == ":0"
    assert send("ex.splice l 1") == send("ex.splice l -2") == ":0"
    assert send("LRANGE l 0 -1") == ["a", "c", "e"]
    assert send("ex.splice l 3") == f":-{errno.EDOM}"
    assert send("ex.splice s 0") == f":-{errno.ENOTSUP}"
    assert [send("ex.splice l 0") for _ in range(3)] == [":0"] * 3 and not r.exists("l")
    assert [send("ex.exchange h f 1"), send("ex.exchange h f 2")] == [None, "1"]
    r.zadd("z", {"a": 1, "b": 2, "d": 4})
    assert send("ex.below z 3 c") == ["b", "a"] and r.zcard("z") == 4


def test_a_string_is_built_by_appending(wire):
    assert wire()("ex.repeat name 1000") == "name" * 1000


def test_a_scan_meets_every_key(r, wire):
    names = [f"key{number:04}" for number in range(3000)]
    r.mset(dict.fromkeys(names, 1))
    assert wire()("ex.keys_after key0009") == names[10:]


def test_closing_a_key_that_was_open_for_writing_breaks_a_watch(wire):
    watcher = wire()
    assert watcher("WATCH t") == watcher("MULTI") == "+OK"
    wire()("ex.add t 1")
    assert watcher("EXEC") is None


def test_a_value_is_copied_dumped_measured_and_freed(r, wire):
    send = wire()
    send("ex.add t 5")
    assert send("TYPE t") == "+ex-tally0" and r.memory_usage("t") >= 10000
    assert r.copy("t", "copy") and r.restore("restored", 0, r.dump("t"))
    assert send("DEBUG DIGEST-VALUE t") == send("DEBUG DIGEST-VALUE restored")
    send("ex.add t 1")
    assert [send(f"ex.get {key}") for key in ("t", "copy", "restored")] == [":6", ":5", ":5"]
    assert send("DEBUG DIGEST-VALUE t") != send("DEBUG DIGEST-VALUE copy")
    assert send("GET t").startswith("-WRONGTYPE")
    r.delete("t", "copy", "restored")
    wait_for(lambda: counts(r)["example_tallies"] == 0, "the values to be freed")


def test_a_setting_reaches_the_module_unless_it_refuses(wire, configure):
    send = wire()
    configure("example.step", 3)
    assert send("ex.add t 2") == ":6"
    assert send("CONFIG SET example.step 13").endswith("- unlucky")
    assert "between 1 and 100" in send("CONFIG SET example.step 0")
    assert send("CONFIG GET example.*") == ["example.step", "3"]


def test_scripts_and_jobs_send_a_modules_commands(r, wire):
    send = wire()
    body = "return redis.call('ex.add', KEYS[1], 1)"
    assert r.eval(body, 1, "t") == 1
    assert r.eval(f"#!lua flags=declared-keys\n{body}", 1, "t") == 2
    assert send("KEYDB.CRON", "job", "REPEAT", "5", body, "1", "t") == "+OK"
    wait_for(lambda: int(send("ex.get t")[1:]) > 4, "the job to run")


def test_only_the_categories_that_a_module_names_give_away_its_commands(r, wire):
    r.execute_command("ACL SETUSER reader on nopass ~* +@read")
    send = wire()
    send("AUTH reader any")
    assert send("ex.get t") is None
    assert send("ex.sum k").startswith("-NOPERM")
    r.execute_command("ACL SETUSER reader +ex.call")
    assert send("ex.call Cv SET a 1") == f":-{errno.EACCES}"
    assert r.acl_deluser("reader")


def test_a_timer_fires_with_the_lock(r, wire):
    wire()("ex.later 5")
    wait_for(lambda: r.get("rung") == b"1", "the timer")


def test_a_timer_exists_until_its_callback_stops_it(r, wire):
    wire()("ex.stop_self")
    wait_for(lambda: r.llen("stops") == 2, "the timer")
    assert r.lrange("stops", 0, -1) == [b"stopped", b"refused"]


def test_a_modules_threads_take_turns_with_clients(r, wire):
    blocked = [wire() for _ in range(4)]
    for connection in blocked:
        connection.send("ex.in_thread")
    for _ in range(200):
        r.incr("counted")
    assert [connection.read() for connection in blocked] == ["done"] * 4
    assert r.get("counted") == b"400"


def test_module_code_runs_on_one_thread_at_a_time(r, wire):
    before = counts(r)["example_additions"]
    connections = [wire() for _ in range(8)]
    for round_ in range(250):
        for number, connection in enumerate(connections):
            connection.send(f"ex.add t{number}:{round_ % 7} 1")
    for connection in connections:
        connection.until()
    assert counts(r)["example_additions"] == before + 2000


def test_a_subscriber_hears_of_a_write_before_the_next_command_and_later_of_an_expiry(
    start_hosting,
):
    r = start_hosting(mode=["listen"]).client()
    replies = r.pipeline().set("a", 1, px=1).hset("h", "f", 1).lrange("events", 0, -1).execute()
    assert replies[2] == [b"set", b"a"]
    wait_for(lambda: r.lrange("events", 2, -1) == [b"expired", b"a"], "the expiry")
