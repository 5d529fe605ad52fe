"""How the background work of one kind has fared, and when it may be tried again."""

import threading

from keydbpy.config.settings.persistence import STOP_WRITES_ON_BGSAVE_ERROR
from keydbpy.engine.engine import Engine
from keydbpy.log import log
from keydbpy.persistence.disk import reason
from keydbpy.persistence.faults import Fault

_FIRST_WAIT = 1.0
# The longest waits: while writes are stopped, and while they go on.
_URGENT_WAIT = 5.0
_LONGEST_WAIT = 600.0


class Attempts:
    """`_mutex` guards the outcome and the fault. Nothing but the gates is taken under it."""

    def __init__(self, engine: Engine, name: str, activity: str) -> None:
        self.count = 0
        self.failures_in_a_row = 0
        self.last_seconds = -1
        self._engine = engine
        self._activity = activity
        self._fault = Fault(engine, name, activity)
        self._mutex = threading.Lock()
        self._reason = ""
        self._started = 0.0
        self._ended = 0.0

    def start(self) -> None:
        self.count += 1
        self._started = self._engine.clock.monotonic()

    def seconds_so_far(self) -> int:
        return int(self._engine.clock.monotonic() - self._started)

    def end(self, error: OSError | None) -> None:
        with self._mutex:
            self.last_seconds = self.seconds_so_far()
            self._ended = self._engine.clock.monotonic()
            self.failures_in_a_row = 0 if error is None else self.failures_in_a_row + 1
            if error is not None:
                self._reason = reason(error)
                log.warning("Failed %s: %s", self._activity, self._reason)

    def may_start(self) -> bool:
        """On the server's own account. The wait doubles with each failure."""
        if not self.failures_in_a_row:
            return True
        longest = _URGENT_WAIT if self._fault.present else _LONGEST_WAIT
        wait = min(_FIRST_WAIT * (1 << min(self.failures_in_a_row - 1, 16)), longest)
        return self._engine.clock.monotonic() - self._ended >= wait

    def settle(self, relied_on: bool) -> None:
        """Stop writes if the last attempt failed and the data depends on this work."""
        with self._mutex:
            stops = relied_on and self._engine.config[STOP_WRITES_ON_BGSAVE_ERROR]
            if stops and self.failures_in_a_row:
                self._fault.report(f"{self._reason} (see stop-writes-on-bgsave-error)")
            else:
                self._fault.clear()
