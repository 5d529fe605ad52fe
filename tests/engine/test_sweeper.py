from itertools import count

import pytest

from keydbpy import commands
from keydbpy.config.config import Config
from keydbpy.config.settings.general import SERVER_THREADS
from keydbpy.engine import expiry
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.engine.expiry import Sweeper, has_work
from keydbpy.engine.status import Hold
from keydbpy.protocol.encoder import encode_command
from shards.clock import ManualClock
from shards.routing import stripe_of


class OneStripe:
    def __init__(self):
        commands.declare_all()
        config = Config()
        config.set(SERVER_THREADS, 1)
        self.clock = ManualClock(1_000_000)
        self.engine = Engine(config, self.clock)
        self.dispatcher = Dispatcher(self.engine)
        self.client = self.engine.clients.new()
        self.stripe = self.engine.keyspace.stripes[stripe_of(b"{a}")]
        self.table = self.stripe.tables[0]
        self.sweeper = Sweeper(self.stripe)

    def run(self, name, key, *rest):
        words = [name, f"{{a}}{key}", *rest]
        return self.dispatcher.dispatch(self.client, [str(word).encode() for word in words])

    def slice(self):
        return self.dispatcher.exclusively(self.sweeper.sweep)

    def sweep(self):
        while self.slice() or has_work(self.stripe, self.clock.now_ms()):
            pass


@pytest.fixture
def node():
    return OneStripe()


def test_expired_keys_go_unasked_and_each_is_journaled_as_a_deletion(node):
    for number in range(2000):
        node.run("SET", number, "value", "PX", 100 if number % 2 else 200)
    stored = []
    node.engine.journal.set_store(lambda data: stored.append(data) or True)
    node.clock.advance(100)
    node.sweep()
    assert node.table.size == 2000
    node.clock.advance(1)
    node.sweep()
    node.engine.journal.commit()
    assert node.table.size == 1000
    assert b"".join(stored).count(b"DEL") == 1000
    assert encode_command([b"DEL", b"{a}1999"]) in b"".join(stored)


def test_while_expiry_is_held_a_key_is_hidden_but_kept(node):
    node.run("SET", "key", "value", "PX", 1)
    node.engine.status.set(Hold.REPLICA, True)
    node.clock.advance(10)
    node.slice()
    assert node.run("GET", "key") is None
    assert node.table.size == 1


def test_a_sweep_that_stops_midway_hides_no_earlier_deadline(node, monkeypatch):
    *later, earliest = range(400)
    start = node.clock.now_ms()
    for key in later:
        node.run("SET", key, "value", "PX", 1500)
    node.run("SET", earliest, "value", "PX", 500)
    node.clock.advance(2000)
    monkeypatch.setattr(expiry, "perf_counter", count().__next__)
    assert node.slice()
    assert 0 < node.table.size < len(later)
    node.clock.step(-1000)
    assert node.clock.now_ms() == start + 1000
    assert node.run("GET", earliest) is None


def test_keys_past_their_deadline_are_found_among_many_that_are_not(node):
    for number in range(5000):
        node.run("SET", number, "value", "PX", 1 + number if number % 2 else 10**7)
    for left in (4500, 4000, 3500):
        node.clock.advance(1000 if left < 4500 else 1001)
        node.sweep()
        assert node.table.size == left
