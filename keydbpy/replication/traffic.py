"""The bytes that replication has moved, for `INFO`."""

from collections import deque

from shards.clock import Clock

_RATE_SAMPLES = 16


class Traffic:
    """The link's thread alone adds to `received`. The feed's mutex guards `sent`."""

    def __init__(self, clock: Clock) -> None:
        self.received = self.sent = 0
        self._clock = clock
        self._samples: deque[tuple[float, int, int]] = deque(maxlen=_RATE_SAMPLES)
        self._at_reset = (0, 0)
        self.sample()

    def sample(self) -> None:
        """At each tick."""
        self._samples.append((self._clock.monotonic(), self.received, self.sent))

    def reset(self) -> None:
        self._at_reset = (self.received, self.sent)

    def fields(self) -> dict[str, object]:
        old, new = self._samples[0], self._samples[-1]
        seconds = new[0] - old[0] or 1
        return {
            "total_net_repl_input_bytes": self.received - self._at_reset[0],
            "total_net_repl_output_bytes": self.sent - self._at_reset[1],
            "instantaneous_input_repl_kbps": (new[1] - old[1]) / seconds / 1024,
            "instantaneous_output_repl_kbps": (new[2] - old[2]) / seconds / 1024,
        }
