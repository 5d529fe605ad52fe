"""Sets the Python interpreter up for serving."""

import gc
import sys

from keydbpy.config.settings.general import gil_enabled

# With the GIL, the cron thread would otherwise wait 5 ms for a busy worker to let it run.
_SWITCH_INTERVAL = 0.0005


def tune() -> None:
    # A collection stops every thread for 45-67 ms per million containers. Stored data has no
    # cycles, and a connection's are broken by hand when it closes.
    gc.collect()
    gc.disable()
    if gil_enabled():
        sys.setswitchinterval(_SWITCH_INTERVAL)
