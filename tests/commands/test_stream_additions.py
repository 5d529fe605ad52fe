"""Redis 8's additions, where the differential test cannot see: the journal, time and files."""

from pathlib import Path

import pytest

from keydbpy.config.settings.streams import STREAM_IDMP_MAXSIZE
from keydbpy.persistence.rdb.payload import restore_value
from tests.support.manual_engine import START, ManualEngine
from tests.support.servers import wait_for


@pytest.fixture
def run():
    """Of four entries, group g has read three and acknowledged the second."""
    run = ManualEngine()
    for number in range(1, 5):
        run(f"XADD s {number} f v")
    run("XGROUP CREATE s g 0")
    run("XREADGROUP GROUP g ann COUNT 3 STREAMS s >")
    run("XACK s g 2")
    run.effects()
    return run


def restored(run, payload):
    value = restore_value(payload, START, "")
    run.dispatcher.exclusively(lambda call: call.put(b"s", value))
    return run


def claimed(run, options):
    """Each entry's id, idle time and earlier deliveries."""
    reply = run(f"XREADGROUP GROUP g bob {options} STREAMS s >")
    entries = reply.resp2[0][1] if hasattr(reply, "resp2") else []
    return [(entry_id.decode(), idle, count) for entry_id, _, idle, count in entries]


@pytest.mark.parametrize(
    "line, effects",
    [
        ("XADD s KEEPREF MAXLEN 4 5 f v", "XADD s MAXLEN = 4 5-0 f v"),
        ("XADD s DELREF MAXLEN 3 5 f v", "XADD s 5-0 f v,XACK s g 1-0,XTRIM s MAXLEN = 3"),
        ("XTRIM s MINID 4 DELREF", "XACK s g 1-0 3-0,XTRIM s MAXLEN = 1"),
        ("XTRIM s MAXLEN 0 ACKED", "XTRIM s MINID = 2-1 ACKED"),
        ("XDELEX s ACKED IDS 4 1 2 4 9", "XDEL s 2-0"),
        ("XDELEX s DELREF IDS 2 1 4", "XACK s g 1-0,XDEL s 1-0 4-0"),
        ("XACKDEL s g IDS 2 1 2", "XACK s g 1-0,XDEL s 1-0"),
        (
            "XNACK s g FAIL IDS 2 1 2",
            "XGROUP CREATECONSUMER s g ,XCLAIM s g  0 1-0 TIME 0 RETRYCOUNT 1 FORCE JUSTID",
        ),
        (
            "XADD s IDMP p m * f v",
            f"XADD s {START}-0 f v,XCFGSET s IDMP-DURATION 100 IDMP-MAXSIZE 100,"
            f"XIDMPRECORD s p m {START}-0",
        ),
    ],
)
def test_the_outcome_is_journaled_in_the_oldest_commands_that_say_it(run, line, effects):
    run(line)
    assert run.effects() == effects.split(",")


def test_claim_takes_idle_entries_longest_idle_first_and_then_new_ones(run):
    run.clock.advance(50)
    run("XCLAIM s g ann 0 1")
    run.clock.advance(50)
    assert claimed(run, "COUNT 2 CLAIM 50") == [("3-0", 100, 1), ("1-0", 50, 2)]
    assert claimed(run, "CLAIM 50") == [("4-0", 0, 0)]
    assert claimed(run, "CLAIM 50") == []
    run("XDEL s 1")
    run("XCLAIM s g ann 0 3 IDLE 70")
    assert claimed(run, "CLAIM 50") == [("3-0", 70, 3)]


def test_a_blocked_claim_is_served_once_an_entry_has_been_idle_enough(server, r):
    r.xgroup_create("s", "g", mkstream=True)
    r.xadd("s", {"f": "v"}, "1-0")
    r.xreadgroup("g", "ann", {"s": ">"})
    waiter = server.socket()
    waiter.sendall(b"XREADGROUP GROUP g bob BLOCK 0 CLAIM 3600000 STREAMS s >\r\n")
    wait_for(lambda: r.info("clients")["blocked_clients"] == 1)
    r.xclaim("s", "g", "ann", 0, ["1-0"], idle=3_599_800)
    assert b"1-0" in waiter.recv(1024)
    assert r.xpending("s", "g")["consumers"] == [{"name": b"bob", "pending": 1}]


@pytest.mark.parametrize(
    "terms, count", [("SILENT", 0), ("FAIL", 1), ("FATAL", 2**63 - 1), ("FATAL RETRYCOUNT 7", 7)]
)
def test_a_released_entry_can_be_claimed_at_once(run, terms, count):
    assert run(f"XNACK s g {terms} IDS 3 3 2 9") == 1
    assert run("XPENDING s g 3 + 1") == [[b"3-0", b"", -1, count]]
    assert claimed(run, "COUNT 1 CLAIM 3600000") == [("3-0", START, count)]


def test_force_releases_an_entry_that_exists_and_is_not_pending(run):
    assert run("XNACK s g FAIL IDS 2 2 9 FORCE") == 1
    assert run("XPENDING s g 2 2 1") == [[b"2-0", b"", -1, 0]]


def test_a_message_is_added_once_until_it_is_too_old(run):
    first = run("XADD s IDMP p m * f v")
    run.effects()
    run.clock.advance(99_999)
    assert run("XADD s IDMP p m * f other") == first
    assert run.effects() == []
    assert run("XADD s IDMP q m * f v") != first
    run.clock.advance(1)
    assert run("XADD s IDMP p m * f v") != first
    assert run("XLEN s") == 7


def test_the_fields_name_a_message_in_any_order(run):
    first = run("XADD s IDMPAUTO p * a 1 b 2")
    assert run("XADD s IDMPAUTO p * b 2 a 1") == first
    assert run("XADD s IDMPAUTO p * a 2 b 1") != first


def test_only_so_many_messages_and_no_silent_producers_are_remembered(run):
    assert run("XCFGSET s IDMP-MAXSIZE 2 IDMP-DURATION 1") == "OK"
    ids = [run(f"XADD s IDMP p {message} * f v") for message in "abcba"]
    assert [ids.index(entry_id) for entry_id in ids] == [0, 1, 2, 1, 4]
    run.clock.advance(1000)
    run("XADD s IDMP q a * f v")
    assert run("XINFO STREAM s")["iids-tracked"] == 1


def test_a_stream_keeps_the_limits_that_it_first_took_from_the_settings(run):
    for size in (7, 8):
        run.engine.config.set(STREAM_IDMP_MAXSIZE, size)
        run(f"XADD s IDMP p {size} * f v")
    assert run("XINFO STREAM s")["idmp-maxsize"] == 7


def test_what_is_remembered_follows_a_copy_and_a_payload(run):
    run("XCFGSET s IDMP-DURATION 500")
    first = run("XADD s IDMP p m * f v")
    run("COPY s copy")
    restored(run, run("DUMP s")).clock.advance(499_000)
    assert run("XADD s IDMP p m * f v") == run("XADD copy IDMP p m * f v") == first


def test_a_repeat_in_redis_s_journal_adds_nothing(run):
    run.client.replaying = True
    run("XADD s IDMP p m 5-0 f v")
    run("XADD s IDMP p m * f v")
    assert run("XLEN s") == 5


@pytest.mark.parametrize(
    "line, error",
    [
        ("XADD s IDMP p m 9-0 f v", "only with auto-generated IDs"),
        ("XADD s IDMP p m IDMPAUTO p * f v", "multiple times"),
        ("XCFGSET s IDMP-MAXSIZE 10001", "between 1 and 10000"),
        ("XCFGSET s", "At least one"),
        ("XIDMPRECORD s p m 9-0", "No such message"),
        ("XNACK s g FAIL IDS 2 1 x", "Invalid stream ID"),
        ("XNACK s g LATER IDS 1 1", "mode must be"),
        ("XREADGROUP GROUP g bob CLAIM -1 STREAMS s >", "positive"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(run, line, error):
    assert error in run(line)
    assert run.effects() == []


def test_redis_8_s_released_entries_and_remembered_messages_are_read(start_peer):
    theirs = start_peer("redis8").client()
    first = theirs.execute_command("XADD s IDMP p m * f v")
    theirs.xgroup_create("s", "g", 0)
    theirs.execute_command("XNACK s g FAIL RETRYCOUNT 3 FORCE IDS 1", first)
    run = restored(ManualEngine(), theirs.dump("s"))
    run.clock.advance(int(first.partition(b"-")[0]) - START)
    assert run("XPENDING s g - + 9") == [[first, b"", -1, 3]]
    assert run("XADD s IDMP p m * f v") == first


def test_a_stored_payload_with_remembered_messages_still_loads(run):
    restored(run, Path(__file__).with_name("receipts-v1.dump").read_bytes())
    assert run("XADD s IDMP p m * a b") == b"4102444800000-0"
    assert run("XINFO STREAM s")["idmp-duration"] == 500
