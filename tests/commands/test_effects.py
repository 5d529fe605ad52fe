"""What the commands of the basic types send to the journal and to keyspace subscribers."""

import pytest

from keydbpy.engine.status import Hold
from tests.support.manual_engine import START, ManualEngine

DATA = ["SET s 1", "RPUSH l a b", "HSET h f 1", "SADD t a", "ZADD z 0 a 0 b"]


@pytest.fixture
def run():
    run = ManualEngine()
    for line in DATA:
        run(line)
    run.effects()
    run.events()
    return run


@pytest.mark.parametrize(
    "line, effect, events",
    [
        ("SET s 2 XX GET EX 5", f"SET s 2 PXAT {START + 5000}", "set s,expire s"),
        ("SET n 2 NX", "SET n 2", "new n,set n"),
        ("SET s 2 IFEQ 1 KEEPTTL", "SET s 2 KEEPTTL", "set s"),
        ("SET n 2 IFNE 1 PX 5", f"SET n 2 PXAT {START + 5}", "new n,set n,expire n"),
        ("MSETEX 1 s 2 XX PX 5", f"SET s 2 PXAT {START + 5}", "set s,expire s"),
        ("DELIFEQ s 1", "DEL s", "del s"),
        ("DELEX s IFDNE 0123456789abcdef", "DEL s", "del s"),
        ("HGETDEL h FIELDS 3 f f x", "HDEL h f", "hdel h,del h"),
        ("HSETEX h FXX FIELDS 1 f 2", "HSET h f 2", "hset h"),
        ("HSETEX h KEEPTTL FIELDS 1 f 2", "HSET h f 2", "hset h"),
        (
            "HSETEX h XX FIELDS 1 f 2 PX 5",
            f"HSETEX h PXAT {START + 5} FIELDS 1 f 2",
            "hset h,hexpire h",
        ),
        ("HSETEX h PX 0 FIELDS 1 f 2", "HDEL h f", "hset h,hexpire h,hexpired h,del h"),
        ("HEXPIRE h 1 NX FIELDS 2 f x", f"HPEXPIREAT h {START + 1000} FIELDS 1 f", "hexpire h"),
        ("HEXPIREAT h 1 FIELDS 1 f", "HDEL h f", "hexpired h,del h"),
        ("HGETEX h PX 5 FIELDS 1 f", f"HPEXPIREAT h {START + 5} FIELDS 1 f", "hexpire h"),
        ("BITOP DIFF n s missing", "SET n 1", "new n,set n"),
        ("BITOP ONE s missing", "DEL s", "del s"),
        ("PSETEX s 7 v", f"SET s v PXAT {START + 7}", "set s,expire s"),
        ("GETSET s 2", "SET s 2", "set s"),
        ("GETDEL s", "DEL s", "del s"),
        ("GETEX s PX 9", f"PEXPIREAT s {START + 9}", "expire s"),
        ("GETEX s EXAT 1", "DEL s", "del s"),
        ("EXPIRE s 3 NX", f"PEXPIREAT s {START + 3000}", "expire s"),
        ("EXPIRE s 0", "DEL s", "del s"),
        ("DECR s", "DECR s", "incrby s"),
        ("INCRBYFLOAT s 0.1", "SET s 1.1 KEEPTTL", "incrbyfloat s"),
        ("HINCRBYFLOAT h f 0.1", "HSET h f 1.1", "hincrbyfloat h"),
        ("SPOP t", "SREM t a", "spop t,del t"),
        ("SPOP t 5", "DEL t", "spop t,del t"),
        ("SMOVE t n a", "SMOVE t n a", "srem t,del t,new n,sadd n"),
        ("SINTERSTORE s t missing", "SINTERSTORE s t missing", "del s"),
        ("BRPOP missing l 0", "RPOP l", "rpop l"),
        ("BLMPOP 0 2 missing l LEFT COUNT 9", "LPOP l 2", "lpop l,del l"),
        ("BLMOVE l n LEFT RIGHT 0", "LMOVE l n LEFT RIGHT", "new n,rpush n,lpop l"),
        ("BRPOPLPUSH l l 0", "RPOPLPUSH l l", "lpush l,rpop l"),
        ("BZPOPMAX z 0", "ZPOPMAX z", "zpopmax z"),
        ("BZMPOP 0 1 z MIN COUNT 9", "ZPOPMIN z 2", "zpopmin z,del z"),
        ("ZREMRANGEBYLEX z (a +", "ZREMRANGEBYRANK z 1 1", "zremrangebylex z"),
        ("RENAME s l", "RENAME s l", "new l,rename_from s,rename_to l"),
        ("MOVE s 1", "MOVE s 1", "new s,move_from s,move_to s"),
    ],
)
def test_a_write_is_journaled_as_a_deterministic_effect(run, line, effect, events):
    run(line)
    assert run.effects() == [effect]
    assert run.events() == events.split(",")


def test_a_write_that_changes_nothing_is_not_journaled(run):
    for line in [
        "SET s 2 NX", "SETRANGE missing 0", "MSETNX n 1 s 2", "GETEX s PERSIST", "PERSIST s",
        "EXPIRE s 5 XX", "DEL missing", "RENAME s s", "COPY s l", "LPOP l 0", "LREM l 0 x",
        "LPUSHX missing a", "LINSERT l AFTER x y", "HSETNX h f 2", "HDEL h x", "SADD t a",
        "SPOP t 0", "SMOVE t t a", "ZADD z 0 a", "ZADD missing XX 1 a", "ZPOPMIN z 0",
        "ZUNIONSTORE missing 1 missing", "KEYDB.HRENAME h f f", "HINCRBYFLOAT missing f inf",
        "SET s 2 IFEQ 2", "MSETEX 2 n 1 s 2 NX", "DELIFEQ s 2", "DELEX s IFNE 1",
        "HGETDEL h FIELDS 1 x", "HPERSIST h FIELDS 1 f", "HEXPIRE h 5 XX FIELDS 1 f",
        "HGETEX h PERSIST FIELDS 1 f", "HGETEX missing PX 0 FIELDS 1 f",
        "HSETEX h FNX FIELDS 2 x 1 f 2", "HSETEX missing FXX FIELDS 1 f 2",
    ]:  # fmt: skip
        run(line)
        assert (line, run.effects(), run.events()) == (line, [], [])
    assert run("DBSIZE") == len(DATA)


def test_a_counted_union_is_journaled_as_its_result(run):
    run("ZUNIONSTORE s 2 z t AGGREGATE COUNT")
    assert run.effects() == ["DEL s", "ZADD s 2 a 1 b"]


def test_spop_journals_the_members_that_chance_chose(run):
    run("SADD t b c d e")
    run.effects()
    popped = run("SPOP t 3").items
    assert run.effects() == [f"SREM t {b' '.join(popped).decode()}"]


def test_an_expired_key_is_deleted_before_a_write_reuses_it(run):
    run("PEXPIRE s 5")
    run.effects()
    run.clock.advance(6)
    run("SET s 2 KEEPTTL")
    assert run.effects() == ["DEL s", "SET s 2 KEEPTTL"]
    assert run("TTL s") == -1


@pytest.mark.parametrize("held", [False, True])
def test_walks_of_the_keyspace_skip_expired_keys(run, held):
    for key in "slht":
        run(f"PEXPIRE {key} 5")
    run.clock.advance(6)
    if held:
        run.engine.status.set(Hold.REPLICA, True)
    assert {run("RANDOMKEY") for _ in range(10)} == {b"z"}
    assert run("KEYS *") == [b"z"]
    assert run("SCAN 0") == [b"0", [b"z"]]
    assert run("DBSIZE") == (5 if held else 1)
