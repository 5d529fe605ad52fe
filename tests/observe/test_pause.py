import pytest

from keydbpy.engine.gates import POSTPONED
from keydbpy.observe.pause import Pauses
from tests.support.manual_engine import ManualEngine
from tests.support.servers import wait_for


class Paused(ManualEngine):
    def __init__(self):
        super().__init__()
        self.pauses = Pauses(self.engine)
        self.engine.wiring.supply(self.pauses)

    def send(self, request, kind="normal"):
        return self.dispatcher.dispatch(self.engine.clients.new(kind), request.encode().split())

    def holds(self, request, kind="normal"):
        return self.send(request, kind) is POSTPONED

    def wait(self, ms):
        self.engine.clock.advance(ms)
        self.pauses.end_those_due()


@pytest.fixture
def paused():
    return Paused()


def test_a_write_pause_holds_what_could_reach_a_replica(paused):
    paused.send("CLIENT PAUSE 100 WRITE")
    assert paused.holds("SET k v")
    assert paused.holds("PUBLISH c m")
    assert not paused.holds("GET k")


def test_a_full_pause_holds_all_but_replicas(paused):
    paused.send("CLIENT PAUSE 100")
    assert paused.holds("PING")
    assert not paused.holds("PING", "replica")


def test_a_second_pause_does_not_shorten_the_first(paused):
    paused.send("CLIENT PAUSE 100 WRITE")
    paused.send("CLIENT PAUSE 10 WRITE")
    paused.wait(99)
    assert paused.holds("SET k v")
    paused.wait(2)
    assert not paused.holds("SET k v")


def test_unpause_does_not_end_a_pause_with_another_purpose(paused):
    paused.dispatcher.exclusively(lambda call: paused.pauses.begin("failover"))
    paused.send("CLIENT UNPAUSE")
    assert paused.holds("SET k v")
    paused.pauses.end("failover")
    assert not paused.holds("SET k v")


def test_an_expired_key_is_hidden_but_kept_during_a_pause(paused):
    paused.send("SET k v PX 5")
    paused.send("CLIENT PAUSE 100 WRITE")
    paused.wait(50)
    assert (paused.send("GET k"), paused.send("DBSIZE")) == (None, 1)
    paused.wait(51)
    assert (paused.send("GET k"), paused.send("DBSIZE")) == (None, 0)


def test_a_held_write_counts_as_blocked_and_runs_when_the_pause_ends(wire, r):
    writer = wire()
    r.client_pause(600_000, all=False)
    try:
        writer.send("SET k v")
        wait_for(lambda: r.info("clients")["blocked_clients"] == 1)
        assert r.get("k") is None
    finally:
        r.client_unpause()
    assert writer.read() == "+OK"


def test_a_pause_ends_by_itself(r):
    r.client_pause(20)
    assert r.ping()
