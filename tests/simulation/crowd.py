"""One server's real workers, connections and parking, under a crowd of clients.

Long scripts, kills, blocked clients, jobs and clients that hang up are mixed by a seed. All work
must end, all locks must come back, and the results must have a serial order.
"""

import socket
import threading
from collections import Counter
from functools import partial
from random import Random

import hiredis

from keydbpy.config.config import Config
from keydbpy.connections.connection import Connection
from keydbpy.connections.limits import Limits
from keydbpy.connections.transport import Transport
from keydbpy.server.assembly import assemble_core
from tests.simulation.baton import Baton, PreemptingClock
from tests.simulation.history import History

LISTS = ["a", "b", "c", "{a}2"]
QUEUES = ["q1", "q2", "q3"]
CLIENTS = 9
REQUESTS = 8
# Without a single reply, in simulated time.
STUCK_MICROSECONDS = 3_000_000

_WAIT = """
local function now() local t = redis.call('TIME') return t[1] * 1e6 + t[2] end
local stop = now() + ARGV[2]
while now() < stop do end"""
_PUSH = "redis.call('RPUSH', %s, ARGV[1])"
_READ = "redis.call('LLEN', %s)"
_JOB = "redis.call('RPUSH', KEYS[1], redis.job.due)"


def script(call, first, second):
    return f"local first = {call % first} {_WAIT} return {{first, {call % second}}}"


class Guest:
    """A client, which goes through a story: a generator that yields requests and gets replies."""

    def __init__(self, crowd, story):
        worker = crowd.chance.choice(crowd.node.workers)
        ours, self.socket = socket.socketpair()
        self.socket.setblocking(False)
        client = crowd.new_client()
        client.address = "127.0.0.1:0"
        worker.post(Connection(worker, Transport(ours), client, crowd.limits).open)
        self._reader = hiredis.Reader()
        self._story = story
        self._replies, self._awaited = None, 0

    def advance(self):
        """Returns whether it got anywhere."""
        try:
            self._reader.feed(self.socket.recv(65536))
        except BlockingIOError:
            pass
        while self._awaited and (reply := self._reader.gets()) is not False:
            self._replies.append(reply)
            self._awaited -= 1
        if self._awaited:
            return False
        requests = next(self._story, None) if self._replies is None else self._resume()
        if requests is None:
            self.socket.close()
        else:
            self.socket.sendall(b"".join(map(hiredis.pack_command, requests)))
            self._replies, self._awaited = [], len(requests)
        return True

    def _resume(self):
        try:
            return self._story.send(self._replies)
        except StopIteration:
            return None


class Crowd:
    def __init__(self, seed):
        self.chance = Random(seed)
        self.seen = Counter()
        self._baton = Baton(seed)
        self._clock = PreemptingClock(self._baton, seed)
        config = Config()
        for name, value in (
            ("server-threads", self.chance.choice([1, 2, 2, 3])),
            ("busy-reply-threshold", self.chance.choice([20, 20, 100])),
            ("databases", 1),
        ):
            config.set(config.settings[name], value)
        self.assemble(config, self._clock)
        self.limits = Limits(config)
        self._history = History()
        self._tokens = Counter()
        self._moment = 0
        self._local = threading.local()
        self._guests = []

    def assemble(self, config, clock):
        """The cron thread is not started: the workers turn the wheel when it is overdue."""
        self.node = assemble_core(config, clock).node
        self.new_client = self.node.engine.clients.new

    def run(self):
        self._clock.may_preempt = self._may_preempt
        for worker in self.node.workers:
            self._baton.start(partial(self._turn, worker))
        try:
            self._play([self._set_jobs()])
            self._play([self._story(number) for number in range(CLIENTS)], killing=True)
            self._play([self._audit()], killing=True)
        finally:
            self._baton.stop()
            for guest in self._guests:
                guest.socket.close()
            for worker in self.node.workers:
                worker.turn(0.0)
                worker.close()
        return self

    def _turn(self, worker):
        self._local.worker = worker
        worker.turn(0.0)

    def _may_preempt(self):
        """Not while a blocked client is served: that holds a mutex, which would really block."""
        worker = getattr(self._local, "worker", None)
        return worker is not None and not worker.dispatcher.call.retrying

    def _play(self, stories, killing=False):
        guests = [self._guest(story) for story in stories]
        killer = self._guest(self._kills()) if killing else None
        progress = next_kill = self._clock.microseconds
        while guests := [guest for guest in guests if guest.socket.fileno() >= 0]:
            self._baton.pass_on()
            now = self._clock.microseconds = self._clock.microseconds + self.chance.randrange(1500)
            if self.chance.choice(guests).advance():
                progress = now
            if killer is not None and now > next_kill and killer.advance():
                next_kill = now + self.chance.randrange(150_000)
            assert now - progress < STUCK_MICROSECONDS, "some work never ends"

    def _guest(self, story):
        self._guests.append(Guest(self, story))
        return self._guests[-1]

    def _kills(self):
        while True:
            (reply,) = yield [("SCRIPT", "KILL")]
            self.seen["kills"] += reply == b"OK"

    def _set_jobs(self):
        yield [
            ("KEYDB.CRON", "confined", "REPEAT", 20, _JOB, 1, "{a}runs"),
            ("KEYDB.CRON", "free", "REPEAT", 30, _JOB.replace("KEYS", "ARGV"), 0, "{b}runs"),
        ]

    def _story(self, number):
        acts = [self._push, self._transact, self._block, self._feed, self._hang_up, self._spin]
        acts += [self._script] * 4
        for step in range(REQUESTS):
            yield from self.chance.choice(acts)(f"{number}.{step}")

    def _ask(self, *requests):
        """The last reply, or None for an error that says that nothing was done."""
        self._moment += 1
        sent = self._moment
        replies = yield requests
        self._moment += 1
        if isinstance(replies[-1], Exception):
            assert str(replies[-1]).startswith(("BUSY", "EXECABORT", "ERR Script killed")), replies
            self.seen["refused"] += 1
            return None, sent
        return replies[-1], sent

    def _note(self, name, sent, **seen):
        self._history.note(name.encode(), sent, self._moment, **seen)

    def _push(self, name):
        key = self.chance.choice(LISTS)
        length, sent = yield from self._ask(("DBSIZE",), ("RPUSH", key, name))
        if length:
            self._note(name, sent, pushes=[(key, length)])

    def _transact(self, name):
        keys = self.chance.sample(LISTS, 2)
        pushes = [("RPUSH", key, name) for key in keys]
        lengths, sent = yield from self._ask(("MULTI",), *pushes, ("EXEC",))
        if lengths:
            self._note(name, sent, pushes=zip(keys, lengths, strict=True))

    def _script(self, name):
        keys, call = self.chance.sample(LISTS, 2), self.chance.choice([_PUSH, _READ])
        microseconds = self.chance.choice([0, 1000, 15_000, 60_000])
        if self.chance.random() < 0.5:
            request = (script(call, "KEYS[1]", "KEYS[2]"), 2, *keys, name, microseconds)
        else:
            request = (script(call, "ARGV[3]", "ARGV[4]"), 1, "own", name, microseconds, *keys)
        lengths, sent = yield from self._ask(("EVAL", *request))
        if lengths:
            seen = zip(keys, lengths, strict=True)
            self._note(name, sent, **{"pushes" if call == _PUSH else "reads": seen})

    def _spin(self, name):
        keys = self.chance.sample(LISTS, self.chance.randrange(2))
        reply, _ = yield from self._ask(("EVAL", "while true do end", len(keys), *keys))
        assert reply is None

    def _feed(self, name):
        push = ("RPUSH", self.chance.choice(QUEUES), name)
        if self.chance.random() < 0.5:
            push = ("EVAL", "return redis.call(unpack(ARGV))", 0, *push)
        length, _ = yield from self._ask(push)
        self._tokens[name.encode()] += length is not None

    def _block(self, name):
        queues = self.chance.sample(QUEUES, 2)
        if self.chance.random() < 0.3:
            yield from self._ask(("BRPOPLPUSH", *queues, 0.2))
            return
        popped, _ = yield from self._ask(("BLPOP", *queues, 0.2))
        if popped:
            self.seen["popped"] += 1
            self._tokens[popped[1]] -= 1

    def _hang_up(self, name):
        """A request that may be parked, and may hold a claim, when its client goes."""
        guest = self._guest(iter([[("MGET", *LISTS)]]))
        guest.advance()
        yield from self._ask(("ECHO", name))
        guest.socket.close()

    def _audit(self):
        """It needs every lock, so it ends only if all have come back."""
        keys = [*LISTS, *QUEUES, "{a}runs", "{b}runs"]
        requests = [("DBSIZE",), *[("LRANGE", key, 0, -1) for key in keys]]
        requests += [("JOB", "INFO", "confined"), ("JOB", "INFO", "free")]
        replies = None
        while replies is None:
            replies, _ = yield from self._ask(("MULTI",), *requests, ("EXEC",))
        lists = dict(zip(keys, replies[1:], strict=False))
        self._history.check({key: lists[key] for key in LISTS})
        left = Counter(token for queue in QUEUES for token in lists[queue])
        assert left == self._tokens, "an element was lost or doubled"
        for runs, fields in zip((lists["{a}runs"], lists["{b}runs"]), replies[-2:], strict=True):
            info = dict(zip(fields[::2], fields[1::2], strict=True))
            assert runs == sorted(set(runs)), "a slot ran twice"
            assert len(runs) == info[b"runs"] - info[b"failures"], "a run was lost"
            self.seen["runs"] += len(runs)
            # The jobs have not stopped: each runs once more.
            name = info[b"name"]
            while True:
                later, _ = yield from self._ask(("JOB", "INFO", name))
                if later and later[later.index(b"runs") + 1] > info[b"runs"]:
                    break
                assert self._clock.now_ms() < info[b"next-run"] + 60_000, "the jobs have stopped"
