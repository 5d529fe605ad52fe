from pathlib import Path

import pytest

from keydbpy.datatypes.member_deadlines import walk_deadlines
from keydbpy.engine.status import Hold
from keydbpy.persistence.rdb.data_type import Origin
from keydbpy.persistence.rdb.members import load_hash
from keydbpy.persistence.rdb.payload import restore_value
from keydbpy.persistence.rdb.source import Source
from tests.support.manual_engine import START, ManualEngine

BOTH_KINDS = ["HSET h field 1 member 2 plain 3", "HPEXPIRE h 100 FIELDS 1 field"]
BOTH_KINDS += ["EXPIREMEMBER h member 200 ms"]


@pytest.fixture
def run():
    run = ManualEngine()
    for line in BOTH_KINDS:
        run(line)
    run.events()
    return run


def times_left(run, key="h"):
    return run(f"HPTTL {key} FIELDS 3 field member plain")


def assert_only_the_field_deadline_is_cleared_by_hset(run, key="h"):
    assert times_left(run, key) == [100, 200, -1]
    run(f"HSET {key} field 4 member 5")
    assert times_left(run, key) == [-1, 200, -1]


@pytest.mark.parametrize(
    "write, left",
    [
        ("HSET h field 4 member 5", [-1, 200, -1]),
        ("HMSET h field 4 member 5", [-1, 200, -1]),
        ("HSETEX h FIELDS 2 field 4 member 5", [-1, 200, -1]),
        ("HSETEX h KEEPTTL FIELDS 3 field 4 member 5 plain 6", [100, 200, -1]),
        ("HSETEX h PX 7 FIELDS 3 field 4 member 5 plain 6", [7, 7, 7]),
        ("HSETNX h field 4", [100, 200, -1]),
        ("HINCRBY h field 1", [100, 200, -1]),
        ("HINCRBYFLOAT h field 0.5", [100, 200, -1]),
        ("HINCRBYFLOAT h member 0.5", [100, 200, -1]),
        ("HPERSIST h FIELDS 2 field member", [-1, -1, -1]),
        ("HGETEX h PERSIST FIELDS 1 member", [100, -1, -1]),
        ("PERSIST h field", [-1, 200, -1]),
        ("KEYDB.HRENAME h field plain", [-2, 200, 100]),
        ("HPEXPIRE h 150 GT FIELDS 3 field member plain", [150, 200, -1]),
        ("HPEXPIRE h 150 FIELDS 3 field member plain LT", [100, 150, 150]),
    ],
)
def test_a_write_and_its_replay_leave_the_same_deadlines(run, write, left):
    run(write)
    replica = ManualEngine()
    replica.client.replaying = True
    for effect in run.effects():
        replica(effect)
    assert times_left(run) == times_left(replica) == left
    for each in (run, replica):
        each("HSET h field 7 member 8 plain 9")
    assert times_left(run) == times_left(replica)


def test_the_later_deadline_decides_the_kind(run):
    run("EXPIREMEMBER h field 200 ms")
    run("HPEXPIRE h 100 FIELDS 1 member")
    run("HSET h field 4 member 5")
    assert times_left(run) == [200, -1, -1]


def test_each_kind_ends_on_its_millisecond_with_its_own_event(run):
    run.effects()
    run.clock.advance(99)
    assert run("HLEN h") == 3
    run.clock.advance(1)
    assert run("HLEN h") == 2
    run.clock.advance(101)
    run.sweep()
    assert run.effects() == ["HDEL h field", "HDEL h member"]
    assert run.events() == ["hexpired h", "hdel h"]
    assert run.dispatcher.stats.expired_fields == 1


@pytest.mark.parametrize("write", ["HSET h field 4", "HDEL h field", "HGETDEL h FIELDS 1 field"])
def test_a_hash_that_has_lost_its_last_deadline_is_no_longer_counted(run, write):
    run("HDEL h member")
    run(write)
    assert run.dispatcher.exclusively(lambda call: call.table(b"h").member_deadline_count) == 0


def test_a_copy_and_a_payload_keep_the_kinds(run):
    run("COPY h copied")
    restored = restore_value(run("DUMP h"), START, "")
    run.dispatcher.exclusively(lambda call: call.put(b"restored", restored))
    assert_only_the_field_deadline_is_cleared_by_hset(run, "copied")
    assert_only_the_field_deadline_is_cleared_by_hset(run, "restored")


def test_a_replica_that_hid_a_field_still_knows_its_kind(run):
    run.engine.status.set(Hold.REPLICA, True)
    run.clock.advance(300)
    assert run("HKEYS h") == [b"plain"]
    run.client.replaying = True
    run("HSET h field 4 member 5")
    run.client.replaying = False
    assert sorted(run("HKEYS h")) == [b"field", b"plain"]


@pytest.mark.parametrize("hidden", [["field"], ["member"], ["field", "member", "plain"]])
def test_a_write_after_a_read_of_a_hidden_field_is_replayed_as_it_ran(run, hidden):
    """In import mode, or on a writable replica."""
    if "plain" in hidden:
        run("HDEL h plain")
    run.engine.status.set(Hold.PAUSE, True, "import")
    run.clock.advance(300)
    for line in ["MULTI", "HLEN h", "HLEN h", *(f"HINCRBY h {name} 7" for name in hidden), "EXEC"]:
        run(line)
    replay = ManualEngine()
    replay.client.replaying = True
    for line in run.effects():
        replay(line)
    for server in (run, replay):
        assert server(f"HMGET h {' '.join(hidden)}") == [b"7"] * len(hidden)
        assert server(f"HTTL h FIELDS 1 {hidden[0]}") == [-1]


def test_a_deadline_beyond_the_latest_is_the_latest_and_keeps_its_kind(run):
    assert run(f"HPEXPIREAT h {2**63 - 1} FIELDS 1 field") == [1]
    assert run("HPEXPIRETIME h FIELDS 2 field member") == [2**52, START + 200]
    run("HSET h field 4")
    assert run("HTTL h FIELDS 1 field") == [-1]


@pytest.mark.parametrize("most_packed, kind", [(0, 24), (128, 25)])
def test_redis_8_s_field_deadlines_are_read(start_peer, most_packed, kind):
    theirs = start_peer("redis8", "--hash-max-listpack-entries", most_packed).client()
    theirs.hset("h", mapping={"a": 1, "b": "two", "c": 3})
    theirs.hpexpireat("h", 2**45, "a")
    theirs.hpexpireat("h", 2**45 + 70_000, "b")
    source = Source(theirs.dump("h"))
    assert source.byte() == kind
    value = load_hash(source, kind, Origin(14, START, ""))
    assert dict(value.walk()) == {b"a": b"1", b"b": b"two", b"c": b"3"}
    assert dict(walk_deadlines(value, of_fields=True)) == {b"a": 2**45, b"b": 2**45 + 70_000}


def test_a_stored_payload_with_both_kinds_still_loads():
    value = restore_value(Path(__file__).with_name("field-deadlines-v1.dump").read_bytes(), 0, "")
    assert list(walk_deadlines(value, of_fields=True)) == [(b"field", 4_102_444_800_000)]
    assert list(walk_deadlines(value, of_fields=False)) == [(b"member", 4_102_444_800_001)]
