import pytest

from tests.support.dashboards import Dashboard


@pytest.fixture(scope="session")
def shared_dashboard(shared_server):
    with Dashboard(shared_server) as dashboard:
        yield dashboard


@pytest.fixture
def dashboard(shared_dashboard, server):
    return shared_dashboard


@pytest.fixture
def visitor(dashboard):
    return dashboard.visitor()


@pytest.fixture
def send(server):
    """Sends `JOB` and the words. Maps come back as dicts, with text for keys."""
    client = server.client(protocol=3)

    def with_text_keys(reply):
        if isinstance(reply, dict):
            return {name.decode(): with_text_keys(value) for name, value in reply.items()}
        return list(map(with_text_keys, reply)) if isinstance(reply, list) else reply

    return lambda *words: with_text_keys(client.execute_command("JOB", *words))


@pytest.fixture
def user(r):
    """Makes the user `ann`, whose password is `secret`, with these rules."""
    yield lambda *rules: r.execute_command("ACL SETUSER", "ann", "reset", "on", ">secret", *rules)
    r.acl_deluser("ann")
