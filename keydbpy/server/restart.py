"""Starts the interpreter again with the right options. What it imports is loaded twice."""

import os
import sys

# Python's allocator would keep a free segment resident until it next frees another, and a segment's
# free pages for as long as more are being freed. It reads these only as the process starts.
_PURGE_DELAYS = ("MIMALLOC_ARENA_PURGE_MULT", "MIMALLOC_PURGE_EXTEND_DELAY")


def restart_without_gil() -> None:
    """A free-threaded Python turns the GIL back on for some extensions unless told not to."""
    if "t" not in sys.abiflags:
        return
    options = [] if "gil" in sys._xoptions or "PYTHON_GIL" in os.environ else ["-X", "gil=0"]
    unset = [name for name in _PURGE_DELAYS if name not in os.environ]
    if options or unset:
        os.environ.update(dict.fromkeys(unset, "0"))
        os.execv(sys.executable, [sys.executable, *options, *sys.orig_argv[1:]])
