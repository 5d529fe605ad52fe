"""Nodes meet, agree on slots, and part."""

from itertools import pairwise

import pytest

from keydbpy.cluster import links
from keydbpy.cluster.nodes_parser import parse
from keydbpy.cluster.packets import (
    Claim,
    Extensions,
    Failure,
    Gossip,
    Header,
    Kind,
    Message,
    Note,
    Place,
    Rumour,
    encode,
)
from keydbpy.cluster.view import span
from keydbpy.config.settings.cluster import BUS_PORT_OFFSET
from keydbpy.protocol.replies import CommandError
from tests.simulation.bus import Buses
from tests.simulation.switchboard import IP


@pytest.fixture
def world():
    return Buses()


def test_nodes_that_meet_in_a_chain_all_know_each_other_and_get_distinct_epochs(world):
    hosts = [world.add() for _ in range(8)]
    hosts[0].order(lambda operator: operator.slots.add([(0, 16383)]))
    for host, other in pairwise(hosts):
        host.meet(other)
    world.run_until(lambda: world.agree(hosts) and len({one.myself.epoch for one in hosts}) == 8)
    assert {host.myself.place.ip for host in hosts} == {IP}


def test_a_meeting_is_repeated_until_the_other_node_dials_back(world):
    first, second = world.add(), world.add()
    second.bus.ignored_kind = Kind.PONG
    first.meet(second)
    world.run_for(5000)
    assert first.sees(second) and not second.sees(first)
    second.bus.ignored_kind = -1
    world.run_until(lambda: second.sees(first))


def test_meeting_nobody_or_itself_leaves_a_node_alone(world):
    host = world.add()
    host.meet(host)
    for _ in range(2):
        host.order(lambda operator: operator.meet(IP, 1, 2))
    assert host.reports.nodes(False).count(" handshake ") == 2
    world.run_for(15_000)
    assert (list(host.topology.members), host.bus.links.by_wire) == ([host.myself.id], {})


def test_a_node_is_forgotten_everywhere_and_gossip_does_not_bring_it_back(world):
    *rest, leaver = world.form()
    rest[0].order(lambda operator: operator.forget(leaver.id))
    world.run_until(lambda: not any(host.sees(leaver) for host in rest))
    rest[1].order(lambda operator: operator.forget(leaver.id))
    world.run_for(70_000)
    assert not any(host.sees(leaver) for host in rest)
    leaver.meet(rest[0])
    world.converge()


def test_a_node_that_comes_back_at_another_address_is_found_there(world):
    hosts = world.form()
    hosts[4].cut_power()
    hosts[4].port = 7100
    hosts[4].configure(port=7100)
    hosts[4].start()
    world.run_until(lambda: {host.sees(hosts[4]).place.port for host in hosts} == {7100})
    world.converge()


def test_a_primary_that_comes_back_with_no_memory_is_replaced_and_not_followed(world):
    hosts = world.form()
    old_id = hosts[0].myself.id
    hosts[0].cut_power()
    hosts[0].storage.files.clear()
    hosts[0].start()
    world.run_until(lambda: hosts[3].myself.slots)
    assert " :0@0 master,fail,noaddr " in hosts[3].reports.nodes(False).split(old_id)[1]


def test_names_and_announced_ports_reach_every_node(world):
    hosts = world.form()
    hosts[0].configure(cluster_announce_hostname="a.example", cluster_announce_port=99)
    world.run_until(lambda: hosts[5].reports.slots(False)[0][2][3] == {"hostname": "a.example"})
    hosts[5].configure(cluster_preferred_endpoint_type="hostname")
    assert hosts[5].reports.slots(False)[0][2] == ["a.example", 99, hosts[0].myself.id, {"ip": IP}]
    hosts[0].configure(cluster_announce_hostname="")
    world.run_until(lambda: hosts[5].reports.slots(False)[0][2][0] == "?")


def test_a_replica_is_left_out_of_the_slots_while_it_loads(world):
    hosts = world.form()
    for position, listed, health in ((0, 1, "loading"), (5, 2, "online")):
        hosts[3].position = position
        world.run_for(300)
        assert len(hosts[1].reports.slots(False)[0][2:]) == listed
        nodes = [node for shard in hosts[1].reports.shards() for node in shard["nodes"]]
        assert [one["health"] for one in nodes if one["id"] == hosts[3].myself.id] == [health]


def test_an_imported_slot_goes_to_its_new_owner_on_every_node(world):
    source, target, *_ = hosts = world.form()
    target.order(lambda operator: operator.slots.import_(7, source.id))
    target.order(lambda operator: operator.slots.assign(7, target.id, has_keys=True))
    world.converge()
    assert all(host.sees(target).slots >> 7 & 1 for host in hosts)
    assert target.myself.epoch > max(host.myself.epoch for host in hosts if host is not target)


@pytest.mark.parametrize("allowed", ["yes", "no"])
def test_a_shard_that_loses_its_last_slot_follows_the_winner_if_it_may(allowed):
    world = Buses(cluster_allow_replica_migration=allowed)
    loser, winner, _, replica = world.form(3, 1)
    run = (0, loser.myself.slots.bit_length() - 1)
    winner.order(lambda operator: (operator.slots.delete([run]), operator.slots.add([run])))
    winner.order(lambda operator: operator.bump_epoch())
    world.converge()
    leader = winner if allowed == "yes" else loser
    assert {host.myself.leader.id for host in (loser, replica)} == {leader.myself.id}


def test_a_bumped_epoch_reaches_every_node_without_waiting_for_a_ping():
    world = Buses(cluster_node_timeout=600_000)
    hosts = world.form()
    lowest = min(hosts[:3], key=lambda host: host.myself.epoch)
    lowest.order(lambda operator: operator.bump_epoch())
    world.run_for(200)
    assert {host.sees(lowest).epoch for host in hosts} == {lowest.myself.epoch}


def test_a_slot_that_its_owner_gives_up_can_be_taken_with_a_lower_epoch(world):
    taker, _, giver, *_ = hosts = world.form()
    giver.order(lambda operator: operator.slots.delete([(16383, 16383)]))
    world.run_for(3000)
    assert hosts[1].sees(giver).slots >> 16383
    taker.order(lambda operator: operator.slots.assign(16383, taker.id, has_keys=False))
    world.converge()
    assert hosts[1].sees(taker).slots >> 16383 and taker.myself.epoch < giver.myself.epoch


def test_lost_slots_whose_keys_are_kept_are_marked_as_importing(world):
    loser, winner, *_ = world.form()
    loser.keeps = span(1, 1)
    run = (0, loser.myself.slots.bit_length() - 1)
    winner.order(lambda operator: (operator.slots.delete([run]), operator.slots.add([run])))
    world.run_until(lambda: not loser.myself.slots)
    assert (loser.topology.importing, loser.myself.is_replica) == ({1: loser.sees(winner)}, False)


def test_keys_found_at_start_take_a_slot_with_no_owner_and_import_one_that_has(world):
    host, other, *_ = world.form()
    host.order(lambda operator: operator.slots.delete([(5, 5)]))
    host.order(lambda operator: operator.slots.adopt_stored(span(4, 5) | span(6000, 6000)))
    assert host.myself.slots >> 5 & 1
    assert host.topology.importing == {6000: host.sees(other)}


def test_messages_reach_all_nodes_or_one_shard_and_notes_one_node(world):
    hosts = world.form()
    wide, narrow, note = Message(b"all", b"1"), Message(b"shard", b"2"), Note(b"3")
    hosts[3].bus.publish(wide, is_sharded=False)
    hosts[3].bus.publish(narrow, is_sharded=True)
    hosts[3].bus.send_note(hosts[1].myself.id, note)
    world.run_for(1000)
    assert [host.mail for host in hosts] == [
        [wide, narrow],
        [wide, note],
        [wide],
        [],
        [wide],
        [wide],
    ]


def test_a_link_that_is_not_read_is_dropped_at_the_limit():
    world = Buses(cluster_link_sendbuf_limit="1mb")
    host, other = world.form(1, 1)
    for _ in range(3):
        assert host.bus.links.overflows == 0
        host.order(lambda _: host.bus.publish(Message(b"", bytes(400_000)), False))
    assert host.bus.links.overflows == 1
    world.run_until(lambda: host.bus.links.reaches(host.sees(other)))


def test_a_malformed_packet_drops_its_link_and_nothing_else(world):
    hosts = world.form()
    before, link = hosts[0].picture(), hosts[0].bus.links.inbound[hosts[0].sees(hosts[1])]
    others = set(hosts[0].bus.links.by_wire) - {link.wire}
    hosts[0].receive(link.wire, b"GET key\r\n" * 1000)
    assert set(hosts[0].bus.links.by_wire) == others
    world.run_for(3000)
    assert (hosts[0].picture(), len(hosts[0].bus.links.by_wire)) == (before, 10)


@pytest.mark.parametrize("seed", range(2))
def test_whatever_its_peers_say_a_node_stays_consistent_and_can_read_its_file(seed):
    world = Buses(seed)
    chance, hosts = world.chance, world.form()
    host, ids = hosts[3 * (seed % 2)], [one.myself.id for one in hosts] + ["f" * 40]

    def slots():
        return span(*sorted(chance.choices((0, 5460, 5461, 16383), k=2))) * chance.randrange(2)

    for _ in range(300):
        kind, (sender, other) = chance.choice(list(Kind)), chance.choices(ids, k=2)
        epoch = host.topology.current_epoch + chance.randint(-3, 1)
        place = Place(chance.choice(("", IP)), 1, 0, chance.choice((0, 17001)))
        names = Extensions("", "", other, {other: 1} if chance.random() < 0.1 else {})
        gossip = Gossip([Rumour(other, 0, 0, place, chance.getrandbits(16))], names)
        bodies = {
            Kind.FAIL: Failure(other), Kind.UPDATE: Claim(other, epoch, slots()),
            Kind.PUBLISH: Message(b"", b""), Kind.PUBLISHSHARD: Message(b"", b""),
            Kind.MODULE: Note(b""), Kind.PING: gossip, Kind.PONG: gossip, Kind.MEET: gossip,
        }  # fmt: skip
        primary, flags = chance.choice(("", other)), chance.getrandbits(16)
        header = Header(kind, sender, primary, epoch, epoch, 1, slots(), place, flags, True, 7)
        wire = host.station.new_wire(0)
        host.bus.accepted(wire)
        host.receive(wire, encode(header, bodies.get(kind), False))
        host.clock.advance(100)
        host.tick()
        host.settle()
        stored = parse(host.bus.lines.for_file(), False, 1, chance)
        assert stored.view(True).owned == host.topology.view(True).owned
        assert host.myself.is_replica == (host.myself.primary is not None)


def test_links_that_no_node_uses_are_limited_and_time_out(world, monkeypatch):
    monkeypatch.setattr(links, "MAX_ANONYMOUS", 5)
    host, caller = world.add(), world.add()
    for _ in range(9):
        caller.station.dial(IP, host.port + BUS_PORT_OFFSET)
    world.run_for(1000)
    assert len(host.bus.links.by_wire) == 5
    world.run_for(10_000)
    assert host.bus.links.by_wire == {}


@pytest.mark.parametrize(
    ("index", "order", "error"),
    [
        (0, lambda operator, ids: operator.slots.add([(5, 6)]), "Slot 5 is already busy"),
        (0, lambda operator, ids: operator.slots.delete([(1, 5), (5, 6)]), "5 specified multiple"),
        (0, lambda operator, ids: operator.slots.delete([(6, 5)]), "6 is greater than end"),
        (0, lambda operator, ids: operator.slots.migrate(9999, ids[1]), "not the owner"),
        (0, lambda operator, ids: operator.slots.import_(1, ids[1]), "already the owner"),
        (0, lambda operator, ids: operator.slots.migrate(1, ids[3]), "not a master"),
        (0, lambda operator, ids: operator.slots.assign(1, ids[1], True), "still hold keys"),
        (3, lambda operator, ids: operator.slots.close(1), "only with masters"),
        (0, lambda operator, ids: operator.forget(b"nobody"), "Unknown node nobody"),
        (0, lambda operator, ids: operator.forget(ids[0]), "can't forget myself"),
        (3, lambda operator, ids: operator.forget(ids[0]), "Can't forget my master"),
        (0, lambda operator, ids: operator.replicate(ids[1], False), "must be empty"),
        (3, lambda operator, ids: operator.replicate(ids[4], False), "not a replica"),
        (0, lambda operator, ids: operator.fail_over(True), "to a replica"),
        (0, lambda operator, ids: operator.take_over(), "to a replica"),
        (0, lambda operator, ids: operator.reset(True, True), "containing keys"),
        (0, lambda operator, ids: operator.set_epoch(9), "does not know any other"),
    ],
)
def test_an_order_that_cannot_be_obeyed_changes_nothing(world, index, order, error):
    hosts = world.form()
    before = hosts[index].bus.lines.for_file()
    with pytest.raises(CommandError, match=error):
        hosts[index].order(lambda operator: order(operator, [host.id for host in hosts]))
    assert hosts[index].bus.lines.for_file() == before
