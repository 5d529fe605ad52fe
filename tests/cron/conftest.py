import pytest

from tests.support.scheduling import ManualServer


@pytest.fixture
def s():
    """Whatever a test does to it, its journal must rebuild the same jobs and queues."""
    server = ManualServer()
    yield server
    successor = server.restarted()
    assert successor.jobs() == server.jobs()
    assert successor.engine.dead_letters.all() == server.engine.dead_letters.all()
    assert successor.queues() == server.queues()
