"""Jobs on replicas. Most of these are faults that KeyDB has."""

import pytest

from keydbpy.protocol.encoder import encode_command
from tests.simulation.workload import contents

COUNT = "redis.call('INCR', 'n')"


def promote(primary, replica):
    primary.kill()
    replica.ask("REPLICAOF", "NO", "ONE")


def test_a_single_job_from_a_full_sync_runs_once_and_only_after_promotion(world):
    primary, replica = world.add(), world.add()
    primary.ask("KEYDB.CRON", "j", "SINGLE", 2000, COUNT, db=1)
    replica.follow(primary)
    world.settle(primary, replica)
    primary.kill()
    world.run_for(3000)
    assert replica.ask("GET", "n", db=1) is None
    replica.ask("REPLICAOF", "NO", "ONE")
    world.run_for(5000)
    assert (replica.ask("GET", "n", db=1), replica.ask("EXISTS", "j", db=1)) == (b"1", 0)


def test_a_promoted_replica_does_not_run_finished_single_jobs_again(world, pair):
    primary, replica = pair
    for number in range(30):
        primary.ask("KEYDB.CRON", f"j{number}", "SINGLE", 10 + number, COUNT)
    world.run_for(300)
    world.settle(*pair)
    promote(*pair)
    world.run_for(1000)
    assert (replica.ask("GET", "n"), replica.ask("KEYS", "j*")) == (b"30", [])


def test_a_job_that_asks_to_replicate_commands_is_applied_once(world, pair):
    primary, replica = pair
    primary.ask("KEYDB.CRON", "j", "REPEAT", 100, f"redis.replicate_commands() {COUNT}")
    world.run_until(lambda: primary.ask("GET", "n") == b"5")
    primary.ask("JOB", "PAUSE", "j")
    world.settle(*pair)
    assert replica.ask("GET", "n") == b"5"
    assert contents(replica.process) == contents(primary.process)


@pytest.mark.parametrize("delivered", [0, 0.2, 0.5, 0.9, 0.99, 1])
def test_a_run_that_is_due_just_at_failover_is_in_the_data_once(world, pair, delivered):
    primary, replica = pair
    primary.ask("KEYDB.CRON", "j", "REPEAT", 2000, COUNT)
    due = primary.clock.now_ms() + 2000
    world.run_until(lambda: replica.clock.now_ms() == due - 100)
    world.pass_time(100)
    primary.take_turn()
    assert primary.ask("GET", "n") == b"1"
    link = replica.process.network.opened
    del link.unread[int(len(link.unread) * delivered) :]
    while link.unread:
        replica.serve_link()
    assert replica.ask("GET", "n") == (b"1" if delivered == 1 else None)
    promote(*pair)
    world.run_for(1900)
    assert replica.ask("GET", "n") == b"1"
    world.run_for(100)
    assert replica.ask("GET", "n") == b"2"


def test_a_demoted_primary_stops_running_jobs(world):
    machine = world.add()
    machine.ask("KEYDB.CRON", "j", "REPEAT", 100, COUNT)
    machine.ask("CONFIG", "SET", "replica-read-only", "no")
    machine.ask("REPLICAOF", "127.0.0.1", 9)
    world.run_for(1000)
    assert machine.ask("GET", "n") is None


def test_slots_that_were_due_while_a_keydb_primary_lived_count_as_served(world, pair):
    """The primary here speaks as KeyDB does: relative times, and runs as plain scripts."""
    primary, replica = pair
    link = replica.process.network.opened
    replica.process.replication.role.upstream.session.handshake.primary_is_keydb = True
    for words in (
        ["KEYDB.CRON", "done", "SINGLE", "300", "redis.call('INCR', 'done:n')"],
        ["KEYDB.CRON", "later", "SINGLE", "2500", "redis.call('INCR', 'later:n')"],
        ["KEYDB.CRON", "again", "REPEAT", "1000", COUNT],
        ["EVAL", "redis.call('INCR', 'done:n')", "0"],
        ["EVAL", f"{COUNT} error('after a write')", "0"],
    ):
        link.push(encode_command([word.encode() for word in words]))
    while link.unread:
        replica.serve_link()
    world.run_for(1500)
    promote(primary, replica)
    world.run_for(400)
    assert replica.ask("MGET", "done:n", "later:n", "n") == [b"1", None, b"1"]
    world.run_for(700)
    assert replica.ask("MGET", "done:n", "later:n", "n") == [b"1", b"1", b"2"]
