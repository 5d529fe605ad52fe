"""A server without threads or sockets, on real files whose operations can be made to fail."""

import errno
import os
import shlex
from pathlib import Path

from keydbpy import commands
from keydbpy.config.config import Config
from keydbpy.cron.scheduler import Scheduler
from keydbpy.datatypes.roster import Roster
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.memory.governor import Governor
from keydbpy.persistence.disk import SystemDisk
from keydbpy.persistence.persistence import Persistence
from keydbpy.persistence.rdb.payload import dump_value
from keydbpy.protocol.replies import ErrorReply
from keydbpy.scripting.service import Scripting
from shards.clock import ManualClock

NOW = 1_800_000_000_000


class FaultyDisk:
    """`before` is called with each change's name, and may raise."""

    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.failing = set()
        self.before = lambda operation: None
        self.syncs = 0
        self.files = []

    def change(self, operation):
        self.before(operation)
        if operation in self.failing:
            raise OSError(errno.EIO, f"{operation} failed")

    def open(self, path, writable=False):
        return FaultyFile(self, SystemDisk().open(self.root / path, writable))

    def create(self, path):
        self.change("create")
        return FaultyFile(self, SystemDisk().create(self.root / path))

    def exists(self, path):
        return (self.root / path).exists()

    def names(self, directory):
        return os.listdir(self.root / directory)

    def rename(self, old, new):
        self.change("rename")
        os.replace(self.root / old, self.root / new)

    def remove(self, path):
        self.change("remove")
        os.remove(self.root / path)

    def make_directory(self, path):
        (self.root / path).mkdir(exist_ok=True)

    def sync_directory(self, path):
        self.change("sync_directory")


class FaultyFile:
    """A failed write leaves half of its bytes, and a failed sync loses all the unsynced ones."""

    def __init__(self, disk, file):
        self._disk = disk
        self._file = file
        self._synced = file.size()
        self.size, self.read, self.close = file.size, file.read, file.close
        disk.files.append(file)

    def write(self, offset, data):
        self._file.write(offset, data[: len(data) // 2])
        self._disk.change("write")
        self._file.write(offset, data)

    def reserve(self, offset, count):
        self._disk.change("reserve")

    def truncate(self, size):
        self._disk.change("truncate")
        self._file.truncate(size)
        self._synced = min(self._synced, size)

    def sync(self):
        try:
            self._disk.change("sync")
        except OSError:
            self._file.write(self._synced, bytes(self.size() - self._synced))
            raise
        self._disk.syncs += 1
        self._synced = self.size()


class Machine:
    def __init__(self, directory, **settings):
        commands.declare_all()
        self.config = Config()
        self.configure(**{"server_threads": 2, "databases": 3, "save": "", **settings})
        self.clock = ManualClock(NOW)
        self.engine = Engine(self.config, self.clock)
        scripting = Scripting(self.engine)
        self.scheduler = Scheduler(self.engine, scripting)
        self.engine.wiring.supply(Governor(self.engine, lambda: None, lambda: None).frequencies)
        self.disk = FaultyDisk(directory)
        self.persistence = Persistence(self.engine, self.disk, scripting.libraries)
        self.engine.wiring.supply(self.persistence)
        self.dispatcher = Dispatcher(self.engine)
        self.client = self.engine.clients.new()

    def configure(self, **settings):
        for name, value in settings.items():
            setting = self.config.settings[name.replace("_", "-")]
            self.config.set(setting, setting.parse(str(value)))

    def send(self, line):
        """The reply, and whether the AOF has taken all that it could reveal."""
        words = [word.encode() for word in shlex.split(line)] if isinstance(line, str) else line
        return self.dispatcher.dispatch(self.client, words), self.engine.journal.commit()

    def run(self, *lines):
        for line in lines:
            reply, stored = self.send(line)
            assert stored and not isinstance(reply, ErrorReply), (line, reply.text)
        return reply

    def error(self, line):
        reply, _ = self.send(line)
        return reply.text.decode() if isinstance(reply, ErrorReply) else None

    def work(self, seconds=0):
        """Let time pass, and do what the background threads would."""
        self.clock.advance(seconds * 1000)
        self.persistence.flush_step()
        while self.persistence.step():
            pass

    def snapshot(self):
        return self.dispatcher.exclusively(lambda call: self.persistence.dataset.snapshot({}))

    def rdb(self):
        snapshot = self.snapshot()
        return b"".join(iter(lambda: snapshot.read(self.dispatcher), b""))

    def data(self):
        """By (database, key): the value and the deadline."""
        return {
            (table.db, key): (_comparable(table.stored(key)), table.deadline(key))
            for stripe in self.engine.keyspace.stripes
            for table in stripe.tables
            for key in table.keys_in()
        }

    def increment(self):
        return max(self.disk.root.glob("appendonlydir/*.incr.aof"), key=os.path.getmtime)

    def die(self):
        for file in self.disk.files:
            file.close()


def _comparable(value):
    """Independent of the order in which the members of a set, hash or sorted set are stored."""
    if isinstance(value, Roster):
        deadlines = {} if value.deadlines is None else dict(value.deadlines.walk())
        return value.type_name(), dict(value.walk()), deadlines
    return dump_value(value)
