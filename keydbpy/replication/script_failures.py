"""Scripts from a primary that ended in an error here."""

from keydbpy.log import Throttle, log, shown
from shards.clock import Clock


class ScriptFailures:
    """Before Redis 7 and in KeyDB, a script is sent as it was called, even if it failed there.

    So a failure here need not mean different data, and the link goes on. Only the link's thread
    adds to this. It outlasts a promotion, after which it tells whether to trust the data.
    """

    def __init__(self, clock: Clock) -> None:
        self.count = 0
        self.last_error = ""
        self._clock = clock
        self._lines = Throttle(10, 60.0)

    def add(self, error: bytes) -> None:
        self.last_error = shown(error)
        self.count += 1
        if self._lines.allows(self._clock.monotonic()):
            log.warning(
                "A script from the primary failed here, so the data may differ (%d so far): %s",
                self.count,
                self.last_error,
            )

    def reset(self) -> None:
        self.count = 0
        self.last_error = ""
