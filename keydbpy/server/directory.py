"""The data directory, which one server at a time may use."""

import fcntl
import os

from keydbpy.config.files import ConfigError

LOCK_FILE = "keydbpy.lock"


def enter_directory(path: str) -> None:
    """Make it the working directory, and hold its lock until the process ends."""
    try:
        os.chdir(path)
        lock = os.open(LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o644)
    except OSError as error:
        raise ConfigError(f"cannot write to the directory {path!r}: {error.strerror}") from None
    if not os.access(".", os.W_OK):
        raise ConfigError(f"cannot write to the directory {path!r}: Permission denied")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ConfigError(f"another server is using the directory {os.getcwd()!r}") from None
    except OSError as error:
        raise ConfigError(f"cannot lock the directory {path!r}: {error.strerror}") from None
