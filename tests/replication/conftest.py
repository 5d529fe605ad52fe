import pytest

from tests.simulation.scenario import no_logged_errors
from tests.simulation.world import World


@pytest.fixture
def world():
    with no_logged_errors(exceptions_only=True):
        yield World()


@pytest.fixture
def pair(world):
    """A primary and a replica that are in sync."""
    primary, replica = world.add(), world.add(server_threads=3)
    primary.ask("SET", "k", "first")
    replica.follow(primary)
    world.settle(primary, replica)
    world.run_for(200)
    return primary, replica
