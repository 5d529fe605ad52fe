import os
import sys

from keydbpy.engine import dispatcher


def test_info_says_which_build_runs(r):
    """CI names the build that it means to test, so that a silent fall-back fails."""
    info = r.info("server")
    threading = "gil" if info["gil_enabled"] else "free-threaded"
    running = f"{threading} {'compiled' if info['compiled'] else 'uncompiled'}"
    own_threading = "free-threaded" if "t" in sys.abiflags else "gil"
    own = f"{own_threading} {'uncompiled' if dispatcher.__file__.endswith('.py') else 'compiled'}"
    assert running == own == os.environ.get("KEYDBPY_EXPECT", own)
