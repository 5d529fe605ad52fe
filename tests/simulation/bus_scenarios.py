"""Seeded histories of a cluster's bus, and the figures of a large one."""

from shards.routing import SLOTS
from tests.simulation.bus import Buses

FAULTS = 25


class _Referee:
    """Sees every node after every turn."""

    def __init__(self, world):
        self.world = world
        self.epochs = {}
        self.winners = {}
        self.primaries = {host for host in world.hosts if host.myself.slots}

    def run_for(self, ms):
        for _ in range(ms // 100):
            self.world.turn()
            for host in self.world.running():
                self._check(host)

    def _check(self, host):
        topology, myself = host.topology, host.myself
        owned = [member.slots for member in topology.members.values()]
        assert sum(slots.bit_count() for slots in owned) == sum(owned).bit_count()
        assert not any(one.slots for one in topology.members.values() if one.is_replica)
        if topology.is_unsaved:
            return
        epochs = (topology.current_epoch, topology.last_vote_epoch)
        before = self.epochs.get(host, epochs)
        assert epochs[0] >= before[0] and epochs[1] >= before[1], f"{host} forgot an epoch"
        self.epochs[host] = epochs
        if myself.slots and host not in self.primaries:
            assert self.winners.setdefault(myself.epoch, host) is host, "an epoch has two winners"
        (self.primaries.add if myself.slots else self.primaries.discard)(host)


def run_history(seed):
    """Returns how many elections were won."""
    world = Buses(seed)
    chance = world.chance
    primaries = chance.choice((3, 4, 5))
    hosts = world.form(primaries, chance.randint(primaries, 2 * primaries))
    world.board.delay = chance.choice((0.1, 0.5, 0.8))
    referee = _Referee(world)
    for _ in range(FAULTS):
        _disturb(world, chance.choice(hosts))
        referee.run_for(chance.choice((100, 500, 2000, 5000)))
    world.partition()
    for host in hosts:
        host.storage.failing = False
        host.disk.fuse = float("inf")
        if host.bus is None:
            host.start()
    referee.run_for(5000)
    world.converge()
    assert sum(host.myself.slots.bit_count() for host in hosts) == SLOTS
    assert sum(host.myself.slots != 0 for host in hosts) == primaries
    return len(referee.winners)


def _disturb(world, host):
    chance = world.chance
    fault = chance.choice(("cut", "heal", "power", "crash", "disk", "swap", "links", "clock"))
    if host.bus is None:
        host.storage.failing = False
        host.start()
    elif fault == "cut":
        world.partition(*chance.sample(world.hosts, chance.randint(1, len(world.hosts) // 2)))
    elif fault == "heal":
        world.partition()
    elif fault == "power":
        host.cut_power()
    elif fault == "crash":
        host.disk.fuse = chance.randrange(12)
    elif fault == "disk":
        host.storage.failing = not host.storage.failing
    elif fault == "swap" and host.myself.is_replica:
        host.order(lambda operator: host.bus.handover.request(force=chance.random() < 0.5))
    elif fault == "links":
        host.order(lambda operator: operator.drop_links(None, outbound=True, inbound=True))
    elif fault == "clock":
        host.clock.step(chance.randint(-60_000, 60_000))


def converge_many(nodes, node_timeout_ms=15_000, quiet_ms=60_000):
    """Half are primaries. All times are simulated."""
    world = Buses(cluster_node_timeout=node_timeout_ms)
    hosts = world.form(nodes // 2, nodes - nodes // 2)
    forming = world.elapsed_ms

    def totals():
        packets = sum(host.bus.links.sent.total() for host in hosts)
        return packets, sum(host.station.bytes_sent for host in hosts)

    world.run_for(node_timeout_ms)
    before = totals()
    world.run_for(quiet_ms)
    packets, size = (
        (now - then) / nodes / (quiet_ms / 1000) for now, then in zip(totals(), before, strict=True)
    )
    hosts[0].cut_power()
    replacing = world.run_until(lambda: hosts[nodes // 2].myself.slots) + world.converge()
    return {
        "seconds to form": forming / 1000,
        "packets a second from each node, at rest": round(packets, 1),
        "KB a second from each node, at rest": round(size / 1024, 1),
        "seconds to replace a primary": replacing / 1000,
    }
