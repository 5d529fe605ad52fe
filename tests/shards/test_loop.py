import socket
import threading

import pytest
import trio

from shards.clock import Clock
from shards.loop import Endpoint, Loop
from shards.poller import READABLE, WRITABLE, Poller, best_poller
from shards.threads import drive
from shards.timers import Timers


class TrioClock(Clock):
    monotonic = staticmethod(trio.current_time)


class Echo(Endpoint):
    def __init__(self, loop, sock):
        super().__init__(sock.fileno())
        self.loop, self.sock, self.heard = loop, sock, b""

    def on_ready(self, events):
        self.heard = self.sock.recv(100)
        if self.heard == b"fault":
            raise ValueError("planted")
        self.loop.visit_at_turn_end(self)

    def on_turn_end(self):
        self.sock.send(self.heard)

    def on_fault(self):
        self.loop.watch(self, 0)
        self.sock.close()


@pytest.fixture
async def loop(nursery):
    running = Loop(Clock())
    nursery.start_soon(drive, running)
    return running


def connect(loop):
    ours, theirs = socket.socketpair()
    loop.post(lambda: loop.watch(Echo(loop, ours), READABLE))
    return trio.socket.from_stdlib_socket(theirs)


async def test_an_endpoint_that_fails_costs_only_itself(loop):
    with connect(loop) as faulty, connect(loop) as healthy:
        await faulty.send(b"fault")
        assert await faulty.recv(100) == b""
        await healthy.send(b"hello")
        assert await healthy.recv(100) == b"hello"


async def test_tasks_from_another_thread_run_in_order(loop):
    ran, done = [], trio.Event()

    def post_all():
        for number in range(1000):
            loop.post(lambda number=number: ran.append(number))
        loop.post(done.set)

    threading.Thread(target=post_all).start()
    await done.wait()
    assert ran == list(range(1000))


def test_a_task_wakes_a_loop_that_may_sleep_and_keeps_another_from_sleeping():
    loop, ran = Loop(Clock()), []
    loop.post(lambda: ran.append("awake"))
    assert loop.poller.poll(0.0) == [] and not loop.may_sleep()
    assert loop.turn(3600) and loop.may_sleep()
    for _ in range(2):
        loop.post(lambda: ran.append("asleep"))
    assert len(loop.poller.poll(0.0)) == 1
    assert loop.turn(3600) and ran == ["awake", "asleep", "asleep"]
    assert loop.poller.poll(0.0) == []
    loop.close()


async def test_timers_fire_at_their_time_unless_cancelled(autojump_clock):
    loop = Loop(TrioClock())
    fired = []
    for seconds in (3600, 5, 60):
        timer = loop.call_later(seconds, lambda: fired.append(trio.current_time()))
    loop.timers.cancel(timer)
    loop.call_later(7200, loop.stop)
    await drive(loop)
    assert fired == [5, 3600]


def test_cancelling_many_timers_keeps_the_live_one():
    timers = Timers()
    timers.add(2.0, print)
    for _ in range(1000):
        timers.cancel(timers.add(1.0, repr))
    assert timers.take_due(1.5) is None
    assert timers.take_due(2.0) is print


@pytest.mark.parametrize("make", [Poller, best_poller])
def test_a_poller_reports_what_it_was_asked_to_watch(make):
    poller = make()
    ours, theirs = socket.socketpair()
    with ours, theirs:
        fd = ours.fileno()
        poller.change(fd, 0, READABLE)
        assert poller.poll(0.0) == []
        theirs.send(b"x")
        poller.change(fd, READABLE, READABLE | WRITABLE)
        assert poller.poll(0.0) == [(fd, READABLE | WRITABLE)]
        poller.change(fd, READABLE | WRITABLE, 0)
        assert poller.poll(0.0) == []
    poller.close()
