"""`keydbpy-server`."""

import gc
import os
import sys

from keydbpy.server.restart import restart_without_gil


def main() -> None:
    restart_without_gil()
    # Loading the code makes little garbage, and `tune` collects it.
    gc.disable()
    try:
        status = _run()
    except KeyboardInterrupt:
        # Before the server took over the signal, so there is nothing to flush.
        status = 130
    sys.stdout.flush()
    # Everything is flushed, and freeing a large keyspace object by object takes seconds.
    os._exit(status)


def _run() -> int:
    # Imported only now, so that a restart does not load everything twice.
    from keydbpy.config.files import ConfigError
    from keydbpy.server.startup import start

    try:
        start(sys.argv[1:])
    except ConfigError as error:
        print(f"keydbpy-server: {error}", file=sys.stderr)
        return 1
    return 0
