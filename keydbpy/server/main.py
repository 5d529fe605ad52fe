"""`keydbpy-server`."""

import logging
import os
import sys

from keydbpy.server.interpreter import restart_without_gil


def main() -> None:
    restart_without_gil()
    # Imported only now, so that a restart does not load everything twice.
    from keydbpy.config.config import ConfigError
    from keydbpy.server.startup import start

    status = 0
    try:
        start(sys.argv[1:])
    except ConfigError as error:
        print(f"keydbpy-server: {error}", file=sys.stderr)
        status = 1
    logging.shutdown()
    sys.stdout.flush()
    # Everything is flushed, and freeing a large keyspace object by object takes seconds.
    os._exit(status)
