"""Stops writes and jobs while the disk fails."""

from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.engine import Engine
from keydbpy.log import log
from keydbpy.protocol.replies import ErrorReply, Reply


class Fault:
    """One cause's gate. Its owner keeps `report` and `clear` from running at once."""

    def __init__(self, engine: Engine, name: str, activity: str) -> None:
        self.present = False
        self._engine = engine
        self._gate = f"disk:{name}"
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

        def gate(call: Call, client: Client, flags: int) -> Reply:
            if flags & flag.WRITE or (hide_data and not flags & flag.LOADING):
                return error
            # As in Redis, so that health checks and Sentinel notice.
            commands = call.dispatcher.commands
            return error if commands[client.last_command].name == "ping" else None

        self._engine.expiry_holds.add(self._gate)
        self._engine.gates.close(self._gate, gate)

    def clear(self) -> None:
        if self.present:
            self.present = False
            self._engine.gates.open(self._gate)
            self._engine.expiry_holds.discard(self._gate)
            log.warning("No more errors %s: writes and jobs go on", self._activity)
