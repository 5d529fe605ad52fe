"""The two ways in which an API call fails."""

import errno
import time
from typing import Final

from keydbpy.log import Throttle, log
from keydbpy.modules import turns

_lines: Final = Throttle(20, 60.0)


class RefusedError(Exception):
    """A failure that the API provides for: the module gets its error value, and `errno`."""

    def __init__(self, number: int = errno.EINVAL) -> None:
        self.number: Final = number


class FaultError(Exception):
    """A call that this server lacks, or that breaks the API's rules. Users must hear of it."""


def report(function: str, reason: str) -> None:
    """It is logged, and fails whatever the turn was for: a command, a load or the start."""
    fault = f"the module API's {function} {reason}"
    turn = turns.current()
    if turn is not None and turn.fault is None:
        turn.fault = fault
    if _lines.allows(time.monotonic()):
        log.warning("A module's call failed: %s", fault)
