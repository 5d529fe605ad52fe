import pytest

from keydbpy import commands
from keydbpy.config.config import Config
from keydbpy.engine.catalog import Catalog
from keydbpy.engine.engine import Engine
from keydbpy.observe.latency import SAMPLES_KEPT, Spikes
from keydbpy.observe.secrets import redacted
from shards.clock import ManualClock
from tests.support.servers import wait_for

SLOW_SCRIPT = """
local function now() local t = redis.call('time') return t[1] * 1e6 + t[2] end
local start = now() while now() - start < 3000 do end
"""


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


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("AUTH pw", "AUTH *"),
        ("hello 3 auth me pw setname n", "hello 3 auth * * setname n"),
        ("ACL SETUSER me on >pw", "ACL SETUSER * * *"),
        (
            "CONFIG SET port 1 RequirePass pw masterauth pw",
            "CONFIG SET port 1 RequirePass * masterauth *",
        ),
        ("CONFIG SET requirepas pw", "CONFIG SET requirepas *"),
        ("CONFIG SET port requirepass pw", "CONFIG SET port * *"),
        ("MIGRATE h 1 k 0 5 AUTH pw COPY", "MIGRATE h 1 k 0 5 AUTH * COPY"),
        ("MIGRATE h 1 auth 0 5 AUTH2 me pw", "MIGRATE h 1 auth 0 5 AUTH2 * *"),
        ("SET auth pw", "SET auth pw"),
    ],
)
def test_passwords_are_redacted(request_, expected):
    commands.declare_all()
    Config()
    args = request_.encode().split()
    shown = b" ".join(redacted(Catalog().find(args), args)).decode()
    assert shown.replace("(redacted)", "*") == expected


def test_the_slow_log_holds_no_password(logging_all, wire):
    client = wire()
    client("AUTH nobody hunter2")
    assert client("SLOWLOG GET 1")[0][3] == ["AUTH", "(redacted)", "(redacted)"]


def test_a_slow_command_is_a_latency_spike(configure, wire):
    configure("latency-monitor-threshold", 2)
    client = wire()
    client("EVAL", SLOW_SCRIPT, 0)
    (latest,) = [event for event in client("LATENCY LATEST") if event[0] == "command"]
    assert int(latest[3][1:]) >= 2
    assert client("LATENCY HISTORY command")[-1] == latest[1:3]
    assert client("LATENCY GRAPH command").startswith("command - high ")
    assert "command: " in client("LATENCY DOCTOR")
    assert client("LATENCY RESET command unknown") == ":1"


def test_spikes_keep_the_worst_of_each_second_for_a_bounded_time():
    config = Config()
    config.set(config.settings["latency-monitor-threshold"], 10)
    clock = ManualClock(1000)
    spikes = Spikes(Engine(config, clock))
    for milliseconds in (9, 500, 20):
        spikes.note(b"disk", milliseconds)
    assert spikes.events() == {b"disk": ([(1, 500)], 500)}
    for _ in range(SAMPLES_KEPT):
        clock.advance(1000)
        spikes.note(b"disk", 10)
    assert spikes.events() == {b"disk": ([(2 + n, 10) for n in range(SAMPLES_KEPT)], 500)}
