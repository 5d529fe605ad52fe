"""Full and partial syncs, on simulated machines."""

import re

import pytest

from keydbpy.log import log
from keydbpy.protocol.encoder import encode_command
from keydbpy.protocol.replies import NO_REPLY
from keydbpy.replication.replica import Introduction
from tests.simulation.workload import contents


def syncs(machine):
    return machine.info()["sync_full"], machine.info()["sync_partial_ok"]


def break_link(replica):
    replica.process.network.opened.cut()


def same_data(*machines):
    return all(contents(one.process) == contents(machines[0].process) for one in machines)


def test_a_dropped_link_resumes_in_the_database_that_was_selected(world, pair):
    primary, replica = pair
    primary.ask("SET", "a", 1, db=1)
    world.settle(*pair)
    break_link(replica)
    primary.ask("SET", "b", 2, db=1)
    world.settle(*pair)
    assert replica.ask("GET", "b", db=1) == b"2"
    assert syncs(primary) == (1, 1)


def test_a_replica_that_the_backlog_has_left_behind_gets_a_full_sync(world, pair):
    primary, replica = pair
    break_link(replica)
    primary.ask("SET", "big", "x" * 20_000)
    assert primary.info()["repl_backlog_histlen"] == 16 * 1024
    world.settle(*pair)
    assert same_data(*pair)
    assert (syncs(primary), primary.info()["sync_partial_err"]) == ((2, 0), 1)


@pytest.mark.parametrize(
    "value", [b"restore", b"bitop", b"keydb\xff", b"*x\nkeydb", b'"\nkeydb', b'\nrestore a b ""']
)
def test_an_offset_inside_a_record_is_answered_like_any_other(pair, value):
    primary, _ = pair
    start = primary.info()["master_repl_offset"]
    primary.ask("SET", "k", value)
    info = primary.info()
    for offset in range(start, info["master_repl_offset"]):
        assert primary.ask("PSYNC", info["master_replid"], offset + 1) is NO_REPLY


@pytest.mark.parametrize("rewrite", [False, True])
def test_a_killed_replica_resumes_from_its_aof(world, pair, rewrite):
    primary, replica = pair
    primary.ask("INCR", "n", db=1)
    world.settle(*pair)
    if rewrite:
        replica.ask("BGREWRITEAOF")
        world.run_for(500)
    replica.kill()
    primary.ask("INCR", "n", db=1)
    world.settle(primary, replica.start())
    assert replica.ask("GET", "n", db=1) == b"2"
    assert syncs(primary) == (1, 1)


def test_a_restarted_primary_takes_a_new_id_and_honours_the_old_one(world, pair):
    primary, _ = pair
    world.settle(*pair)
    before = primary.info()
    primary.kill()
    after = primary.start().info()
    assert after["master_replid2"] == before["master_replid"] != after["master_replid"]
    assert after["second_repl_offset"] == before["master_repl_offset"] + 1
    world.settle(*pair)
    assert syncs(primary) == (0, 1)


def test_a_replica_ahead_of_what_its_primary_recovered_gets_a_full_sync(world, pair):
    primary, replica = pair
    files = {inode: bytes(inode.data) for inode in primary.storage.files.values()}
    primary.ask("SET", "lost", 1)
    world.settle(*pair)
    primary.kill()
    for inode, data in files.items():
        inode.data[:] = data
    primary.start().ask("SET", "other", "x" * 100)
    world.settle(*pair)
    assert (replica.ask("GET", "lost"), syncs(primary)) == (None, (1, 0))


def test_after_a_promotion_the_old_primary_and_its_other_replica_resume(world, pair):
    old, new = pair
    other = world.add()
    other.follow(old)
    world.settle(old, new, other)
    new.ask("REPLICAOF", "NO", "ONE")
    new.ask("SET", "after", 1)
    old.follow(new)
    other.follow(new)
    world.settle(new, old, other)
    assert same_data(new, old, other)
    assert syncs(new) == (0, 2)


def test_a_chained_replica_gets_the_primarys_bytes_and_not_local_writes(world, pair):
    primary, middle = pair
    primary.ask("SET", "a", 1, db=1)
    world.settle(*pair)
    last = world.add()
    last.follow(middle)
    world.settle(primary, middle, last)
    middle.ask("CONFIG", "SET", "replica-read-only", "no")
    middle.ask("SET", "local", 1)
    primary.transact(["SET", "b", 2], ["INCR", "b"], db=1)
    world.settle(primary, middle, last)
    assert same_data(primary, last)
    assert (middle.ask("GET", "local"), last.ask("GET", "b", db=1)) == (b"1", b"3")


def test_half_a_transaction_is_not_applied(world, pair):
    primary, replica = pair
    primary.transact(["INCR", "a"], ["INCR", "b"])
    link = replica.process.network.opened
    del link.unread[-5:]
    link.close()
    while replica.info()["master_link_status"] == "up":
        replica.serve_link()
    assert replica.ask("MGET", "a", "b") == [None, None]
    world.settle(*pair)
    assert replica.ask("MGET", "a", "b") == [b"1", b"1"]


def test_a_record_that_fails_on_the_replica_leads_to_a_full_sync(world, pair):
    primary, replica = pair
    replica.process.network.opened.push(encode_command([b"MODULE.WRITE", b"secret"]))
    world.run_until(lambda: replica.info()["master_link_status"] == "down")
    error = replica.info()["master_link_error"]
    assert "MODULE.WRITE" in error and "secret" not in error
    world.settle(*pair)
    assert syncs(primary) == (2, 0)


@pytest.mark.parametrize("fault", ["cut", "damage", "disk"])
def test_a_failed_full_sync_leaves_the_data_and_the_aof_as_they_were(world, fault):
    primary, replica = world.add(), world.add()
    primary.ask("SET", "theirs", "x" * 1000)
    replica.ask("SET", "ours", 1)
    replica.follow(primary)
    world.run_until(lambda: replica.process.network.opened)
    link = replica.process.network.opened
    push = link.push

    def spoil(data):
        if not data.startswith(b"REDIS"):
            push(data)
        elif fault == "cut":
            push(data[:500])
            link.close()
        else:
            replica.storage.failing = fault == "disk"
            push(data.replace(b"theirs", b"theirz") if fault == "damage" else data)

    link.push = spoil
    world.run_until(lambda: replica.info()["master_link_error"])
    assert replica.ask("KEYS", "*") == [b"ours"]
    replica.kill()
    assert replica.start().ask("KEYS", "*") == [b"ours"]
    world.settle(primary, replica)
    assert replica.ask("KEYS", "*") == [b"theirs"]


def start_large_sync(world):
    primary, replica = world.add(appendonly="no"), world.add(appendonly="no")
    for number in range(3):
        primary.ask("SET", number, "x" * 600_000)
    replica.follow(primary)
    while not primary.process.replication.feed.replicas:
        replica.serve_link()
        primary.take_turn()
    return primary, replica


def test_writes_made_during_a_full_sync_follow_it(world):
    primary, replica = start_large_sync(world)
    for number in range(3):
        primary.ask("APPEND", number, "y")
    world.settle(primary, replica)
    assert same_data(primary, replica)
    assert syncs(primary) == (1, 0)


@pytest.mark.parametrize("limit", ["bytes", "time"])
def test_a_replica_that_stalls_in_a_full_sync_is_dropped_and_its_snapshot_freed(world, limit):
    primary, replica = start_large_sync(world)
    replica.isolated = True
    if limit == "time":
        world.pass_time(4000)
    else:
        primary.process.held_limit = 1000
        primary.ask("SET", "a", "x" * 2000)
        primary.ask("SET", "b", 1)
    for _ in range(4):
        primary.take_turn()
    assert primary.info()["connected_slaves"] == 0
    primary.ask("DEL", 0, 1, 2)
    assert all(table.guard is None for table in primary.process.engine.keyspace.tables_of(0))


def test_both_sides_drop_a_silent_link_and_keep_an_idle_one(world, pair):
    primary, replica = pair
    world.run_for(8000)
    assert syncs(primary) == (1, 0)
    replica.isolated = True
    world.run_for(4000)
    assert (primary.info()["connected_slaves"], replica.info()["master_link_status"]) == (0, "down")


def test_an_unused_backlog_is_freed(world, pair):
    primary, replica = pair
    primary.ask("CONFIG", "SET", "repl-backlog-ttl", 2)
    replica.kill()
    world.run_for(3000)
    assert primary.info()["repl_backlog_active"] == 0
    primary.ask("SET", "unstreamed", 1)
    world.settle(primary, replica.start())
    assert same_data(*pair)


def test_a_replica_hides_an_expired_key_until_its_primary_deletes_it(world, pair):
    primary, replica = pair
    primary.ask("SET", "k", 1, "PX", 60_000)
    world.settle(*pair)
    replica.clock.step(120_000)
    assert (replica.ask("GET", "k"), replica.ask("DBSIZE")) == (None, 1)
    primary.ask("PERSIST", "k")
    world.settle(*pair)
    assert replica.ask("GET", "k") == b"1"


def test_messages_reach_replicas_but_not_the_aof(world, pair):
    primary, replica = pair
    replica.isolated = True
    primary.process.engine.journal.append([0], [[b"PUBLISH", b"channel", b"gossip"]], False)
    primary.take_turn()
    assert b"gossip" in replica.process.network.opened.unread
    assert not any(b"gossip" in inode.data for inode in primary.storage.files.values())


def test_a_record_over_the_replica_s_own_limits_is_applied(world):
    primary = world.add(repl_backlog_size="4mb")
    replica = world.add(client_query_buffer_limit="1mb", proto_max_bulk_len="1mb")
    replica.follow(primary)
    world.settle(primary, replica)
    primary.ask("SET", "large", "x" * 1_500_000)
    link = replica.process.network.opened
    end = link.unread[-5:]
    del link.unread[-5:]
    while link.unread:
        replica.serve_link()
    link.push(end)
    world.settle(primary, replica)
    assert (replica.ask("STRLEN", "large"), syncs(primary)) == (1_500_000, (1, 0))


def test_a_replica_that_lacks_more_than_its_output_limit_gets_a_full_sync(world, pair):
    primary, replica = pair
    break_link(replica)
    primary.process.held_limit = 5000
    primary.ask("SET", "large", "x" * 6000)
    world.settle(*pair)
    assert same_data(*pair)
    assert syncs(primary) == (2, 0)


def test_bytes_that_are_no_record_are_not_asked_for_again(world, pair):
    primary, replica = pair
    replica.process.network.opened.push(b"*1\r\n?")
    world.run_until(lambda: replica.info()["master_link_status"] == "down")
    world.settle(*pair)
    assert syncs(primary) == (2, 0)


@pytest.mark.parametrize("takes_end_mark", [True, False])
def test_a_stream_that_takes_longer_than_the_timeout_to_send_needs_one_full_sync(
    world, takes_end_mark, monkeypatch
):
    if not takes_end_mark:
        never = property(lambda traits: False, lambda traits, value: None)
        monkeypatch.setattr(Introduction, "takes_end_mark", never, raising=False)
    primary, replica = world.add(appendonly="no"), world.add(appendonly="no")
    for _ in range(200):
        primary.ask("XADD", "stream", "*", "field", "x" * 60_000)
    started = primary.clock.monotonic()
    replica.follow(primary)
    world.run_until(lambda: replica.info()["master_link_status"] == "up", ms=200)
    assert primary.clock.monotonic() - started > primary.settings["repl-timeout"]
    assert (replica.ask("XLEN", "stream"), syncs(primary)) == (200, (1, 0))


def test_a_primary_s_script_that_fails_here_is_logged_counted_and_shown(world, pair, monkeypatch):
    _, replica = pair
    warnings = []
    monkeypatch.setattr(log, "warning", lambda text, *args: warnings.append(text % args))
    assert replica.info()["master_script_failures"] == 0
    script = [b"EVAL", b"redis.call('INCR', 'n') error('two\\r\\nlines')", b"0"]
    for record in (script, [b"MULTI"], script, [b"EXEC"]):
        replica.process.network.opened.push(encode_command(record))
    world.run_until(lambda: replica.ask("GET", "n") == b"2")
    assert replica.info()["master_link_status"] == "up"
    assert ["primary failed here" in line and "lines" in line for line in warnings] == [True, True]
    replica.ask("REPLICAOF", "NO", "ONE")
    assert replica.info()["master_script_failures"] == 2
    assert re.search("two.*lines", replica.info()["master_script_last_error"])


@pytest.mark.parametrize(("version", "owners"), [(b"6.2.14", [b"two"]), (b"7.0.0", [])])
def test_a_claim_of_a_deleted_entry_means_what_it_does_in_the_primary_s_version(
    world, monkeypatch, version, owners
):
    primary, replica = world.add(), world.add()
    dataset = primary.process.persistence.dataset
    snapshot = dataset.snapshot
    monkeypatch.setattr(dataset, "snapshot", lambda _, to: snapshot({b"redis-ver": version}, to))
    history = "XADD x 1 f v,XGROUP CREATE x g 0,XREADGROUP GROUP g one STREAMS x >,XDEL x 1"
    for line in history.split(","):
        primary.ask(*line.split())
    replica.follow(primary)
    world.settle(primary, replica)
    break_link(replica)
    world.run_until(lambda: syncs(primary) == (1, 1))
    claim = b"XCLAIM x g two 0 1 TIME 5 RETRYCOUNT 2 FORCE JUSTID LASTID 1"
    replica.process.network.opened.push(encode_command(claim.split()))
    world.run_for(1000)
    assert [row[1] for row in replica.ask("XPENDING", "x", "g", "-", "+", 9)] == owners
    replica.kill()
    assert [row[1] for row in replica.start().ask("XPENDING", "x", "g", "-", "+", 9)] == owners
