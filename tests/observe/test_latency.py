from keydbpy.config.config import Config
from keydbpy.engine.engine import Engine
from keydbpy.observe.latency import SAMPLES_KEPT, Spikes
from shards.clock import ManualClock

SLOW_SCRIPT = """
local function now() local t = redis.call('time') return t[1] * 1e6 + t[2] end
local start = now() while now() - start < 3000 do end
"""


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
