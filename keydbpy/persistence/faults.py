"""Stops writes and jobs while the disk fails."""

from keydbpy.engine import flags as flag
from keydbpy.engine.client import Client
from keydbpy.engine.command import BY_INDEX
from keydbpy.engine.engine import Engine
from keydbpy.engine.gates import Cause
from keydbpy.engine.status import Hold
from keydbpy.log import log
from keydbpy.protocol.replies import ErrorReply, Reply


class Fault:
    """One cause's gate. Its owner keeps `report` and `clear` from running at once."""

    def __init__(self, engine: Engine, name: str, activity: str) -> None:
        self.present = False
        self._engine = engine
        self._name = name
        self._activity = activity
        self._state = ("", False)

    def report(self, reason: str, hide_data: bool = False) -> None:
        """With `hide_data` reads are refused too, as they could reveal what is not stored."""
        if self.present and self._state == (reason, hide_data):
            return
        log.warning("Errors %s: %s. Writes and jobs are stopped", self._activity, reason)
        self.present = True
        self._state = (reason, hide_data)
        error = ErrorReply(f"MISCONF Errors {self._activity}: {reason}")

        def gate(client: Client, flags: int) -> Reply:
            if flags & flag.WRITE or (hide_data and not flags & flag.LOADING):
                return error
            # As in Redis, so that health checks and Sentinel notice.
            return error if BY_INDEX[client.last_command].name == "ping" else None

        self._engine.status.set(Hold.DISK, True, self._name)
        self._engine.gates.close(Cause.DISK, gate, self._name)

    def clear(self) -> None:
        if self.present:
            self.present = False
            self._engine.gates.open(Cause.DISK, self._name)
            self._engine.status.set(Hold.DISK, False, self._name)
            log.warning("No more errors %s: writes and jobs go on", self._activity)
