"""Whole nodes of a cluster on one thread: data, replication, the bus and `MIGRATE`."""

from collections import deque
from functools import partial

import hiredis

from keydbpy.cluster.cluster import Cluster
from keydbpy.cluster.local_node import LocalNode
from keydbpy.config.settings.cluster import BUS_PORT_OFFSET
from keydbpy.engine.gates import NotYet
from keydbpy.engine.pending import Pending
from keydbpy.migration.migrations import Migrations
from keydbpy.protocol.encoder import encode_reply
from keydbpy.protocol.replies import CommandError, ErrorReply
from keydbpy.slots.keeper import Keeper
from keydbpy.slots.slots import Slots
from shards.locks import EVERYTHING
from shards.routing import locks_of
from tests.simulation.disk import Crash
from tests.simulation.switchboard import IP, Station, Switchboard
from tests.simulation.world import Machine, Process, World

# Most of a history's cost is the bus's, which goes by the turn.
TURN_MS = 400
NODE_TIMEOUT_MS = 2000
PATIENCE_MS = 8000
SETTINGS = {
    "cluster-enabled": "yes",
    "cluster-node-timeout": NODE_TIMEOUT_MS,
    # With only a few slots in use, a history costs less.
    "cluster-require-full-coverage": "no",
    "cluster-allow-replica-migration": "no",
    "server-threads": 1,
}
_BROKEN = "IOERR error or timeout reading to target instance"


class NoAnswer(Exception):
    pass


def plain(reply):
    reader = hiredis.Reader(encoding="utf-8", errors="surrogateescape", replyError=str)
    reader.feed(encode_reply(reply, 3))
    return reader.gets()


class Session:
    """A client's connection. While it waits for a reply, the world goes on."""

    def __init__(self, machine):
        if machine.process is None or not machine.is_reachable:
            raise NoAnswer
        self.machine, self.process = machine, machine.process
        self.client = self.process.new_client()

    def __call__(self, *words):
        """One string is split at its spaces. The reply is as in RESP3, and an error is text."""
        return plain(self.ask(*(words if words[1:] else words[0].split())))

    def send(self, *words):
        """The reply may be a `Pending` or a `NotYet`."""
        reply = None
        if self.machine.process is self.process:
            reply = self.machine.attempt(lambda process: process.run(self.client, *words))
        if self.machine.process is not self.process:
            raise NoAnswer
        return reply

    def ask(self, *words):
        world, replies = self.machine.world, self.client.link.replies
        deadline, reply = world.elapsed_ms + PATIENCE_MS, self.send(*words)
        while isinstance(reply, (Pending, NotYet)):
            if self.machine.process is self.process and self.process.senders:
                self.machine.attempt(lambda process: process.senders.popleft()())
                deadline = world.elapsed_ms + PATIENCE_MS
            elif world.elapsed_ms < deadline:
                world.go_on()
            else:
                raise NoAnswer
            if self.machine.process is not self.process:
                raise NoAnswer
            if isinstance(reply, NotYet):
                reply = self.send(*words)
            elif replies:
                reply = replies.pop()
        return reply


class Courier:
    """`MIGRATE`'s connections. Before each step and after it, the world may strike."""

    def __init__(self, process, machine):
        self._process, self._machine, self._world = process, machine, machine.world
        self._session = None

    def borrow(self, target, db, seconds):
        self._pass("connect")
        try:
            self._check_route(self._world.machine_at(target.port))
            self._session = Session(self._world.machine_at(target.port))
        except NoAnswer:
            raise CommandError("IOERR error or timeout connecting to the client") from None
        return self

    def exchange(self, commands, seconds, errors):
        session, unsent = self._session, deque(commands)
        try:
            while unsent:
                name = (unsent[0][2] if unsent[0][0].endswith(b"IMPORT") else b"RESTORE").decode()
                self._pass(f"send {name}")
                self._check_route(session.machine)
                reply = session.ask(*unsent.popleft())
                self._pass(f"answer {name}")
                self._check_route(session.machine)
                errors.append(reply.text if isinstance(reply, ErrorReply) else None)
        except NoAnswer:
            raise CommandError(_BROKEN) from None
        finally:
            # What is in the network may yet arrive, although its sender has given up or died.
            for words in list(unsent)[: self._world.chance.randint(0, len(unsent))]:
                self._world.stragglers.append(partial(session.send, *words))

    def give_back(self, target, channel):
        self._pass("delete")

    def land(self, needs, landing):
        self._process.dispatcher.try_unit(needs, landing)
        self._pass("secure the deletion")

    def close(self):
        pass

    def _pass(self, step):
        self._world.before(step)
        if self._machine.process is not self._process:
            raise Crash

    def _check_route(self, target):
        if not (self._machine.is_reachable and target.is_reachable):
            raise NoAnswer


class _Migrations(Migrations):
    def _start_thread(self, shipment, landing):
        def send():
            shipment.send(self.channels, self._store)
            self.channels.land(locks_of(list(shipment.parcels)), landing)

        self.senders.append(send)


class NodeProcess(Process):
    def __init__(self, world, machine):
        super().__init__(world, machine)
        engine, sync = self.engine, self.persistence.aof.store.sync
        self.units, self.senders = deque(), deque()
        self.is_woken = False
        self.cluster = Cluster(self.config)
        migrations = _Migrations(engine, Courier(self, machine), sync, self._schedule)
        migrations.senders = self.senders
        self.keeper = Keeper(
            engine, self.cluster, self.scheduler.registry, self.broker, migrations,
            self.replication, sync, partial(setattr, self, "is_woken", True),
        )  # fmt: skip
        self.keeper.safeguard.wait = partial(self._wait_until_safe, machine)
        self.station = Station(world.board, machine.port + BUS_PORT_OFFSET, machine.kill)
        self.cluster.local = LocalNode(
            self.cluster, self.replication, self.pauses, self.disk, self.station, world.chance,
            partial(self._schedule, EVERYTHING),
        )  # fmt: skip
        engine.wiring.supply(self.cluster, Slots(self.keeper))
        engine.wiring.supply_each(Migrations, lambda dispatcher: migrations)

    def take_turn(self):
        self.is_woken = True
        self.catch_up()
        super().take_turn()

    def catch_up(self):
        """What a real node does at once, and not on a tick."""
        for connection in list(self.connections):
            connection.serve()
        while self.units:
            self.dispatcher.try_unit(*self.units.popleft())
        if self.is_woken:
            self.is_woken = False
            self.keeper.step(self.dispatcher)

    def _schedule(self, needs, work):
        self.units.append((needs, work))

    def _wait_until_safe(self, machine, seconds):
        errors = []
        machine.world.before("secure")
        self.keeper.safeguard.when_safe(errors.append, seconds)
        while machine.process is self and not errors:
            machine.world.go_on()
        if machine.process is not self:
            raise Crash
        return errors[0]


class Node(Machine):
    def __init__(self, world, port, settings):
        super().__init__(world, port, SETTINGS | {"port": port} | settings)
        self.world = world
        # `isolated` cuts the bus and replication, and this cuts clients and MIGRATE.
        self.is_reachable = True

    def __repr__(self):
        return f"node {self.port}"

    @property
    def view(self):
        return self.process.cluster.view

    def start(self):
        self.process = process = NodeProcess(self.world, self)
        process.persistence.load()
        process.run(process.new_client(), "ACL", "SETUSER", "app", "on", "~*", "+@all", "-@admin")
        process.dispatcher.exclusively(process.cluster.local.start)
        process.station.listen(process.cluster.local)
        self.id = self.view.myself.id
        return self

    def kill(self):
        self.process.station.unplug()
        super().kill()
        del self.settings["replicaof"]

    def attempt(self, work):
        """Its process may have been replaced while the work was waiting."""
        process = self.process
        try:
            return None if process is None else work(process)
        except Crash:
            if self.process is process:
                self.kill()
            return None

    def ask(self, *words):
        return Session(self).ask(*words)

    def __call__(self, *words):
        return Session(self)(*words)

    def ask_for_a_rewrite(self):
        self.process.persistence.rewriter.request()

    def owns(self, slot):
        return self.process is not None and self.view.own_slots >> slot & 1 == 1


class Nodes(World):
    def __init__(self, seed=0):
        super().__init__(seed)
        self.board = Switchboard(self.chance)
        self.board.is_cut = lambda *ports: any(
            self.machines[port - BUS_PORT_OFFSET - 1].isolated for port in ports
        )
        self.elapsed_ms = 0
        self.stragglers = deque()
        # Told the name of each step of a `MIGRATE`, and called after each turn.
        self.before = lambda step: None
        self.after_turn = lambda: None
        self._moments = 0

    def add(self, **settings):
        settings = {name.replace("_", "-"): value for name, value in settings.items()}
        self.machines.append(Node(self, len(self.machines) + 1, settings))
        return self.machines[-1].start()

    def form(self, *slots, replicas=0):
        """A primary for each list of slots. Replica N follows primary N."""
        nodes = [self.add() for _ in range(len(slots) + replicas)]
        for node in nodes:
            node.ask("CLUSTER", "SET-CONFIG-EPOCH", node.port)
            if node.port <= len(slots):
                node.ask("CLUSTER", "ADDSLOTS", *slots[node.port - 1])
            for other in nodes[: node.port - 1]:
                node.ask("CLUSTER", "MEET", IP, other.port, other.port + BUS_PORT_OFFSET)
        self.run_until(lambda: all(len(node.view.roster) == len(nodes) for node in nodes))
        for replica, primary in zip(nodes[len(slots) :], nodes, strict=False):
            replica.ask("CLUSTER", "REPLICATE", primary.id)
        self.converge()
        return nodes

    def running(self):
        return [node for node in self.machines if node.process is not None]

    def primaries(self):
        return [node for node in self.running() if node.view.primary is None]

    def turn(self, ms=TURN_MS):
        self.elapsed_ms += ms
        self.board.tick()
        self.board.deliver()
        super().turn(ms)
        self.after_turn()

    def run_for(self, ms):
        for _ in range(ms // TURN_MS):
            self.turn()

    def run_until(self, condition, what="the condition", ms=TURN_MS):
        super().run_until(condition, what, ms)

    def go_on(self):
        """For whoever waits: most of what it waits for takes no time."""
        self._moments += 1
        if self._moments % 8 == 0:
            return self.turn()
        self.board.deliver(1)
        for node in self.running():
            node.attempt(NodeProcess.catch_up)
            node.serve_link()
        return None

    def deliver_stragglers(self):
        while self.stragglers:
            try:
                self.stragglers.popleft()()
            except NoAnswer:
                continue

    def agree(self):
        """Whether all that run are up, see the same cluster, and have their replicas."""
        first, *rest = nodes = self.running()
        return (
            all(node.view.is_up for node in nodes)
            and all(first.view.roster[node.id].has_failed is False for node in nodes)
            and all(node.view.roster == first.view.roster for node in rest)
            and all(node.info().get("master_link_status", "up") == "up" for node in nodes)
        )

    def converge(self):
        self.run_until(self.agree, "the nodes to agree")

    def request(self, *words, user=None):
        """As a cluster client sends it. It does not wait, and the reply may be an error."""
        node, is_asking = self.chance.choice(self.machines), False
        for _ in range(4):
            session = Session(node)
            session.client.user = session.process.users.find(user) or session.client.user
            if is_asking:
                session.send("ASKING")
            reply = session.send(*words)
            if not (isinstance(reply, ErrorReply) and reply.text.startswith((b"MOVED", b"ASK"))):
                break
            node = self.machine_at(int(reply.text.rpartition(b":")[2]))
            is_asking = reply.text.startswith(b"ASK")
        return reply
