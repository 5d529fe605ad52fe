"""Whole servers on one thread: the real code, over a simulated clock, disk and network."""

from collections import deque
from random import Random

from keydbpy import commands
from keydbpy.acl.users import Users
from keydbpy.config.config import Config
from keydbpy.config.settings.replication import REPLICAOF
from keydbpy.cron.scheduler import Scheduler
from keydbpy.engine.client import Link
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.engine.expiry import has_work
from keydbpy.memory.governor import Governor
from keydbpy.observe.pause import Pauses
from keydbpy.persistence.persistence import Persistence
from keydbpy.pubsub.broker import Broker
from keydbpy.replication import report
from keydbpy.replication.replication import Replication
from keydbpy.scripting.service import Scripting
from shards.clock import ManualClock
from tests.simulation.disk import Crash, SimulatedDisk, Storage
from tests.simulation.network import SimulatedNetwork

START_MS = 1_800_000_000_000
SETTINGS = {
    "databases": 2,
    "server-threads": 2,
    "save": "",
    "repl-timeout": 3,
    "repl-ping-replica-period": 1,
    "repl-backlog-size": "16kb",
}

commands.declare_all()


class Inbox(Link):
    """Keeps the replies that come late."""

    def __init__(self):
        super().__init__()
        self.replies = []

    def resume(self, reply):
        self.replies.append(reply)


class Process:
    """One run of a server, from its start to its death."""

    def __init__(self, world, machine):
        self.config = Config()
        for name, value in machine.settings.items():
            setting = self.config.settings[name]
            self.config.set(setting, setting.parse(str(value)))
        self.engine = engine = Engine(self.config, machine.clock)
        self.disk = SimulatedDisk(machine.storage)
        self.network = SimulatedNetwork(world, machine)
        self.connections = []
        self.background = deque()
        self.held_limit = 0
        self.dispatcher = Dispatcher(engine)
        self.link_dispatcher = Dispatcher(engine)
        self.pauses = pauses = Pauses(engine)
        self.users, self.broker = Users(engine, lambda client: b""), Broker()
        scripting = Scripting(engine)
        self.scheduler = Scheduler(engine, scripting, self.users, self.broker)
        self.persistence = Persistence(engine, self.disk, scripting.libraries)
        self.replication = Replication(
            engine,
            self.persistence,
            pauses,
            self.scheduler.ledger,
            self.network,
            self.background.append,
            world.chance,
            lambda: self.held_limit,
        )
        frequencies = Governor(engine, lambda: None, lambda: None).frequencies
        engine.wiring.supply(pauses, frequencies, self.persistence, self.replication)
        engine.wiring.supply(self.users, self.broker)

    def new_client(self, db=0):
        client = self.engine.clients.new()
        client.db, client.link = db, Inbox()
        return client

    def run(self, client, *words):
        args = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        reply = self.dispatcher.dispatch(client, args)
        self.engine.journal.commit()
        return reply

    def take_turn(self):
        """A little of the work of each of a real server's threads."""
        for connection in list(self.connections):
            connection.serve()
        self.scheduler.run_due(self.dispatcher)
        self._expire()
        if self.replication.tick():
            self.dispatcher.exclusively(self.replication.tend)
        self.engine.journal.commit()
        self.persistence.flush_step()
        self.persistence.step()
        if self.background:
            self.background.popleft()(self.dispatcher)

    def is_loading_a_sync(self):
        upstream = self.replication.role.upstream
        return bool(upstream and upstream.session and upstream.session.download)

    def entries(self):
        """(database, key, value, deadline) of all that is stored, expired or not."""
        for stripe in self.engine.keyspace.stripes:
            for table in stripe.tables:
                for key in table.keys_in() if table.size else ():
                    yield table.db, key, table.get(key), table.deadline(key)

    def _expire(self):
        """In place of the sweeper, whose slices depend on real time and on the hash seed."""
        now = self.engine.clock.now_ms()
        stripes = self.engine.keyspace.stripes
        if self.engine.status.is_held or not any(has_work(stripe, now) for stripe in stripes):
            return
        due = [(db, key) for db, key, _, deadline in self.entries() if 0 <= deadline < now]
        for db, key in sorted(due):
            self.dispatcher.dispatch(self.new_client(db), [b"EXISTS", key])
        for table in (table for stripe in stripes for table in stripe.tables):
            if table.soonest < now:
                table.due(now, 256)


class Machine:
    """A clock, a disk and an address, on which one process after another runs."""

    def __init__(self, world, port, settings):
        self.port = port
        self.settings = SETTINGS | settings
        self.clock = ManualClock(START_MS)
        self.storage = Storage(world.chance)
        self.process = None
        self.isolated = False
        self._world = world

    def start(self):
        self.storage.failing = False
        self.process = Process(self._world, self)
        self.process.persistence.load()
        return self

    def kill(self):
        process, self.process = self.process, None
        process.disk.fuse = -1
        self.settings["replicaof"] = REPLICAOF.render(process.config[REPLICAOF])
        for connection in filter(None, [*process.connections, process.network.opened]):
            connection.cut()

    def cut_power(self):
        if self.process is not None:
            self.kill()
        self.storage.cut_power()

    def ask(self, *words, db=0):
        """One command from a new client."""
        return self.attempt(lambda process: process.run(process.new_client(db), *words))

    def transact(self, *requests, db=0):
        def send(process):
            client = process.new_client(db)
            return [process.run(client, *words) for words in (["MULTI"], *requests, ["EXEC"])][-1]

        return self.attempt(send)

    def follow(self, primary):
        return self.ask("REPLICAOF", "127.0.0.1", primary.port)

    def take_turn(self):
        self.attempt(lambda process: process.take_turn())

    def serve_link(self):
        self.attempt(lambda process: process.replication.serve_link(process.link_dispatcher))

    def attempt(self, work):
        """None if there is no process, or it dies on the way."""
        if self.process is None:
            return None
        try:
            return work(self.process)
        except Crash:
            self.kill()
            return None

    def info(self):
        replication = self.process.replication
        return report.replication_fields(replication) | report.sync_counts(replication)


class World:
    def __init__(self, seed=0):
        self.chance = Random(seed)
        self.machines = []

    def add(self, **settings):
        settings = {name.replace("_", "-"): value for name, value in settings.items()}
        self.machines.append(Machine(self, len(self.machines) + 1, settings))
        return self.machines[-1].start()

    def machine_at(self, port):
        return next((machine for machine in self.machines if machine.port == port), None)

    def pass_time(self, ms):
        for machine in self.machines:
            machine.clock.advance(ms)

    def turn(self, ms=100):
        self.pass_time(ms)
        for machine in self.chance.sample(self.machines, len(self.machines)):
            machine.take_turn()
            machine.serve_link()

    def run_for(self, ms):
        for _ in range(ms // 100):
            self.turn()

    def run_until(self, condition, what="the condition", ms=100):
        for _ in range(2000):
            if condition():
                return
            self.turn(ms)
        raise AssertionError(f"gave up waiting for {what}")

    def settle(self, primary, *replicas):
        """Until the replicas are linked and have all of the primary's stream."""

        def place(machine):
            info = machine.info()
            link = info.get("master_link_status", "up")
            return info["master_replid"], info["master_repl_offset"], link

        def settled():
            return all(place(replica) == place(primary) for replica in replicas)

        self.run_until(settled, "the replicas to catch up")
