import itertools
import os

import pytest

from shards import heap
from tests.support.servers import Server, lasting_server, peer_program
from tests.support.wire import Wire


@pytest.fixture
def start_server(tmp_path):
    """Starts a server of the test's own, with four workers unless the flags say otherwise."""
    servers = []
    numbers = itertools.count()

    def start(*flags, directory=None, wait=True, **options):
        if "program" not in options:
            flags = ("--server-threads", 4, *flags)
        servers.append(Server(directory or tmp_path / f"server{next(numbers)}", *flags, **options))
        return servers[-1].start(wait=wait)

    yield start
    for server in servers:
        server.close_clients()
        server.kill()
    for server in servers:
        assert "Traceback" not in server.log(), server.log()


@pytest.fixture(scope="session")
def peer():
    """Finds a peer's program by name. Without it the test is skipped, or fails in CI."""

    def find(name):
        try:
            return peer_program(name)
        except FileNotFoundError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))

    return find


@pytest.fixture
def start_peer(start_server, peer):
    """Starts a real `redis` (7.2), `redis8` or `valkey` of the test's own."""

    def start(family, *flags, **options):
        return start_server("--save", "", *flags, program=[peer(f"{family}-server")], **options)

    return start


@pytest.fixture
def start_redis(start_peer):
    """Starts a real Redis 7.2 of the test's own."""
    return lambda *flags: start_peer("redis", *flags)


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with lasting_server(tmp_path_factory.mktemp("shared"), "--server-threads", 4) as server:
        yield server


@pytest.fixture
def server(shared_server):
    """An empty server that other tests use too: change its settings through `configure`."""
    logged = len(shared_server.log())
    shared_server.client().flushall()
    yield shared_server
    shared_server.close_clients()
    assert "Traceback" not in shared_server.log()[logged:], shared_server.log()[logged:]


@pytest.fixture
def r(server):
    """A redis-py client of the shared server."""
    return server.client()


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


def pytest_collection_modifyitems(config, items):
    """CI runs the tests of C-level code on its compiled build, and leaves them out of the other."""
    if not heap.__file__.endswith(".py"):
        return
    absent = [item for item in items if item.get_closest_marker("compiled")]
    if os.environ.get("KEYDBPY_EXPECT", "").endswith("uncompiled"):
        config.hook.pytest_deselected(items=absent)
        items[:] = [item for item in items if item not in absent]
    for item in absent:
        item.add_marker(pytest.mark.skip("this build is not compiled"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr}"
    return report
