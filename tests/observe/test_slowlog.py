import pytest

from tests.support.servers import wait_for


@pytest.fixture
def logging_all(configure, r):
    configure("slowlog-log-slower-than", 0)
    r.slowlog_reset()


def test_an_entry_names_its_command_and_client(logging_all, wire):
    client = wire()
    client("CLIENT SETNAME worker")
    client("SET k v")
    ((_, _, _, args, address, name),) = client("SLOWLOG GET 1")
    assert (args, name) == (["SET", "k", "v"], "worker")
    assert f" addr={address} " in client("CLIENT INFO")


def test_long_commands_are_abridged_and_old_entries_dropped(logging_all, configure, wire):
    configure("slowlog-max-len", 2)
    client = wire()
    client("PING")
    client("RPUSH", "x" * 130, *range(40))
    newest, _ = client("SLOWLOG GET -1")
    assert newest[3][1] == "x" * 128 + "... (2 more bytes)"
    assert newest[3][30:] == ["28", "... (11 more arguments)"]


def test_a_slow_job_is_logged_under_its_name(logging_all, wire):
    client = wire()
    client("KEYDB.CRON", "nightly", "SINGLE", 1, "return 1")
    wait_for(lambda: ["job", "nightly"] in [entry[4:] for entry in client("SLOWLOG GET -1")])


def test_the_slow_log_holds_no_password(logging_all, wire):
    client = wire()
    client("AUTH nobody hunter2")
    assert client("SLOWLOG GET 1")[0][3] == ["AUTH", "(redacted)", "(redacted)"]
