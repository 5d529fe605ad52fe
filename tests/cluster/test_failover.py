"""Failures are found, and replicas take over or move."""

import pytest

from keydbpy.cluster.election import Election
from keydbpy.cluster.packets import Kind
from tests.simulation.bus import Buses
from tests.simulation.bus_scenarios import converge_many, run_history

TIMEOUT = 2000


@pytest.fixture
def world():
    return Buses()


def test_a_replica_replaces_a_dead_primary_which_returns_as_its_replica(world):
    primary, *_ = hosts = world.form()
    slots, shard = primary.myself.slots, primary.myself.shard
    primary.cut_power()
    assert world.run_until(lambda: hosts[3].myself.slots == slots) < TIMEOUT + 2500
    world.converge()
    primary.start()
    world.run_until(lambda: primary.is_up)
    assert (primary.myself.primary.id, primary.myself.shard) == (hosts[3].myself.id, shard)


def test_a_cut_off_primary_is_down_before_it_is_replaced_and_a_minority_elects_nobody(world):
    hosts = world.form()
    world.partition(hosts[0], hosts[4])
    world.run_until(lambda: not hosts[0].is_up)
    assert hosts[3].myself.is_replica
    world.run_for(20_000)
    assert [host.myself.is_replica for host in hosts[3:]] == [False, True, True]
    world.partition()
    world.run_until(lambda: hosts[0].is_up)
    assert hosts[0].myself.is_replica


@pytest.mark.parametrize("seed", range(3))
def test_the_replica_with_the_most_data_wins_and_the_others_follow_it(seed):
    world = Buses(seed)
    hosts = world.form(3, 9)
    siblings = hosts[3::3]
    siblings[seed].position = 100
    hosts[0].cut_power()
    world.run_until(lambda: any(host.myself.slots for host in siblings))
    world.converge()
    assert {host.myself.leader.id for host in siblings} == {siblings[seed].myself.id}


@pytest.mark.parametrize("obstacle", ["old data", "cluster-replica-no-failover"])
def test_a_replica_that_must_not_take_over_does_so_only_by_force(world, obstacle):
    hosts = world.form()
    if obstacle == "old data":
        hosts[3].staleness_ms = 10_000 + 11 * TIMEOUT + 1
    else:
        hosts[3].configure(cluster_replica_no_failover="yes")
    hosts[0].cut_power()
    world.run_for(20_000)
    assert hosts[3].myself.is_replica and not hosts[1].is_up
    hosts[1].configure(cluster_require_full_coverage="no")
    assert hosts[1].is_up
    hosts[3].order(lambda operator: operator.fail_over(force=True))
    world.run_until(lambda: hosts[3].myself.slots, within_ms=1000)


def test_without_a_majority_only_a_takeover_helps(world):
    hosts = world.form()
    for host in hosts[:2]:
        host.cut_power()
    hosts[3].order(lambda operator: operator.fail_over(force=True))
    world.run_for(20_000)
    assert hosts[3].myself.is_replica
    hosts[3].order(lambda operator: operator.take_over())
    world.run_until(lambda: hosts[4].myself.slots)
    world.converge()


def test_a_manual_failover_waits_for_the_pause_and_then_for_the_last_write(world):
    primary, replica = world.form()[::3]
    primary.can_pause = False
    replica.order(lambda operator: operator.fail_over(force=False))
    world.run_for(1000)
    primary.position, primary.can_pause = 50, True
    world.run_for(1000)
    assert replica.myself.is_replica and primary.bus.handover.wants_pause()
    replica.position = 50
    world.run_until(lambda: primary.myself.is_replica, within_ms=1000)
    assert not primary.bus.handover.wants_pause()


@pytest.mark.parametrize("lack", ["this primary's data", "a link"])
def test_a_high_offset_in_another_stream_does_not_pass_for_having_every_write(world, lack):
    hosts = world.form()
    primary, replica = hosts[::3]
    primary.position, replica.position = 0, 1000
    if lack == "a link":
        replica.is_linked = False
    else:
        replica.synced_with = hosts[1].myself.id
    replica.order(lambda operator: operator.fail_over(force=False))
    world.run_for(7000)
    assert replica.myself.is_replica
    assert primary.sees(replica).offset == (1000 if lack == "a link" else 0)


def test_a_node_stays_up_when_the_source_of_a_slot_that_it_imports_is_replaced(world):
    source, target, *_ = hosts = world.form()
    target.order(lambda operator: operator.slots.import_(7, source.id))
    source.cut_power()
    world.run_until(lambda: hosts[3].myself.slots)
    world.converge()
    assert target.sees(hosts[3]).slots >> 7 & 1 and 7 in target.topology.importing


def test_a_manual_failover_that_times_out_ends_at_the_replica_first(world):
    primary, replica = world.form()[::3]
    primary.position = 50
    replica.order(lambda operator: operator.fail_over(force=False))
    world.run_for(5500)
    replica.position = 50
    assert primary.bus.handover.wants_pause()
    world.run_for(1500)
    assert replica.myself.is_replica and not primary.bus.handover.wants_pause()


def test_roles_can_be_swapped_back_and_forth_at_once_and_no_node_goes_down(world):
    hosts = world.form()
    for replica in [hosts[3], hosts[0]] * 3:
        replica.order(lambda operator: operator.fail_over(force=False))
        for _ in range(10):
            world.turn()
            assert all(host.is_up for host in hosts)
        assert replica.myself.slots


@pytest.mark.parametrize("seed", range(5))
def test_manual_failovers_that_ask_for_votes_in_one_epoch_all_succeed(seed):
    world = Buses(seed)
    replicas = world.form()[3:]
    for replica in replicas:
        replica.order(lambda operator: operator.fail_over(force=True))
    assert len({replica.topology.current_epoch for replica in replicas}) == 1
    world.run_until(lambda: all(replica.myself.slots for replica in replicas), within_ms=4000)
    world.converge()


@pytest.mark.parametrize("seed", range(5))
def test_replicas_of_two_dead_primaries_that_split_the_votes_soon_ask_again(seed):
    world = Buses(seed)
    hosts = world.form(5, 2)
    voters, replicas = hosts[2:5], hosts[5:]
    for host in hosts[:2]:
        host.cut_power()
    for replica in replicas:
        replica.configure(cluster_replica_no_failover="yes")
    world.run_until(lambda: all(replica.myself.leader.failed_at for replica in replicas))
    world.run_for(500)
    for replica in replicas:
        replica.configure(cluster_replica_no_failover="no")
    # Both delays end before either replica hears from the other.
    for replica in replicas:
        replica.clock.advance(1000)
    for replica in replicas:
        replica.order(lambda operator: None)
    assert len({replica.topology.current_epoch for replica in replicas}) == 1
    assert replicas[0].topology.current_epoch > voters[0].topology.current_epoch
    world.run_until(
        lambda: all(replica.myself.slots for replica in replicas), within_ms=TIMEOUT * 2
    )


@pytest.mark.parametrize("in_one_epoch", [True, False])
def test_slow_votes_count_and_only_a_collision_brings_another_request(
    world, monkeypatch, in_one_epoch
):
    replicas, late = world.form()[3:5], []
    note_vote = Election.note_vote
    monkeypatch.setattr(Election, "note_vote", lambda *vote: late.append(vote))
    for replica in replicas:
        replica.order(lambda operator: operator.fail_over(force=True))
        world.run_for(0 if in_one_epoch else 300)
    epoch = replicas[1].topology.current_epoch
    world.run_for(2000)
    assert (replicas[1].topology.current_epoch > epoch) == in_one_epoch
    for election, voter, header in late:
        if header.current_epoch <= epoch:
            note_vote(election, voter, header)
    world.turn()
    won = {replica.myself.epoch for replica in replicas if replica.myself.slots}
    assert won == ({epoch} if in_one_epoch else {epoch - 1, epoch})


def test_a_replica_whose_request_is_overtaken_asks_again_once_the_other_has_won(world):
    hosts = world.form()
    world.partition(hosts[3])
    hosts[3].order(lambda operator: operator.fail_over(force=True))
    hosts[4].topology.note_epoch(hosts[3].topology.current_epoch)
    hosts[4].order(lambda operator: operator.fail_over(force=True))
    world.run_until(lambda: hosts[4].myself.slots, within_ms=900)
    world.partition()
    world.run_until(lambda: hosts[3].myself.slots, within_ms=2000)


def test_a_winner_casts_no_vote_in_the_epoch_that_it_won(world):
    hosts = world.form()
    world.partition(hosts[4])
    for replica in hosts[3:5]:
        replica.order(lambda operator: operator.fail_over(force=True))
    world.run_until(lambda: hosts[3].myself.slots, within_ms=900)
    world.partition(*hosts[:3])
    world.run_for(400)
    assert hosts[3].bus.links.received[Kind.AUTH_REQ] == 1
    assert hosts[3].bus.links.sent[Kind.AUTH_ACK] == 0


def test_rivals_with_no_majority_in_reach_stop_asking(world):
    hosts = world.form()
    world.partition(*hosts[3:])
    before = hosts[3].topology.current_epoch
    for replica in hosts[3:]:
        replica.configure(cluster_manual_failover_timeout=60_000, cluster_node_timeout=30_000)
        replica.order(lambda operator: operator.fail_over(force=True))
    world.run_for(30_000)
    assert before + 1 < hosts[3].topology.current_epoch <= before + 3 * 4


def test_a_vote_that_cannot_be_stored_is_not_sent(world):
    hosts = world.form()
    hosts[0].cut_power()
    world.run_until(lambda: hosts[1].sees(hosts[0]).failed_at)
    hosts[1].storage.failing = True
    world.run_for(3000)
    assert hosts[1].topology.last_vote_epoch and hosts[2].topology.last_vote_epoch
    assert hosts[3].bus.links.received[Kind.AUTH_ACK] == 1
    hosts[1].storage.failing = False
    world.run_until(lambda: hosts[3].myself.slots)


def test_a_node_that_cannot_write_its_file_is_down_until_it_can(world):
    host = world.form()[0]
    host.storage.failing = True
    host.order(lambda operator: operator.save())
    assert (host.is_up, host.bus.disk_fault) == (False, "No space left on device")
    host.storage.failing = False
    world.converge()


@pytest.mark.parametrize(("barrier", "counts"), [(1, [1, 1, 2]), (2, [0, 2, 2])])
def test_one_spare_replica_moves_to_an_orphan_if_the_barrier_allows(barrier, counts):
    world = Buses(cluster_migration_barrier=barrier)
    hosts = world.form(3, 6)
    for host in hosts[3::3]:
        host.cut_power()
    world.run_for(20_000)
    leaders = [host.myself.leader.id for host in world.running()[3:]]
    assert sorted(leaders.count(host.myself.id) for host in hosts[:3]) == counts


@pytest.mark.parametrize("seed", range(4))
def test_through_partitions_and_power_cuts_no_epoch_has_two_winners_and_all_agree_again(seed):
    run_history(seed)


def test_twenty_nodes_converge_and_replace_a_primary():
    figures = converge_many(20, node_timeout_ms=TIMEOUT, quiet_ms=2000)
    assert figures["seconds to replace a primary"] < 5
