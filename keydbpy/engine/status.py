"""What state the server is in, as far as the engine and its features need to know."""

from enum import Enum
from typing import Final

from keydbpy.protocol.replies import ErrorReply
from shards.native import Lock


class Hold(Enum):
    """A reason for the server to write nothing on its own account. The first is the one shown."""

    REPLICA = 0
    LOADING = 1
    PAUSE = 2
    DISK = 3


class ServerStatus:
    """Read from any thread. `_mutex` guards the holds, and nothing is taken under it."""

    def __init__(self, started: float) -> None:
        # By the monotonic clock.
        self.started: Final = started
        # While there is a hold no job runs, and keys are not evicted, nor deleted on expiry.
        self.is_held = False
        self.is_replica = False
        # The time of the unit that has the script lock, or 0. It may yet touch any key, so none
        # that was alive then may expire.
        self.script_time = 0
        # For those who need what an overdue script holds.
        self.busy_error = ErrorReply("BUSY")
        self._mutex: Final = Lock()
        self._holds: Final[set[tuple[Hold, str]]] = set()

    def set(self, hold: Hold, present: bool, owner: str = "") -> None:
        """Each owner sets and clears a hold of its own."""
        with self._mutex:
            if present:
                self._holds.add((hold, owner))
            else:
                self._holds.discard((hold, owner))
            self.is_held = len(self._holds) > 0
            self.is_replica = (Hold.REPLICA, "") in self._holds

    def holds(self) -> list[Hold]:
        with self._mutex:
            present = {hold for hold, _ in self._holds}
        return [hold for hold in Hold if hold in present]
