"""The links of a cluster's bus, in memory. They delay, deliver in pieces, stall and break."""

from collections import deque

from tests.simulation.disk import Crash

IP = "127.0.0.1"


class Wire:
    """One end of a link."""

    local_ip = remote_ip = IP

    def __init__(self, board, station, port):
        self.station = station
        self.port = port
        self.peer = None
        self.is_closed = False
        self.on_the_way = deque()
        self._board = board

    def send(self, packet):
        self.on_the_way.append(packet)
        self.station.bytes_sent += len(packet)
        self._board.busy[self] = None

    def unsent(self):
        return sum(map(len, self.on_the_way))

    def close(self):
        self.is_closed = True
        self.station.wires.pop(self, None)
        self._board.busy[self] = None


class Station:
    """One process's network. `node` is a `LocalNode`, or has the same methods."""

    def __init__(self, board, port, on_crash):
        self.port = port
        self.node = None
        self.wires = {}
        self.bytes_sent = 0
        self._board = board
        self._on_crash = on_crash

    def dial(self, host, port):
        wire = self.new_wire(port)
        self._board.busy[wire] = None
        return wire

    def new_wire(self, port):
        wire = Wire(self._board, self, port)
        self.wires[wire] = None
        return wire

    def listen(self, node):
        self.node = node
        self._board.stations[self.port] = self

    def unplug(self):
        """Its process has died. Some of what it had sent is lost."""
        self.node = None
        if self._board.stations.get(self.port) is self:
            del self._board.stations[self.port]
        for wire in list(self.wires):
            for _ in range(self._board.chance.randint(0, len(wire.on_the_way))):
                wire.on_the_way.pop()
            wire.close()

    def attempt(self, work):
        if self.node is not None:
            try:
                work(self.node)
                self.node.settle()
            except Crash:
                self._on_crash()

    def tell(self, event, wire):
        def work(node):
            with node.driving() as bus:
                getattr(bus, event)(wire)

        self.attempt(work)


class Switchboard:
    def __init__(self, chance):
        self.chance = chance
        # By the port of their bus.
        self.stations = {}
        self.busy = {}
        # Given two ports of the bus. What is sent across a partition waits, as TCP's would.
        self.is_cut = lambda one, other: False
        self.delay = 0.2

    def tick(self):
        for station in list(self.stations.values()):
            station.attempt(lambda node: node.tick())

    def deliver(self, rounds=3):
        for _ in range(rounds):
            wires, self.busy = list(self.busy), {}
            self.chance.shuffle(wires)
            for wire in wires:
                if wire.is_closed and wire.peer is None:
                    continue
                if self.is_cut(wire.station.port, wire.port) or self.chance.random() < self.delay:
                    self.busy[wire] = None
                elif wire.peer is None:
                    self._connect(wire)
                else:
                    self._carry(wire)

    def _connect(self, wire):
        host = self.stations.get(wire.port)
        if host is None:
            wire.station.tell("lost", wire)
            return
        wire.peer = host.new_wire(wire.station.port)
        wire.peer.peer = wire
        self.busy[wire] = None
        host.tell("accepted", wire.peer)
        wire.station.tell("connected", wire)

    def _carry(self, wire):
        peer = wire.peer
        data = b"".join(wire.on_the_way)
        wire.on_the_way.clear()
        if len(data) > 1 and self.chance.random() < self.delay / 2:
            cut = self.chance.randrange(1, len(data))
            wire.on_the_way.append(data[cut:])
            self.busy[wire], data = None, data[:cut]
        if data and not peer.is_closed:
            peer.station.attempt(lambda node: node.receive(peer, data))
        if wire.is_closed and not wire.on_the_way and not peer.is_closed:
            peer.station.tell("lost", peer)
