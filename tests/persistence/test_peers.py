import shutil

import pytest

from tests.persistence.machine import NOW
from tests.persistence.samples import YEAR_2100, contents, fill
from tests.support.servers import wait_for

LIBRARY = "#!lua name=lib\nredis.register_function('answer', function() return 42 end)"
PEERS = pytest.mark.parametrize("name", ["redis-server", "valkey-server"])


def rewrite(r):
    r.bgrewriteaof()
    wait_for(lambda: not r.info("persistence")["aof_rewrite_in_progress"])


@pytest.fixture
def start_peer(start_server, peer, name):
    def start(*flags, **options):
        checks = ("--sanitize-dump-payload", "yes") if name == "redis-server" else ()
        return start_server("--save", "", *checks, *flags, program=[peer(name)], **options)

    return start


@PEERS
def test_a_peer_loads_our_snapshot_aof_and_payloads(start_server, start_peer, tmp_path):
    ours = start_server()
    r = ours.client()
    fill(r)
    r.execute_command("KEYDB.CRON", "job", "REPEAT", YEAR_2100, 1000, "return 1", 0)
    r.execute_command("PEXPIREMEMBERAT", "set:small", "a", YEAR_2100)
    r.function_load(LIBRARY)
    ours.client(db=9).set("elsewhere", 1)
    rewrite(r)
    r.incr("counter")
    r.pipeline().incr("counter").rpush("list:small", "more").execute()
    r.save()
    expected = contents(r)
    for appendonly in ("no", "yes"):
        shutil.copytree(ours.directory, tmp_path / appendonly)
        theirs = start_peer("--appendonly", appendonly, directory=tmp_path / appendonly)
        assert contents(theirs.client()) == expected
        assert theirs.client(db=9).keys() == [b"elsewhere"]
    other = theirs.client(db=1)
    for key in expected:
        other.restore(key, max(r.pexpiretime(key), 0), r.dump(key), absttl=True)
    assert contents(other) == expected
    assert other.xinfo_groups("stream") == sorted(r.xinfo_groups("stream"), key=lambda g: g["name"])


@PEERS
def test_a_peer_sees_a_stream_s_counters_after_a_deletion(start_server, start_peer):
    ours = start_server()
    r = ours.client()
    for number in range(1, 6):
        r.xadd("stream", {"n": number}, id=number)
    r.xgroup_create("stream", "group", "0")
    r.xreadgroup("group", "one", {"stream": ">"}, count=3)
    r.xdel("stream", 2)
    r.save()
    theirs = start_peer(directory=ours.directory).client()
    facts, (group,) = theirs.xinfo_stream("stream"), theirs.xinfo_groups("stream")
    assert (facts["entries-added"], facts["max-deleted-entry-id"]) == (5, b"2-0")
    assert (group["entries-read"], group["lag"]) == (3, 2)


@pytest.mark.keydb
@pytest.mark.parametrize("name", ["keydb-server"])
def test_keydb_loads_a_snapshot_that_leaves_deletions_out(start_server, start_peer):
    ours = start_server("--rdb-stream-deletions", "no")
    fill(ours.client())
    ours.client().save()
    theirs = start_peer(directory=ours.directory).client()
    assert theirs.xrange("stream") == ours.client().xrange("stream")


@pytest.mark.parametrize("setting", ["yes", "no"])
def test_we_see_a_stream_s_counters_however_it_is_saved(start_server, setting):
    ours = start_server("--appendonly", "no", "--rdb-stream-deletions", setting)
    fill(ours.client())
    before = ours.client().xinfo_stream("stream", full=True)
    ours.client().save()
    kind = b"\x13" if setting == "yes" else b"\x0f"
    assert kind + b"\x06stream" in (ours.directory / "dump.rdb").read_bytes()
    ours.kill()
    assert ours.start().client().xinfo_stream("stream", full=True) == before


@pytest.mark.parametrize("name", ["redis-server"])
def test_we_go_on_from_an_aof_whose_base_is_commands(start_peer, boot, tmp_path):
    theirs = start_peer("--appendonly", "yes", "--aof-use-rdb-preamble", "no")
    fill(theirs.client())
    rewrite(theirs.client())
    theirs.client().save()
    shutil.copytree(theirs.directory, tmp_path / "data")
    keys = boot(appendonly="no").data().keys()
    boot().run("SET ours 1")
    machine = boot()
    assert machine.data().keys() == keys | {(0, b"ours")}
    machine.run("BGREWRITEAOF")
    machine.work()
    assert not list(machine.disk.root.glob("appendonlydir/*.base.aof"))


@pytest.mark.parametrize("name", ["valkey-server"])
def test_valkey_s_field_deadlines_are_loaded_and_hset_clears_them(start_peer, load_rdb):
    theirs = start_peer()
    r = theirs.client()
    if int(str(r.info()["valkey_version"]).partition(".")[0]) < 9:
        pytest.skip("fields have deadlines from Valkey 9 on")
    r.hset("hash", mapping={"a": 1, "b": 2})
    r.hpexpireat("hash", YEAR_2100, "a")
    r.save()
    machine = load_rdb((theirs.directory / "dump.rdb").read_bytes())
    assert [machine.run(f"PTTL hash {field}") for field in "ab"] == [YEAR_2100 - NOW, -1]
    machine.run("HSET hash a 3")
    assert machine.run("PTTL hash a") == -1
