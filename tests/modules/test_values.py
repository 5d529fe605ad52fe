import pytest

from tests.persistence.rdb.handmade import payload
from tests.support.servers import wait_for
from tests.support.wire import Wire

pytestmark = pytest.mark.compiled

KEYS = [f"k{number}" for number in range(2000)]


def add_to_all(server, amount):
    pipeline = server.client().pipeline(transaction=False)
    for key in KEYS:
        pipeline.execute_command("ex.add", key, amount)
    pipeline.execute()


def state(server):
    r = server.client()
    return r.execute_command("ex.sum", *KEYS), r.info("example")["example_additions"]


def test_values_survive_a_rewrite_beside_writes_and_a_kill(start_hosting):
    server = start_hosting("--appendonly", "yes")
    r = server.client()
    add_to_all(server, 1)
    r.bgrewriteaof()
    add_to_all(server, 2)
    wait_for(lambda: r.info("persistence")["aof_rewrites"] > 0, "the rewrite to start")
    wait_for(lambda: not r.info("persistence")["aof_rewrite_in_progress"], "the rewrite")
    add_to_all(server, 4)
    server.kill()
    assert state(server.start()) == (7 * len(KEYS), 3 * len(KEYS))


def test_only_what_a_module_replicates_is_journaled(start_hosting):
    server = start_hosting("--appendonly", "yes")
    send = Wire(server)
    for request in ("ex.call v SET no 1", "ex.call !v SET yes 1", "ex.replicate list"):
        send(request)
    send("ex.later 0")
    wait_for(lambda: send("GET rung"), "the timer")
    server.kill()
    r = server.start().client()
    assert r.mget("no", "yes", "rung") == [None, b"1", b"1"]
    assert r.lrange("list", 0, -1) == [b"c", b"-7", b"b\0b"]


def test_a_replica_gets_values_by_a_full_sync_and_then_by_commands(start_hosting):
    primary = start_hosting("--repl-diskless-sync-delay", 0)
    add_to_all(primary, 1)
    replica = start_hosting("--replicaof", "127.0.0.1", primary.port)
    add_to_all(primary, 2)
    assert primary.client().wait(1, 60_000) == 1
    assert state(replica) == state(primary) == (3 * len(KEYS), 2 * len(KEYS))


def test_a_snapshot_goes_to_valkey_and_back(start_hosting, start_peer, example, tmp_path):
    ours = start_hosting("--appendonly", "no", directory=tmp_path / "data")
    add_to_all(ours, -5)
    ours.client().save()
    ours.kill()
    valkey = start_peer("valkey", "--loadmodule", example, directory=tmp_path / "data")
    add_to_all(valkey, 1)
    valkey.client().save()
    valkey.kill()
    assert state(ours.start()) == (-4 * len(KEYS), 2 * len(KEYS))


@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_data_whose_module_is_absent_stops_the_start(start_hosting, start_server, appendonly):
    with_module = start_hosting("--appendonly", appendonly)
    Wire(with_module)("ex.add t 1")
    with_module.client().save()
    with_module.kill()
    without = start_server("--appendonly", appendonly, directory=with_module.directory, wait=False)
    assert without.process.wait() == 1
    assert "the type ex-tally0, as that module is not loaded" in without.log()


def test_a_payload_that_the_module_misreads_is_refused(r, wire):
    wire()("ex.add t 1")
    body = r.dump("t")[:-10]
    assert body.endswith(b"\2\1\0")
    for fields in (b"\0", b"\2\1\2\1\0", b"\5\1x\0"):
        reply = wire()("RESTORE", "u", "0", payload(body[:-3] + fields))
        assert reply == "-ERR Bad data format"
    assert not r.exists("u")


def test_values_count_towards_maxmemory(start_hosting):
    server = start_hosting("--maxmemory", "2mb", "--maxmemory-policy", "allkeys-lru")
    add_to_all(server, 1)
    assert 50 < server.client().dbsize() < 400


def test_a_module_hears_of_a_flush_but_not_of_the_load_that_follows_its_own_data(start_hosting):
    server = start_hosting("--appendonly", "no", "--enable-debug-command", "yes")
    Wire(server)("ex.add k0 5")
    server.client().save()
    server.kill()
    assert state(server.start()) == (5, 1)
    Wire(server)("ex.add k0 5")
    server.client().execute_command("DEBUG", "RELOAD", "NOSAVE")
    assert state(server) == (5, 1)
    server.client().flushall()
    assert state(server) == (0, 0)


def test_every_value_of_a_large_flush_is_freed(r):
    fill = "for i = 1, 20000 do redis.call('ex.add', 'k' .. i, 1) end"
    for _ in range(3):
        r.eval(fill, 0)
        r.flushall()
        wait_for(lambda: r.info("example")["example_tallies"] == 0, "the values to be freed")
