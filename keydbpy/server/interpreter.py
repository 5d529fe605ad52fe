"""Sets the Python interpreter up for serving."""

import gc
import os
import sys
import sysconfig

from keydbpy.config.settings.general import gil_enabled

# With the GIL, the cron thread would otherwise wait 5 ms for a busy worker to let it run.
_SWITCH_INTERVAL = 0.0005
# Python's allocator would keep a free segment resident until it next frees another, and a segment's
# free pages for as long as more are being freed. It reads these only as the process starts.
_PURGE_DELAYS = ("MIMALLOC_ARENA_PURGE_MULT", "MIMALLOC_PURGE_EXTEND_DELAY")


def restart_without_gil() -> None:
    """A free-threaded Python turns the GIL back on for some extensions unless told not to."""
    if not sysconfig.get_config_var("Py_GIL_DISABLED"):
        return
    options = [] if "gil" in sys._xoptions or "PYTHON_GIL" in os.environ else ["-X", "gil=0"]
    unset = [name for name in _PURGE_DELAYS if name not in os.environ]
    if options or unset:
        os.environ.update(dict.fromkeys(unset, "0"))
        os.execv(sys.executable, [sys.executable, *options, *sys.orig_argv[1:]])


def tune() -> None:
    # A collection stops every thread for 45-67 ms per million containers. Stored data has no
    # cycles, and a connection's are broken by hand when it closes.
    gc.collect()
    gc.disable()
    if gil_enabled():
        sys.setswitchinterval(_SWITCH_INTERVAL)
