"""A cluster of buses with no servers behind them, so that it can have a hundred nodes."""

from contextlib import contextmanager
from random import Random

from keydbpy.cluster.bus import Bus
from keydbpy.cluster.operator import Operator
from keydbpy.cluster.reports import Reports
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import BUS_PORT_OFFSET
from shards.clock import ManualClock
from shards.routing import SLOTS
from tests.simulation.disk import Crash, SimulatedDisk, Storage
from tests.simulation.switchboard import IP, Station, Switchboard

START_MS = 1_800_000_000_000


class Host:
    """A clock, a disk and an address, and while it is running a bus."""

    def __init__(self, world, port, settings):
        self.port = port
        self.clock = ManualClock(START_MS)
        self.storage = Storage(world.chance)
        self.config = Config()
        self.bus = None
        self.mail = []
        # Stand-ins for replication.
        self.position, self.staleness_ms, self.can_pause = 1, 0, True
        self.synced_with, self.is_linked = "", True
        # The set of slots whose keys it would keep if it lost them.
        self.keeps = 0
        self._world = world
        self.configure(port=port, **settings)

    def __repr__(self):
        return f"<host {self.port}>"

    def configure(self, **settings):
        for name, value in settings.items():
            setting = self.config.settings[name.replace("_", "-")]
            self.config.set(setting, setting.parse(str(value)))
        if self.bus is not None:
            self.order(lambda operator: self.bus.note_settings())

    def start(self):
        world = self._world
        self.disk = SimulatedDisk(self.storage)
        self.station = Station(world.board, self.port + BUS_PORT_OFFSET, self.cut_power)
        self.bus = Bus(self.config, self.clock, self.disk, self.station, self, world.chance)
        self.bus.health.start()
        self.topology, self.myself = self.bus.topology, self.bus.topology.myself
        self.reports = Reports(self.bus)
        self.station.listen(self)
        return self

    def cut_power(self):
        self.bus = None
        self.station.unplug()
        self.storage.cut_power()

    def order(self, work):
        """`work` is given the `Operator`."""
        with self.driving() as bus:
            work(Operator(bus))
        try:
            self.settle()
        except Crash:
            self.cut_power()

    def meet(self, other):
        self.order(lambda operator: operator.meet(IP, other.port, other.port + BUS_PORT_OFFSET))

    def replicate(self, other):
        self.order(lambda operator: operator.replicate(other.id, has_keys=False))

    def sees(self, other):
        return self.topology.members.get(other.myself.id)

    def picture(self):
        """What all nodes must come to agree on."""
        return {
            member.id: (member.slots, member.leader.id, member.leader.epoch, member.is_doubted)
            for member in self.topology.members.values()
        }

    @property
    def id(self):
        return self.myself.id.encode()

    @property
    def is_up(self):
        return self.bus.health.is_up

    # As a `LocalNode`.

    @contextmanager
    def driving(self):
        self.bus.timing.read()
        yield self.bus

    def receive(self, wire, data):
        with self.driving() as bus:
            self.mail += [body for _, body in bus.received(wire, data)]

    def tick(self):
        with self.driving() as bus:
            bus.tick()

    def settle(self):
        self.bus.claims.shed(self.topology.lost, self.keeps)
        if self.can_pause:
            self.bus.handover.note_paused()
        self.bus.settle()

    # As a `Stream`.

    def offset(self):
        return self.position

    def source(self):
        return self.synced_with or (self.myself.leader.id if self.bus else "")

    def is_flowing(self):
        return self.is_linked

    def silence_ms(self):
        return self.staleness_ms


class Buses:
    def __init__(self, seed=0, **settings):
        self.chance = Random(seed)
        self.board = Switchboard(self.chance)
        self.settings = {"cluster_node_timeout": 2000} | settings
        self.hosts = []
        self.elapsed_ms = 0

    def add(self, **settings):
        self.hosts.append(Host(self, 7000 + len(self.hosts), self.settings | settings))
        return self.hosts[-1].start()

    def form(self, primaries=3, replicas=3):
        """As `redis-cli --cluster create` does. Replica N follows primary N modulo their count."""
        hosts = [self.add() for _ in range(primaries + replicas)]
        for index, host in enumerate(hosts):
            host.order(lambda operator, epoch=index + 1: operator.set_epoch(epoch))
            if index < primaries:
                run = (SLOTS * index // primaries, SLOTS * (index + 1) // primaries - 1)
                host.order(lambda operator, run=run: operator.slots.add([run]))
            if index:
                host.meet(hosts[0])
        self.converge()
        for index, host in enumerate(hosts[primaries:]):
            host.replicate(hosts[index % primaries])
        self.converge()
        return hosts

    def running(self):
        return [host for host in self.hosts if host.bus is not None]

    def partition(self, *side):
        """Cut these hosts off from the rest. With none, heal."""
        ports = {host.port + BUS_PORT_OFFSET for host in side}
        self.board.is_cut = lambda one, other: (one in ports) != (other in ports)

    def turn(self):
        self.elapsed_ms += 100
        for host in self.hosts:
            host.clock.advance(100)
        self.board.tick()
        self.board.deliver()

    def run_for(self, ms):
        for _ in range(ms // 100):
            self.turn()

    def run_until(self, condition, within_ms=120_000):
        """Returns how long it took."""
        started = self.elapsed_ms
        while not condition():
            assert self.elapsed_ms - started < within_ms, "gave up waiting"
            self.turn()
        return self.elapsed_ms - started

    def agree(self, hosts):
        if not all(host.is_up and all(map(host.sees, hosts)) for host in hosts):
            return False
        picture = hosts[0].picture()
        return all(host.picture() == picture for host in hosts)

    def converge(self, *hosts):
        return self.run_until(lambda: self.agree(hosts or self.running()))
