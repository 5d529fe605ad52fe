"""The bus's time: milliseconds that never step, of which 0 means never."""

from typing import Final

from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_NODE_TIMEOUT
from shards.clock import Clock

TICK_MS: Final = 100
# Puts "never" further back than any timeout reaches.
_START: Final = 2**70
_CLOCK_STEP_MS: Final = 50


class Timing:
    """Both numbers stand still from one `read` to the next."""

    def __init__(self, clock: Clock, config: Config) -> None:
        self._clock: Final = clock
        self._config: Final = config
        self.now = self.node_timeout = self._to_unix = 0
        self.read()

    def read(self) -> None:
        self.now = _START + round(self._clock.monotonic() * 1000)
        self.node_timeout = self._config[CLUSTER_NODE_TIMEOUT]
        to_unix = self._clock.now_ms() - self.now
        # The two clocks are not read at once, and a moment must not seem to move for that.
        if abs(to_unix - self._to_unix) > _CLOCK_STEP_MS:
            self._to_unix = to_unix

    def since(self, moment: int) -> int:
        return self.now - moment

    def unix(self, moment: int) -> int:
        return max(moment + self._to_unix, 0) if moment else 0

    def from_unix(self, unix_ms: int) -> int:
        return unix_ms - self._to_unix
