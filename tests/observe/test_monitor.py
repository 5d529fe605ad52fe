import re

import pytest

from keydbpy.observe.monitor import MAX_ARGUMENT


@pytest.fixture
def monitor(wire):
    monitor = wire()
    assert monitor("MONITOR") == "+OK"
    return monitor


def shown(monitor):
    """Each line without its time, and with `client` for an address."""
    lines = [re.fullmatch(r"\+\d{10}\.\d{6} (.*)", line)[1] for line in monitor.until()]
    return [re.sub(r"127\.0\.0\.1:\d+", "client", line) for line in lines]


def test_a_command_is_one_line_whatever_its_bytes(wire, monitor):
    wire()("SET", "k", b'a"\r\n+\xff')
    assert shown(monitor) == [r'[0 client] "SET" "k" "a\"\r\n+\xff"']


def test_a_script_is_shown_before_its_commands(wire, monitor):
    wire()("EVAL", "redis.call('get','k')", 0)
    assert shown(monitor) == [
        """[0 client] "EVAL" "redis.call('get','k')" "0\"""",
        '[0 lua] "get" "k"',
    ]


def test_a_jobs_commands_are_shown_under_its_name(wire, monitor):
    wire()("KEYDB.CRON", "my job]", "SINGLE", 1, "redis.call('incr','n')")
    lines = [monitor.read(), monitor.read()]
    assert any(line.endswith(r'[0 job:my\x20job\x5d] "incr" "n"') for line in lines)


def test_passwords_and_administration_are_not_shown(wire, monitor):
    client = wire()
    client("AUTH nobody hunter2")
    client("HELLO 2 AUTH nobody hunter2")
    client("CONFIG GET port")
    assert shown(monitor) == [
        '[0 client] "AUTH" "(redacted)" "(redacted)"',
        '[0 client] "HELLO" "2" "AUTH" "(redacted)" "(redacted)"',
    ]


def test_a_huge_argument_is_cut(wire, monitor):
    wire()("SET", "k", "x" * (MAX_ARGUMENT + 7))
    assert shown(monitor)[0].endswith('x... (7 more bytes)"')


def test_reset_ends_monitoring(wire, monitor):
    assert monitor("RESET") == "+RESET"
    wire()("PING")
    assert monitor.until() == []
