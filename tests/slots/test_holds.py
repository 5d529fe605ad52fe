from pathlib import Path

import pytest

from keydbpy.config.settings.cluster import BUS_PORT_OFFSET, CLUSTER_NODE_TIMEOUT
from keydbpy.cron.report import info_fields
from keydbpy.engine.gates import POSTPONED
from keydbpy.keyspace.slot_holds import End, SlotHold, pack_hold, unpack_hold
from keydbpy.persistence.rdb.reader import Contents, read_rdb
from keydbpy.persistence.rdb.source import Source
from keydbpy.protocol.replies import OK
from tests.simulation.nodes import Session
from tests.simulation.resharder import Resharder
from tests.slots.conftest import COUNT, M

HELD = "TRYAGAIN The job's hash slot is being moved between nodes"


def is_held(node):
    return node.process.engine.slot_holds.of(M) is not None


def test_the_first_form_of_a_hold_is_read_and_others_are_refused():
    hold = SlotHold(1800000000000, (End("a" * 40, "b" * 40), End("c" * 40, "")))
    stored = b"1 1800000000000 %b:%b %b:" % (b"a" * 40, b"b" * 40, b"c" * 40)
    assert (unpack_hold(stored), pack_hold(hold)) == (hold, stored)
    for damaged in (b"", b"2 0", b"1 x", b"1 0 a", b"1 0 \xff:"):
        with pytest.raises(ValueError, match="hold is damaged"):
            unpack_hold(damaged)


def test_a_job_moves_with_its_user_counters_history_open_run_and_dead_letter(trio):
    source, target, world = trio.source, trio.target, trio.world
    app = Session(source)
    app.client.user = source.process.users.find(b"app")
    app("JOB", "SET", "{m}job", "EVERY", 400, "EVAL", COUNT, 1, "{m}n")
    app("JOB", "SET", "{m}dead", "IN", 0, "EVAL", "error('no')", 0)
    app("JOB SET {m}task IN 0 TASK q payload")
    world.run_for(1200)
    [run] = source("JOB TAKE q")
    looks = ["JOB INFO {m}job", "JOB HISTORY {m}job", "JOB INFO {m}dead DEAD", "JOB INFO {m}task"]
    trio.open()
    before = [source(look) for look in looks]
    assert (before[0]["user"], before[0]["runs"], before[0]["state"]) == ("app", 3, "held")
    assert trio.migrate(*source("CLUSTER", "GETKEYSINSLOT", M, 10)) == "OK"
    assert {source(look) for look in looks} == {f"ASK {M} 127.0.0.1:2"}
    asking = Session(target)
    assert [asking("ASKING") and asking(look) for look in looks] == before
    world.run_for(2000)
    trio.close()
    world.run_until(lambda: target("JOB INFO {m}job")["runs"] > 3)
    assert target("JOB INFO {m}job")["missed"] >= 4
    assert target("JOB", "DONE", "{m}task", run["token"]) == "OK"
    assert (target("JOB REVIVE {m}dead"), source("JOB DEAD 0")) == ("OK", ["0", []])
    world.turn()
    assert not (is_held(source) or is_held(target))


def test_a_held_slot_is_shown_and_runs_nothing(trio):
    node = trio.source
    trio.add_job()
    node("JOB SET {m}task IN 0 TASK q payload")
    trio.world.turn()
    node("JOB SET {other}task IN 0 TASK q payload")
    trio.open()
    trio.world.run_for(2000)
    assert node("GET {m}n") == "1"
    assert f"slot {M} is being moved" in node("JOB INFO {m}job")["warning"]
    assert sorted(node("JOB LIST 0 STATE held")[1]) == ["{m}job", "{m}task"]
    fields = info_fields(node.process.scheduler, node.process.engine)
    assert (fields["cron_slots_held"], fields["cron_slot_hold_seconds"]) == (1, 2)
    assert node("JOB RUN {m}job") == HELD
    assert [run["job"] for run in node("JOB TAKE q")] == ["{other}task"]
    assert node("JOB PAUSE {m}job") == "OK"


def test_only_a_slot_with_a_job_gets_a_hold(trio):
    trio.source("SET {m}n 0")
    trio.open()
    assert not (is_held(trio.source) or is_held(trio.target))
    session = Session(trio.target)
    session("ASKING")
    assert session("JOB", "SET", "{m}new", "EVERY", 400, "EVAL", COUNT, 1, "{m}n") == "OK"
    assert is_held(trio.target)


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_hold_outlasts_closing_the_slot_and_a_restart_while_the_other_end_has_keys(
    trio, rewritten
):
    source, world = trio.source, trio.world
    trio.add_job()
    world.turn()
    trio.open()
    trio.migrate("{m}n")
    for node in (source, trio.target):
        node("CLUSTER", "SETSLOT", M, "STABLE")
    if rewritten:
        source("BGREWRITEAOF")
        world.run_for(1200)
    source.cut_power()
    source.start()
    world.converge()
    world.run_for(2000)
    assert (source("JOB INFO {m}job")["runs"], source("DEL {m}job")) == (1, HELD)
    assert Resharder(world, M).fix()
    world.run_until(lambda: source("GET {m}n") == "2")


def test_the_successor_of_a_failed_end_is_asked(replicated):
    source, world = replicated.source, replicated.world
    replicated.add_job()
    world.turn()
    replicated.open()
    replicated.migrate("{m}n")
    replicated.target.kill()
    source("CLUSTER", "SETSLOT", M, "STABLE")
    heir = replicated.replicas[1]
    world.run_until(lambda: M in heir.view.importing, "the heir to show that it has keys")
    world.run_for(1200)
    assert is_held(source)
    assert Resharder(world, M).fix()
    world.run_until(lambda: source("GET {m}n") == "2")


@pytest.mark.parametrize("remedy", ["forget", "release"])
def test_an_operator_can_end_a_hold_whose_other_end_is_silent(trio, remedy):
    source = trio.source
    trio.add_job()
    trio.open()
    trio.target.kill()
    assert source("JOB RELEASE {m}job").startswith(f"ERR slot {M} is still open")
    source("CLUSTER", "SETSLOT", M, "STABLE")
    trio.world.run_for(4000)
    assert source("GET {m}n") is None
    if remedy == "forget":
        source("CLUSTER", "FORGET", trio.target.id)
    else:
        assert (source("JOB RELEASE {m}job"), source("JOB RELEASE {m}job")) == (1, 0)
    trio.world.run_until(lambda: source("GET {m}n"))


def leave_two_copies(trio):
    trio.add_job()
    trio.source("SET {m}n 0")
    trio.open()
    trio.world.before = lambda step: setattr(trio.target, "is_reachable", step != "answer END")
    assert trio.migrate("{m}job", "{m}n").startswith("IOERR")
    trio.world.before, trio.target.is_reachable = lambda step: None, True
    assert trio.target("CLUSTER", "COUNTKEYSINSLOT", M) == 2


def test_a_job_in_transit_cannot_be_changed_and_a_retry_accepts_equal_copies(trio):
    source = trio.source
    leave_two_copies(trio)
    for change in ("DEL {m}job", "SET {m}job 1", "JOB PAUSE {m}job", "EXPIRE {m}job 1"):
        assert source(change) == HELD
    assert source("EVAL", "return redis.call('DEL', '{m}job')", 0).startswith(HELD)
    source("INCR {m}n")
    assert "BUSYKEY" in trio.migrate("{m}job", "{m}n")
    source("DECR {m}n")
    assert (source("KEYS *"), trio.migrate("{m}n"), source("DBSIZE")) == (["{m}n"], "OK", 0)


@pytest.mark.parametrize("goes_back", [False, True])
def test_a_job_in_transit_gives_way_to_its_copy_that_has_changed(trio, goes_back):
    leave_two_copies(trio)
    session = Session(trio.target)
    assert (session("ASKING"), session("JOB PAUSE {m}job")) == ("OK", "OK")
    if goes_back:
        assert trio.target("MIGRATE 127.0.0.1 1 {m}job 0 1000") == "OK"
        assert trio.source("JOB INFO {m}job")["state"] == "paused"
    else:
        assert trio.migrate("{m}job") == "OK"
        assert session("ASKING") and session("JOB INFO {m}job")["state"] == "paused"


def test_nothing_moves_without_the_replicas_of_both_ends(replicated):
    source, target, world = replicated.source, replicated.target, replicated.world
    source_replica, target_replica = replicated.replicas
    for node in world.machines:
        node.process.config.set(CLUSTER_NODE_TIMEOUT, 60_000)
    replicated.add_job()
    replicated.open()
    assert is_held(source_replica)
    source_replica.isolated = True
    assert replicated.migrate("{m}job").startswith("NOREPLICAS")
    assert target("DBSIZE") == 0
    source_replica.isolated, target_replica.isolated = False, True
    world.settle(source, source_replica)
    assert replicated.migrate("{m}job").startswith("IOERR")
    assert source("DBSIZE") == 1
    session = Session(target)
    session.send("CLUSTER", "SETSLOT", M, "IMPORTING", source.id)
    world.run_for(2000)
    assert not session.client.link.replies
    target_replica.isolated = False
    world.run_until(lambda: session.client.link.replies == [OK])


def test_a_replica_that_has_never_reported_is_waited_for(trio):
    world, replica = trio.world, trio.world.add()
    replica("CLUSTER", "MEET", "127.0.0.1", trio.source.port, trio.source.port + BUS_PORT_OFFSET)
    world.run_until(lambda: trio.source.id in replica.view.roster)
    trio.add_job()
    trio.open()
    replica.serve_link = lambda: None
    replica("CLUSTER", "REPLICATE", trio.source.id)
    world.run_until(lambda: any(node.primary for node in trio.source.view.roster.values()))
    assert trio.migrate("{m}job").startswith("NOREPLICAS")


def test_no_client_is_sent_on_until_the_deletion_is_on_the_replica(replicated):
    source, world, replica = replicated.source, replicated.world, replicated.replicas[0]
    replicated.add_job()
    replicated.open()
    world.before = lambda step: setattr(replica, "isolated", "delet" in step)
    replies = []
    world.after_turn = lambda: replies.append(Session(source).send("EXISTS", "{m}job"))
    assert replicated.migrate("{m}job") == "OK"
    assert replies[-2] is POSTPONED


def test_a_held_slot_that_is_taken_keeps_its_keys_for_the_fix(trio):
    source, target, world = trio.source, trio.target, trio.world
    trio.add_job()
    world.turn()
    trio.open()
    trio.migrate("{m}n")
    target("CLUSTER", "SETSLOT", M, "NODE", target.id)
    world.run_until(lambda: not source.owns(M))
    assert M in source.view.importing and source("DBSIZE") == 1
    assert Resharder(world, M).fix()
    world.run_until(lambda: "2" in [node("GET {m}n") for node in (source, target)])


def test_a_closed_slot_does_not_deny_a_job_that_is_on_the_other_node(trio):
    source = trio.source
    trio.add_job()
    trio.open()
    trio.migrate("{m}job")
    source("CLUSTER", "SETSLOT", M, "STABLE")
    for request in ("DEL {m}job", "JOB INFO {m}job", "JOB SET {m}job IN 0 TASK q x"):
        assert source(request) == HELD
    assert source("SET {m}data 1") == "OK"


def test_of_two_copies_that_are_alike_the_owners_stays(trio):
    leave_two_copies(trio)
    trio.source("CLUSTER", "SETSLOT", M, "STABLE")
    trio.source("EXPIRE {m}n 1000")
    assert trio.target("MIGRATE 127.0.0.1 1 {m}n 0 1000") == "OK"
    assert trio.source("TTL {m}n") > 0


def test_the_right_to_write_is_not_the_right_to_bring_jobs_or_end_a_hold(trio):
    trio.source("ACL SETUSER writer on ~* +@write +@scripting")
    session = Session(trio.source)
    session.client.user = trio.source.process.users.find(b"writer")
    assert session("KEYDBPY.IMPORT", M, "BEGIN", trio.target.id).startswith("NOPERM")
    assert session("JOB RELEASE {m}job").startswith("NOPERM")


def test_a_snapshot_with_the_first_form_of_a_hold_is_loaded():
    contents = Contents(1)
    read_rdb(Source(Path(__file__).with_name("hold-v1.rdb").read_bytes()), contents, 0, "auto")
    assert contents.slot_holds == {M: SlotHold(1800000000000, (End("a" * 40, "b" * 40),))}


def test_a_job_that_arrives_after_the_move_has_ended_is_refused(trio):
    trio.source("JOB", "SET", "{m}once", "IN", 400, "EVAL", COUNT, 1, "{m}n")
    payload, straggler = trio.source.ask("DUMP", "{m}once"), Session(trio.target)
    trio.open()
    straggler("KEYDBPY.IMPORT", M, "BEGIN", trio.source.id)
    trio.migrate("{m}once")
    trio.close()
    trio.world.run_until(lambda: trio.target("GET {m}n"))
    assert "move has ended" in straggler("RESTORE-ASKING", "{m}once", 0, payload)


def test_the_commands_between_nodes_refuse_what_does_not_fit(trio):
    source, session = trio.source, Session(trio.target)
    assert source("KEYDBPY.HOLD", M, "1 0").startswith("ERR only the AOF")
    assert "neither owns" in session("KEYDBPY.IMPORT", M, "BEGIN", source.id)
    trio.add_job()
    trio.open()
    assert "no other node" in session("KEYDBPY.IMPORT", M, "BEGIN", "stranger")
    assert session("KEYDBPY.IMPORT", M, "END") == "ERR syntax error"
    assert session("KEYDBPY.IMPORT", M, "BEGIN", source.id) == "OK"
    assert session("KEYDBPY.IMPORT", M, "LETTER", "{m}a", "\x02") == "ERR the job's data is damaged"
    assert session("KEYDBPY.IMPORT", M, "LETTER", "{far}a", "").startswith("CROSSSLOT")
    session.client.user = trio.target.process.users.find(b"app")
    assert session("KEYDBPY.IMPORT", M, "BEGIN", source.id).startswith("NOPERM")
    script = "return redis.call('MIGRATE', '127.0.0.1', 2, KEYS[1], 0, 1000)"
    assert "cannot be migrated from a transaction" in source("EVAL", script, 1, "{m}job")
