import pytest

from shards.routing import key_slot
from tests.simulation.nodes import Nodes
from tests.simulation.scenario import no_logged_errors

M, OTHER, FAR = (key_slot(tag) for tag in (b"m", b"other", b"far"))
COUNT = "return redis.call('INCR', KEYS[1])"


class Trio:
    """`source` has the slots of `{m}` and `{other}`, `target` that of `{far}`."""

    def __init__(self, replicas):
        self.world = Nodes()
        self.source, self.target, self.third, *self.replicas = self.world.form(
            [M, OTHER], [FAR], [1], replicas=replicas
        )

    def open(self):
        assert self.target("CLUSTER", "SETSLOT", M, "IMPORTING", self.source.id) == "OK"
        assert self.source("CLUSTER", "SETSLOT", M, "MIGRATING", self.target.id) == "OK"

    def migrate(self, *keys):
        return self.source("MIGRATE", "127.0.0.1", self.target.port, "", 0, 1000, "KEYS", *keys)

    def close(self):
        for node in (self.target, self.source):
            assert node("CLUSTER", "SETSLOT", M, "NODE", self.target.id) == "OK"

    def add_job(self, name="{m}job"):
        assert self.source("JOB", "SET", name, "EVERY", 400, "EVAL", COUNT, 1, "{m}n") == "OK"


@pytest.fixture
def trio():
    with no_logged_errors():
        yield Trio(replicas=0)


@pytest.fixture
def replicated():
    """The source and the target have a replica each."""
    with no_logged_errors():
        yield Trio(replicas=2)
