"""The process: threads, databases, directory and log."""

import os
import sys

from keydbpy.config.setting import boolean, choice, integer, text

MAX_DATABASES = 1024


def gil_enabled() -> bool:
    return bool(getattr(sys, "_is_gil_enabled", lambda: True)())


def _default_threads() -> int:
    # With the GIL, more workers only slow each other down.
    cores = getattr(os, "process_cpu_count", os.cpu_count)() or 1
    return 1 if gil_enabled() else min(cores, 4)


SERVER_THREADS = integer(
    "server-threads",
    _default_threads(),
    "Worker threads, and so shards. One for each core up to 4, or 1 with the GIL.",
    low=1,
    high=64,
    mutable=False,
)
DATABASES = integer(
    "databases", 16, "How many databases there are.", low=1, high=MAX_DATABASES, mutable=False
)
DIR = text(
    "dir",
    ".",
    "The directory for the AOF and snapshots. It must exist.",
    mutable=False,
    protected=True,
)
LOGFILE = text("logfile", "", "The log's file. Empty means standard output.", mutable=False)
LOGLEVEL = choice(
    "loglevel", "notice", "How much to log.", ("debug", "verbose", "notice", "warning", "nothing")
)
PIDFILE = text("pidfile", "", "A file to hold the process id while it runs.", mutable=False)
DAEMONIZE = boolean(
    "daemonize", False, "Go into the background once ready, unless supervised.", mutable=False
)
SUPERVISED = choice(
    "supervised",
    "no",
    "Tell systemd when the server is ready. `auto` does so if systemd asks.",
    ("no", "systemd", "auto"),
    mutable=False,
)
ACTIVE_EXPIRE = boolean(
    "active-expire-enabled", True, "Delete expired keys even when no one asks for them."
)
