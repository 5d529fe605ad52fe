"""Roles, waiting and FAILOVER, on simulated machines."""

import pytest

from keydbpy.engine.gates import POSTPONED
from keydbpy.engine.pending import Pending
from keydbpy.protocol.replies import OK


def code(reply):
    return reply.text.split()[0]


def test_a_replica_refuses_writes_from_clients_scripts_and_transactions(pair):
    _, replica = pair
    assert code(replica.ask("SET", "k", 2)) == b"READONLY"
    assert code(replica.ask("EVAL", "return redis.call('SET', 'k', 2)", 0)) == b"READONLY"
    assert code(replica.transact(["SET", "k", 2])) == b"EXECABORT"
    assert replica.ask("GET", "k") == b"first"


def test_stale_data_is_refused_on_request(world, pair):
    primary, replica = pair
    replica.ask("CONFIG", "SET", "replica-serve-stale-data", "no")
    assert replica.ask("GET", "k") == b"first"
    primary.kill()
    world.run_for(300)
    assert code(replica.ask("GET", "k")) == b"MASTERDOWN"
    assert replica.ask("REPLICAOF", "NO", "ONE") is OK
    assert replica.ask("GET", "k") == b"first"


def test_a_role_change_in_a_transaction_comes_after_its_writes(world, pair):
    primary, replica = pair
    assert primary.transact(["SLAVEOF", "127.0.0.1", 9], ["SET", "k", "last"]) == [OK, OK]
    assert code(primary.ask("SET", "k", 2)) == b"READONLY"
    world.run_until(lambda: replica.ask("GET", "k") == b"last")
    assert primary.ask("REPLICAOF", "127.0.0.1", 9).text.startswith(b"OK Already connected")


def test_demotion_unblocks_waiting_clients_with_an_error(pair):
    primary, replica = pair
    process = primary.process
    popper, waiter = process.new_client(), process.new_client()
    process.run(popper, "BLPOP", "a", "b", 0)
    process.run(waiter, "WAIT", 2, 0)
    primary.follow(replica)
    assert [code(reply) for reply in popper.link.replies + waiter.link.replies] == [
        b"UNBLOCKED"
    ] * 2


def test_wait_returns_once_the_replica_has_this_clients_write(world, pair):
    primary, replica = pair
    process = primary.process
    writer = process.new_client()
    replica.isolated = True
    process.run(writer, "SET", "k", 2)
    assert primary.ask("WAIT", 1, 0) == 1
    process.run(writer, "WAIT", 1, 50).time_out()
    process.run(writer, "WAIT", 1, 0)
    world.run_for(500)
    assert writer.link.replies == [0]
    replica.isolated = False
    world.run_until(lambda: len(writer.link.replies) == 2)
    assert (writer.link.replies, replica.ask("GET", "k")) == ([0, 1], b"2")
    assert primary.transact(["SET", "k", 3], ["WAIT", 5, 0])[1] == 1


def test_what_waitaof_confirms_survives_a_power_cut(world, pair):
    process = pair[0].process
    writer = process.new_client()
    process.run(writer, "SET", "k", "kept")
    assert isinstance(process.run(writer, "WAITAOF", 1, 1, 0), Pending)
    world.run_until(lambda: writer.link.replies)
    assert writer.link.replies == [[1, 1]]
    for machine in pair:
        assert any(b"kept" in inode.synced for inode in machine.storage.files.values())


def test_waitaof_waits_for_an_aof_that_was_just_turned_on(world):
    process = world.add(appendonly="no").process
    writer = process.new_client()
    process.run(writer, "SET", "k", "kept")
    process.run(writer, "CONFIG", "SET", "appendonly", "yes")
    assert isinstance(process.run(writer, "WAITAOF", 1, 0, 0), Pending)
    world.run_until(lambda: writer.link.replies)
    assert writer.link.replies == [[1, 0]]
    assert any(b"kept" in inode.synced for inode in process.disk.storage.files.values())


def test_under_always_waitaof_answers_at_once_for_a_write_of_the_same_turn(world):
    process = world.add(appendfsync="always").process
    writer = process.new_client()
    process.dispatcher.dispatch(writer, [b"SET", b"k", b"v"])
    assert process.run(writer, "WAITAOF", 1, 0, 0) == [1, 0]


def test_waitaof_does_not_count_a_replica_without_an_aof(world):
    primary, replica = world.add(appendfsync="always"), world.add(appendonly="no")
    replica.follow(primary)
    world.settle(primary, replica)
    writer = primary.process.new_client()
    primary.process.run(writer, "SET", "k", 1)
    world.run_for(2000)
    assert primary.process.run(writer, "WAITAOF", 1, 0, 0) == [1, 0]


def test_waitaof_does_not_count_one_for_a_write_from_before_a_change_of_role(world):
    machine, other = world.add(), world.add(appendonly="no")
    writer = machine.process.new_client()
    machine.process.run(writer, "SET", "k", 1)
    machine.ask("SET", "k", "x" * 5000)
    machine.follow(other)
    world.settle(other, machine)
    machine.ask("REPLICAOF", "NO", "ONE")
    other.follow(machine)
    world.settle(machine, other)
    assert isinstance(machine.process.run(writer, "WAITAOF", 0, 1, 0), Pending)


def test_too_few_replicas_stop_writes_and_jobs_without_using_up_a_slot(world, pair):
    primary, replica = pair
    primary.ask("CONFIG", "SET", "min-replicas-to-write", 1, "min-replicas-max-lag", 1)
    assert primary.ask("KEYDB.CRON", "j", "SINGLE", 3000, "redis.call('INCR', 'n')") is OK
    replica.isolated = True
    world.run_for(4000)
    assert code(primary.ask("SET", "k", 2)) == b"NOREPLICAS"
    assert (primary.ask("GET", "n"), primary.info()["min_slaves_good_slaves"]) == (None, 0)
    replica.isolated = False
    world.run_until(lambda: replica.ask("GET", "n") == b"1")


def test_failover_holds_writes_until_the_replica_has_caught_up(world, pair):
    old, new = pair
    new.isolated = True
    old.ask("SET", "k", "last")
    assert old.ask("FAILOVER") is OK
    world.run_for(500)
    assert old.ask("SET", "k", 2) is POSTPONED
    assert old.info()["master_failover_state"] == "waiting-for-sync"
    assert b"while failing over" in old.follow(new).text
    new.isolated = False
    world.run_until(lambda: old.info()["master_failover_state"] == "no-failover")
    world.settle(new, old)
    assert (new.info()["role"], new.info()["sync_full"], new.ask("GET", "k")) == (
        "master",
        0,
        b"last",
    )
    assert code(old.ask("SET", "k", 2)) == b"READONLY"


@pytest.mark.parametrize(
    "words", [["TIMEOUT", 300], ["TO", "127.0.0.1", 2, "TIMEOUT", 300, "FORCE"], []]
)
def test_a_failover_that_cannot_finish_leaves_the_primary_writable(world, pair, words):
    primary, replica = pair
    replica.isolated = True
    assert primary.ask("FAILOVER", *words) is OK
    world.run_for(1000)
    if not words:
        assert primary.ask("FAILOVER", "ABORT") is OK
    assert primary.ask("SET", "k", 2) is OK
    replica.isolated = False
    world.settle(*pair)
    assert (replica.ask("GET", "k"), primary.info()["sync_full"]) == (b"2", 1)


@pytest.mark.parametrize(
    ("request_line", "error"),
    [
        ("REPLICAOF host 70000", "Invalid master port"),
        ("REPLICAOF a,role=master 1", "Invalid master host"),
        ("REPLCONF ip-address a,port=1", "not a host name"),
        ("REPLCONF listening-port", "syntax error"),
        ("REPLCONF colour red", "Unrecognized REPLCONF option: colour"),
        ("PSYNC ? x", "not an integer"),
        ("PSYNC a 1 FAILOVER", "can't be sent to a master"),
        ("WAIT 1 -1", "timeout is negative"),
        ("WAITAOF 2 0 0", "between 0 and 1"),
        ("FAILOVER ABORT", "No failover in progress"),
        ("FAILOVER TIMEOUT 0", "greater than 0"),
        ("FAILOVER FORCE", "requires both"),
        ("FAILOVER TO 127.0.0.1 9", "is not a replica"),
        ("FAILOVER TO 127.0.0.1", "syntax error"),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(pair, request_line, error):
    primary, _ = pair
    before = primary.info()
    assert error in primary.ask(*request_line.split()).text.decode()
    assert primary.info() == before


def test_a_replica_with_no_link_serves_no_replica(world):
    lonely = world.add(replicaof="127.0.0.1 9")
    assert code(lonely.ask("PSYNC", "?", -1)) == b"NOMASTERLINK"
    assert b"cannot be used with replica" in lonely.ask("WAIT", 0, 0).text
    assert lonely.ask("ROLE") == [b"slave", "127.0.0.1", 9, "connect", -1]
