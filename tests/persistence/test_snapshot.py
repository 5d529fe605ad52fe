import random

import pytest

from keydbpy.engine.gates import POSTPONED
from keydbpy.persistence import capture, snapshot
from shards.routing import stripe_of
from tests.persistence.samples import YEAR_2100

CHANGES = [
    "SET s{a} {b}", "APPEND s{a} x", "SETRANGE s{a} 2 y", "SETBIT s{a} {b} 1", "DEL s{a} l{a}",
    "PEXPIREAT s{a} {t}", "PEXPIREAT h{a} {t}", "PERSIST s{a}", "RENAME l{a} l{b}", "MOVE h{a} 1",
    "RPUSH l{a} {b} {a}", "LPOP l{a}", "LMOVE l{a} l{b} LEFT RIGHT", "HSET h{a} {b} {t}",
    "HDEL h{a} {b}", "PEXPIREMEMBERAT h{a} {b} {t}", "SADD e{a} {b}", "SPOP e{a}",
    "ZINCRBY z{a} 0.5 {b}", "ZPOPMIN z{a}", "XADD x{a} MAXLEN 2 * f {b}", "COPY z{a} z{b} REPLACE",
    "XGROUP CREATE x{a} g 0", "XREADGROUP GROUP g c STREAMS x{a} >", "SELECT {db}",
]  # fmt: skip


def change(machine, chance, count):
    for _ in range(count):
        numbers = {"a": chance.randrange(12), "b": chance.randrange(4), "db": chance.randrange(3)}
        machine.send(chance.choice(CHANGES).format(t=YEAR_2100 + chance.randrange(9), **numbers))


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(capture, "_BUDGET", 250)
    monkeypatch.setattr(snapshot, "_CHUNK", 1)


@pytest.mark.parametrize("seed", range(4))
def test_overlapping_snapshots_each_hold_the_data_of_their_mark(boot, load_rdb, small_steps, seed):
    chance = random.Random(seed)
    machine = boot(appendonly="no")
    reading = []
    for _ in range(3):
        change(machine, chance, 400)
        reading.append((machine.snapshot(), machine.data(), []))
    while chunks := [(parts, s.read(machine.dispatcher)) for s, _, parts in reading]:
        if not any(chunk for _, chunk in chunks):
            break
        for parts, chunk in chunks:
            parts.append(chunk)
        change(machine, chance, 30)
        machine.run(chance.choice(["PING"] * 12 + ["SWAPDB 0 2", "FLUSHDB"]))
    for _, expected, parts in reading:
        assert len(expected) > 30
        assert load_rdb(b"".join(parts), server_threads=3).data() == expected


def test_a_snapshot_of_large_and_of_packed_values_ignores_later_changes(boot, load_rdb):
    machine = boot(appendonly="no")
    members = [b"%d" % n for n in range(25_000)]
    machine.run([b"RPUSH", b"long", *members], [b"HSET", b"wide", *members], "SADD small a b")
    machine.run("ZADD cold 1 a", "HDEL wide 0")
    # Loading packs small collections.
    machine = load_rdb(machine.rdb())
    expected, marked = machine.data(), machine.snapshot()
    machine.run("LSET long 5 changed", "HSET wide 2 changed", "SREM small a")
    data = b"".join(iter(lambda: marked.read(machine.dispatcher), b""))
    assert load_rdb(data).data() == expected != machine.data()


def test_no_guard_outlives_a_finished_or_abandoned_snapshot(boot):
    machine = boot(appendonly="no", server_threads=1)
    table = machine.engine.keyspace.stripes[stripe_of(b"k")].tables[0]
    machine.run("SET k v")
    machine.rdb()
    assert table.guard is None
    abandoned = machine.snapshot()
    assert table.guard is not None
    abandoned.close()
    machine.run("SET k w")
    assert table.guard is None


def test_a_save_rule_needs_both_its_time_and_its_changes(boot):
    machine = boot(appendonly="no", save="60 2")
    dump = machine.disk.root / "dump.rdb"
    started = machine.run("LASTSAVE")
    machine.run("SET a 1", "SET b 1")
    machine.work(seconds=59)
    assert not dump.exists()
    machine.work(seconds=1)
    assert machine.run("LASTSAVE") == started + 60
    machine.run("SET c 1")
    machine.work(seconds=600)
    assert boot(appendonly="no").run("DBSIZE") == 2


def test_bgsave_holds_the_data_of_the_moment_of_its_transaction_s_end(boot):
    machine = boot(appendonly="no")
    replies = machine.run("MULTI", "SET a 1", "BGSAVE", "SET b 1", "EXEC")
    assert replies[1].text == b"Background saving scheduled"
    assert machine.error("BGSAVE") == "ERR Background save already in progress"
    assert machine.error("BGSAVE now") == "ERR syntax error"
    machine.run("SET later 1")
    machine.work()
    assert machine.persistence.saver.unsaved_changes() == 1
    assert sorted(boot(appendonly="no").run("KEYS *")) == [b"a", b"b"]


def test_commands_wait_for_a_short_load_and_get_loading_from_a_long_one(boot):
    boot().run("SET k v")
    machine = boot(load=False)
    machine.persistence.announce_loading()
    assert machine.send("GET k")[0] is POSTPONED
    errors = set()

    def ask(operation):
        machine.persistence.announce_loading()
        errors.add((machine.error("GET k"), machine.error("SELECT 0")))

    machine.disk.before = ask
    machine.persistence.load()
    assert errors == {("LOADING Redis is loading the dataset in memory", None)}
    machine.disk.before = lambda operation: None
    machine.persistence.announce_loading()
    assert machine.run("GET k") == b"v"
