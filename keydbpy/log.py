"""The server's log."""

import logging
import sys
from contextlib import suppress
from logging.handlers import WatchedFileHandler

from keydbpy.protocol.words import quote

log = logging.getLogger("keydbpy")

LEVELS = {
    "debug": logging.DEBUG,
    "verbose": logging.DEBUG + 5,
    "notice": logging.INFO,
    "warning": logging.WARNING,
    "nothing": logging.CRITICAL + 1,
}
_MAX_SHOWN = 200


class _LogFile(WatchedFileHandler):
    """Opens its path again once the file has been rotated away."""

    def emit(self, record: logging.LogRecord) -> None:
        # A file that cannot be opened again must cost the line, and not fail whoever logs it.
        with suppress(OSError):
            super().emit(record)


def open_log(path: str) -> None:
    handler = _LogFile(path) if path else logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("%(process)d %(asctime)s %(levelname)s %(message)s"))
    logging.getLogger().addHandler(handler)


def set_log_level(name: str) -> None:
    logging.getLogger().setLevel(LEVELS[name])


def shown(data: bytes) -> str:
    """A client's bytes, quoted and cut short, so that they cannot forge or flood a log line."""
    return quote(data[:_MAX_SHOWN]) + ("..." if len(data) > _MAX_SHOWN else "")


class Throttle:
    """Lets a few lines through in each period. Threads may race, which lets one more by."""

    def __init__(self, lines: int, seconds: float) -> None:
        self._lines = lines
        self._seconds = seconds
        self._period_end = float("-inf")
        self._used = 0

    def allows(self, monotonic_now: float) -> bool:
        if monotonic_now >= self._period_end:
            self._period_end = monotonic_now + self._seconds
            self._used = 0
        self._used += 1
        return self._used <= self._lines
