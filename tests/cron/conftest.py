import pytest

from tests.support.scheduling import ManualServer


@pytest.fixture
def s():
    """Whatever a test does to it, its journal must rebuild the same jobs."""
    server = ManualServer()
    yield server
    assert server.restarted().jobs() == server.jobs()
