"""Fixtures for tests of connections and settings, which a folder's conftest imports."""

import pytest

from tests.support.wire import Wire


@pytest.fixture
def wire(server):
    """Opens a `Wire` to the shared server."""
    opened = []

    def connect(protocol=2):
        opened.append(Wire(server, protocol))
        return opened[-1]

    yield connect
    for connection in opened:
        connection.close()


@pytest.fixture
def configure(r):
    """Changes settings of the shared server until the test ends."""
    originals = {}

    def change(name, value):
        originals.setdefault(name, r.config_get(name)[name])
        r.config_set(name, value)

    yield change
    for name, value in originals.items():
        r.config_set(name, value)
