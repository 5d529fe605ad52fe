"""A server without threads or sockets, whose clock moves only when a test moves it."""

from datetime import datetime
from operator import itemgetter

import hiredis

from keydbpy import commands
from keydbpy.acl.users import Users
from keydbpy.config.config import Config
from keydbpy.config.settings.general import SERVER_THREADS
from keydbpy.cron.report import info_fields
from keydbpy.cron.scheduler import Scheduler
from keydbpy.datatypes.job_format import serialize
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.memory.governor import Governor
from keydbpy.protocol.encoder import encode_reply
from keydbpy.pubsub.broker import Broker
from keydbpy.scripting.service import Scripting
from shards.clock import ManualClock

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000


def at(text):
    """Unix ms of a UTC time such as `2027-03-14 07:00`."""
    return int(datetime.fromisoformat(text + "Z").timestamp() * 1000)


T0 = at("2027-01-04 00:00")
# Appends each run's slot, counted from T0, to the list `log`.
LOG_SLOT = f"return redis.call('RPUSH', 'log', redis.job.due - {T0})"


def words(*values):
    return [value if isinstance(value, bytes) else str(value).encode() for value in values]


class Refused(Exception):
    pass


class ManualServer:
    def __init__(self, now=T0, shards=4):
        commands.declare_all()
        config = Config()
        config.set(SERVER_THREADS, shards)
        self.clock = ManualClock(now)
        self.engine = Engine(config, self.clock)
        self.users = Users(self.engine, lambda client: b"")
        broker = Broker()
        frequencies = Governor(self.engine, lambda: None, lambda: None).frequencies
        self.engine.wiring.supply(self.users, broker, frequencies)
        self.scheduler = Scheduler(self.engine, Scripting(self.engine), self.users, broker)
        self.dispatcher = Dispatcher(self.engine)
        self.client = self.engine.clients.new()
        self._journal = bytearray()
        self.engine.journal.set_store(self._store)

    def __call__(self, *args, user="default"):
        """Send a command. Replies are as in RESP3, with text decoded."""
        self.client.user = self.users.find(user.encode())
        reader = hiredis.Reader(encoding="utf-8", errors="surrogateescape", replyError=Refused)
        reader.feed(encode_reply(self.dispatcher.dispatch(self.client, words(*args)), 3))
        reply = reader.gets()
        if isinstance(reply, Refused):
            raise reply
        return reply

    def run_due(self):
        self.scheduler.run_due(self.dispatcher)

    def live(self, ms, step=None):
        """Let time pass, and run what is due after each step of it."""
        self.run_due()
        for _ in range(ms // (step or ms)):
            self.clock.advance(step or ms)
            self.run_due()

    def info(self, name, *fields):
        info = self("JOB", "INFO", name)
        return info[fields[0]] if len(fields) == 1 else tuple(info[field] for field in fields)

    def totals(self):
        return info_fields(self.scheduler, self.engine)

    def log(self):
        return [int(slot) for slot in self("LRANGE", "log", 0, -1)]

    def journal(self):
        self.engine.journal.commit()
        reader = hiredis.Reader()
        reader.feed(bytes(self._journal))
        return list(iter(reader.gets, False))

    def restarted(self, after=0, shards=3, records=None):
        """A server that has replayed this one's journal, `after` ms later."""
        successor = ManualServer(self.clock.now_ms() + after, shards)
        replayer = successor.engine.clients.new()
        replayer.replaying = True
        for record in self.journal() if records is None else records:
            reply = encode_reply(successor.dispatcher.dispatch(replayer, record), 2)
            assert not reply.startswith(b"-") and b"\r\n-ERR" not in reply, (record, reply)
        return successor

    def jobs(self):
        """All the state of every job, by database and name."""
        return {
            (table.db, name): (serialize(job), table.deadline(name))
            for stripe in self.engine.keyspace.stripes
            for table in stripe.tables
            for name, job in table.jobs()
        }

    def queues(self):
        """How many jobs, waiting runs and running ones each has, by database and name."""
        summaries = self.scheduler.queues.summaries(range(16), 0, 1000)
        return {(q.db, q.name): (q.jobs, q.waiting, q.running) for q in summaries if q.jobs}

    def history(self, name, *fields):
        """Oldest first."""
        rows = reversed(self("JOB", "HISTORY", name))
        return [row[fields[0]] if len(fields) == 1 else itemgetter(*fields)(row) for row in rows]

    def _store(self, data):
        self._journal += data
        return True
