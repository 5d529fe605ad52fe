"""Latency spikes by kind of event, and the listener that feeds them and the slow log."""

from collections import deque

from keydbpy.config.settings.observation import LATENCY_MONITOR_THRESHOLD, SLOWLOG_LOG_SLOWER_THAN
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.command import Command
from keydbpy.engine.engine import Engine
from keydbpy.observe.slowlog import SlowLog, job_behind
from shards.native import Lock

SAMPLES_KEPT = 160
_NEVER = 2**61

# Unix seconds, and the longest spike of that second in ms.
Sample = tuple[int, int]


class Spikes:
    """The server names the events. Nothing else is taken while `_mutex`, which guards all, is."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._mutex = Lock()
        self._samples: dict[bytes, deque[Sample]] = {}
        self._worst: dict[bytes, int] = {}

    def note(self, event: bytes, milliseconds: int) -> None:
        """From any thread. It counts if it reaches `latency-monitor-threshold`."""
        if not 0 < self._engine.config[LATENCY_MONITOR_THRESHOLD] <= milliseconds:
            return
        second = self._engine.clock.now_ms() // 1000
        with self._mutex:
            samples = self._samples.setdefault(event, deque(maxlen=SAMPLES_KEPT))
            if samples and samples[-1][0] == second:
                milliseconds = max(milliseconds, samples.pop()[1])
            samples.append((second, milliseconds))
            self._worst[event] = max(milliseconds, self._worst.get(event, 0))

    def events(self) -> dict[bytes, tuple[list[Sample], int]]:
        """Each event's samples, oldest first, and its longest spike ever."""
        with self._mutex:
            return {
                event: (list(samples), self._worst[event])
                for event, samples in self._samples.items()
            }

    def reset(self, events: list[bytes]) -> int:
        """No events means all. Returns how many had samples."""
        with self._mutex:
            known = self._samples.keys() & (events or self._samples)
            for event in known:
                del self._samples[event], self._worst[event]
            return len(known)


def watch_slow_commands(engine: Engine, slow_log: SlowLog, spikes: Spikes) -> None:
    config = engine.config

    def set_threshold() -> None:
        logged_from = config[SLOWLOG_LOG_SLOWER_THAN]
        engine.hooks.slow_microseconds = min(
            logged_from if logged_from >= 0 else _NEVER,
            config[LATENCY_MONITOR_THRESHOLD] * 1000 or _NEVER,
            _NEVER,
        )

    def on_slow(call: Call, command: Command, args: list[bytes], microseconds: int) -> None:
        if call.origin.replaying and call.origin.kind != "master":
            return
        if job_behind(call) is not None:
            event = b"job"
        else:
            event = b"fast-command" if command.flags & flag.FAST else b"command"
        spikes.note(event, microseconds // 1000)
        slow = 0 <= config[SLOWLOG_LOG_SLOWER_THAN] <= microseconds
        if slow and not command.flags & flag.SKIP_SLOWLOG:
            slow_log.add(call, command, args, microseconds)

    config.watch_together([SLOWLOG_LOG_SLOWER_THAN, LATENCY_MONITOR_THRESHOLD], set_threshold)
    engine.hooks.slow_command.listen(on_slow)
