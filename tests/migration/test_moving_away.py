"""What we send to a Redis replica, it can apply. Otherwise its link ends with the reason."""

import subprocess

import pytest

from keydbpy.protocol.encoder import encode_command
from keydbpy.replication.foreign import REDIS_7_RECORDS, obstacle_in
from tests.migration.writes import (
    LIBRARY,
    Remote,
    commands_of,
    differences,
    everything,
    lines,
    write_all,
)
from tests.persistence.samples import YEAR_2100, fill
from tests.support.sentinels import is_following
from tests.support.servers import lasting_server, wait_for

FLAGS = ("--save", "", "--repl-diskless-sync-delay", 0)


@pytest.fixture(scope="module")
def servers(tmp_path_factory, peer):
    def start(*flags, **options):
        return lasting_server(tmp_path_factory.mktemp("server"), *flags, **options)

    with (
        start("--server-threads", 4, "--rdb-stream-deletions", "no") as ours,
        start(*FLAGS, program=[peer("redis-server")]) as old,
        start(*FLAGS, program=[peer("valkey-server")]) as new,
    ):
        yield ours, old, new


@pytest.fixture
def emptied(servers):
    """Ours, a Redis 7.2 and a Valkey 9."""
    for server in servers[::-1]:
        Remote(server)([["REPLICAOF", "NO", "ONE"], ["FLUSHALL"], ["FUNCTION", "FLUSH"]])
    for server in servers:
        server.client().config_resetstat()
    return servers


def follow(replica, primary):
    replica.client().replicaof("127.0.0.1", primary.port)
    wait_for(lambda: is_following(replica, primary))


def assert_equal(replica, primary, full_syncs):
    r = primary.client()
    offset = r.info()["master_repl_offset"]
    wait_for(lambda: replica.client().info()["master_repl_offset"] >= offset)
    assert differences(everything(Remote(replica)), everything(Remote(primary))) == {}
    assert replica.client().info()["unexpected_error_replies"] == 0
    assert r.info()["sync_full"] == full_syncs


def test_a_record_is_passed_on_just_if_redis_7_accepts_it(emptied):
    ask = Remote(emptied[1])
    accepted = write_all(ask, lines(), "")
    # These two are replicated as other commands, and payloads have tests of their own.
    sent = [line for line in lines() if not {"XREADGROUP", "PAYLOAD"} & set(line.split())]
    passed = [
        line
        for line in sent
        if not any(
            obstacle_in(encode_command([word.encode() for word in words]))
            for words in commands_of(line.replace("FUNCTION RESTORE", "FUNCTION LOAD"))
        )
    ]
    assert set(passed) == set(accepted) & set(sent)
    assert None not in ask([["COMMAND", "INFO", *REDIS_7_RECORDS]])[0]


def test_a_redis_replica_has_all_our_data_with_its_streams_counters_and_functions(emptied):
    ours, old, _ = emptied
    known = write_all(Remote(old), [line for line in lines() if "%fields" not in line], "")
    write_all(Remote(ours), known, "before")
    fill(ours.client())
    follow(old, ours)
    assert old.client().execute_command("FUNCTION LIST")
    assert write_all(Remote(ours), known, "after") == known
    assert_equal(old, ours, full_syncs=1)


def test_keys_that_valkey_migrates_to_us_reach_our_redis_replica(emptied):
    ours, old, new = emptied
    follow(old, ours)
    fill(new.client())
    keys = new.client().keys()
    new.client().migrate("127.0.0.1", ours.port, keys, 0, 60_000)
    assert_equal(old, ours, full_syncs=1)
    assert old.client().dbsize() == len(keys)


def test_field_deadlines_migrate_to_a_server_that_keeps_them_and_to_no_other(emptied):
    ours, old, new = emptied
    ask = Remote(ours)
    ask(commands_of("HSET h a 1 b 2 c 3 ; HEXPIREAT h LATER FIELDS 1 a ; EXPIREMEMBER h b 1000"))
    refusal, moved = ask([["MIGRATE", "127.0.0.1", to.port, "h", 0, 60_000] for to in (old, new)])
    assert ("payload version" in str(refusal), moved) == (True, b"OK")
    assert new.client().hpexpiretime("h", "a", "b", "c") == [YEAR_2100, -1, -1]


def test_a_newer_write_that_we_relay_ends_the_link_of_an_older_replica(emptied):
    ours, old, new = emptied
    follow(ours, new)
    follow(old, ours)
    Remote(new)([["SET", "k", "v"], ["SET", "k", "w", "IFEQ", "v"]])
    wait_for(lambda: old.client().get("k") == b"w")
    assert_equal(old, ours, full_syncs=2)
    assert 'may lack this form of "SET"' in ours.log()


def test_a_snapshot_that_is_asked_for_alone_is_sent_to_its_end_before_the_link_closes(emptied):
    for _ in range(50):
        with emptied[0].socket() as link, link.makefile("rb") as received:
            link.sendall(b"REPLCONF capa eof rdb-only 1\r\nSYNC\r\n")
            _, header, snapshot = received.read().split(b"\r\n", 2)
        assert snapshot.endswith(header.removeprefix(b"$EOF:"))


def test_redis_cli_saves_our_functions_alone_in_a_file_that_redis_loads(
    emptied, peer, start_peer, tmp_path
):
    ours = emptied[0]
    ours.client().function_load(LIBRARY)
    ours.client().set("k", "v")
    words = [peer("redis-cli"), "-p", str(ours.port), "--functions-rdb", tmp_path / "dump.rdb"]
    subprocess.run(words, check=True, capture_output=True, timeout=60)
    loaded = start_peer("redis", directory=tmp_path).client()
    assert (loaded.fcall("answer", 0), loaded.dbsize()) == (42, 0)
