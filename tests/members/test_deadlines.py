import pytest

from keydbpy.engine.status import Hold
from keydbpy.members.deadlines import BATCH
from tests.support.manual_engine import START, ManualEngine
from tests.support.servers import wait_for
from tests.support.transcripts import check

# How to add members a and b, count them, look for a, and remove a member.
KINDS = {
    "set": ("SADD k a b", "SCARD k", "SISMEMBER k a", "SREM"),
    "hash": ("HSET k a 1 b 2", "HLEN k", "HGET k a", "HDEL"),
    "zset": ("ZADD k 1 a 2 b", "ZCOUNT k -inf +inf", "ZSCORE k a", "ZREM"),
}
each_kind = pytest.mark.parametrize("add, count, find, remove", KINDS.values(), ids=KINDS)


@pytest.fixture
def run():
    return ManualEngine()


@each_kind
def test_a_member_cannot_be_read_from_its_deadline_on(run, add, count, find, remove):
    run(add)
    assert run("EXPIREMEMBER k a 2") == 1
    assert run.effects() == [add, f"PEXPIREMEMBERAT k a {START + 2000}"]
    run.clock.advance(1999)
    assert run(find)
    assert (run("PTTL k a"), run("TTL k b"), run("TTL missing a")) == (1, -1, -2)
    run.events()
    run.clock.advance(1)
    assert not run(find)
    assert run(count) == 1
    assert run.effects() == [f"{remove} k a"]
    assert run.events() == [f"{remove.lower()} k"]


@each_kind
def test_a_member_that_is_removed_and_added_again_has_no_deadline(run, add, count, find, remove):
    run(add)
    run("EXPIREMEMBER k a 50 ms")
    run(f"{remove} k a")
    run(add)
    assert run("PTTL k a") == -1
    run.clock.advance(100)
    run.sweep()
    assert run(count) == 2
    assert run.dispatcher.exclusively(lambda call: call.table(b"k").member_deadline_count) == 0


@pytest.mark.parametrize(
    "add, take",
    [
        ("SADD k a b", "SMOVE k other a"),
        ("ZADD k 1 a 2 b", "ZPOPMIN k"),
        ("ZADD k 1 a 2 b", "ZREMRANGEBYSCORE k 0 1"),
        ("HSET k a 1 b 2", "KEYDB.HRENAME k b a"),
        ("HSET k a 1 b 2", "DEL k"),
    ],
)
def test_a_deadline_goes_however_its_member_goes(run, add, take):
    run(add)
    run("EXPIREMEMBER k a 5")
    run(take)
    run(add)
    assert run("TTL k a") == -1


@each_kind
def test_the_deadlines_of_a_key_and_its_members_are_independent(run, add, count, find, remove):
    run(add)
    run("EXPIRE k 100")
    run("EXPIREMEMBER k a 1")
    run("EXPIREMEMBER k b 50")
    run.clock.advance(1000)
    assert (run(count), run("TTL k")) == (1, 99)
    assert (run("PERSIST k"), run("TTL k b")) == (1, 49)
    run("EXPIRE k 100")
    assert (run("PERSIST k b"), run("PERSIST k b"), run("TTL k")) == (1, 0, 100)


@each_kind
def test_a_write_to_a_member_keeps_its_deadline(run, add, count, find, remove):
    run(add)
    run("EXPIREMEMBER k a 5")
    run(add.replace("1", "7"))
    assert run("TTL k a") == 5


@pytest.mark.parametrize("look", ["EXISTS k", "KEYS *", "RANDOMKEY", "TOUCH k"])
def test_a_key_goes_with_its_last_member(run, look):
    run("SADD k a")
    run("EXPIREMEMBER k a 1")
    run.clock.advance(1000)
    run.events()
    assert not run(look)
    assert run("DBSIZE") == 0
    assert run.events()[:2] == ["srem k", "del k"]


def test_an_expiry_is_journaled_before_the_write_that_met_it(run):
    run("SADD k a b")
    run("EXPIREMEMBER k a 1")
    run.effects()
    run.clock.advance(1000)
    assert run("SADD k a") == 1
    assert run.effects() == ["SREM k a", "SADD k a"]


def test_the_sweep_removes_unread_members_in_bounded_effects(run):
    names = [f"m{number}" for number in range(BATCH + 10)]
    run(f"SADD k stays {' '.join(names)}")
    for name in names:
        run(f"EXPIREMEMBER k {name} 1")
    run.effects()
    run.clock.advance(1001)
    run.sweep()
    assert [len(effect.split()) - 2 for effect in run.effects()] == [BATCH, 10]


def test_deadlines_follow_their_members_to_other_keys_and_names(run):
    run("HSET k a 1 b 2")
    run("EXPIREMEMBER k a 5")
    run("COPY k copy")
    run("RENAME k renamed")
    run.effects()
    assert run("KEYDB.HRENAME renamed a c") == 1
    assert run.effects() == [
        "HSET renamed c 1",
        "HDEL renamed a",
        f"PEXPIREMEMBERAT renamed c {START + 5000}",
    ]
    run.clock.advance(5001)
    run.sweep()
    assert sorted(run.effects()) == ["HDEL copy a", "HDEL renamed c"]


@each_kind
def test_a_replica_hides_a_due_member_and_leaves_it_to_its_primary(run, add, count, find, remove):
    run(add)
    before = run(find)
    run("EXPIREMEMBER k a 1")
    run.effects()
    run.engine.status.set(Hold.REPLICA, True)
    run.clock.advance(1000)
    assert not run(find)
    assert run(count) == 1
    assert run.effects() == []
    run.client.replaying = True
    assert (run(find), run(count)) == (before, 2)
    run.client.replaying = False
    run.engine.status.set(Hold.REPLICA, False)
    assert run(count) == 1
    assert run.effects() == [f"{remove} k a"]


def test_a_deadline_in_the_past_removes_the_member_but_not_in_a_replay(run):
    run("SADD k a b")
    assert run("EXPIREMEMBER k a -1") == 1
    assert run.effects()[1:] == ["SREM k a"]
    run.client.replaying = True
    assert (run("PEXPIREMEMBERAT k b 5"), run("SCARD k")) == (1, 1)


def test_bad_requests_get_keydbs_errors(server):
    check(
        server,
        """
        SADD k a -> 1
        SET s v -> OK
        EXPIREMEMBER k missing 5 -> 0
        EXPIREMEMBER missing a 5 -> 0
        EXPIREMEMBER k a 5 h -> ! Invalid unit arg
        EXPIREMEMBER k a soon -> ! value is not an integer
        EXPIREMEMBER k a 9223372036854775807 -> ! invalid expire time in 'expiremember'
        EXPIREMEMBERAT k a 9223372036854775807 -> ! invalid expire time
        EXPIREMEMBER k a 5 s s -> ! wrong number of arguments
        EXPIREMEMBER s a 5 -> ! object type is unsupported
        TTL k a a -> ! wrong number of arguments for 'ttl'
        TTL s a -> -1
        PERSIST s a -> 0
        TTL k a -> -1
        """,
    )


@pytest.mark.parametrize("kept_in", ["aof", "snapshot"])
def test_deadlines_hold_after_a_restart(start_server, kept_in):
    server = start_server("--appendonly", "yes" if kept_in == "aof" else "no")
    r = server.client()
    for name, (add, *_) in KINDS.items():
        r.execute_command(*add.replace(" k ", f" {name} ").split())
        r.expire(name, 9000)
        r.execute_command("EXPIREMEMBER", name, "a", 5000)
    r.sadd("brief", "a")
    r.execute_command("EXPIREMEMBER", "brief", "a", 300, "ms")
    if kept_in == "snapshot":
        r.save()
    server.kill()
    r = server.start().client()
    for name in KINDS:
        assert 4000 < r.execute_command("TTL", name, "a") <= 5000
        assert r.execute_command("TTL", name, "b") == -1
        assert r.ttl(name) > 8000
    wait_for(lambda: r.dbsize() == len(KINDS), "the sweep to remove the unread member")


def test_hidden_members_are_put_back_without_a_look_at_a_table_that_was_flushed(run):
    run("SADD k a b")
    run("EXPIREMEMBER k a 1")
    run.engine.status.set(Hold.REPLICA, True)
    run.clock.advance(1000)
    (table,) = [table for table in run.engine.keyspace.tables_of(0) if table.size]
    # As the thread that frees a large table would, before the unit has ended.
    run.engine.hooks.flushed.listen(lambda call, databases: list(iter(table.abandon_some, False)))
    for line in ("MULTI", "SCARD k", "FLUSHALL"):
        run(line)
    assert run("EXEC")[0] == 1
    assert table.member_deadline_count == 1
