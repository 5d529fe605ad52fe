"""The command line."""

import argparse
import logging
import os
import sys

from keydbpy import __version__
from keydbpy.server.restart import restart_without_gil

_DESCRIPTION = """Verify a snapshot or an AOF by loading it as the server would, and list its jobs.
The exit status is 0 if it is sound or was repaired, and 1 if not."""


def main() -> None:
    restart_without_gil()
    options = _parser().parse_args()
    # Imported only now, so that a restart does not load everything twice.
    from keydbpy.check.inspection import check

    logging.basicConfig(format="warning: %(message)s")
    try:
        sound = check(options.path, options.fix, options.cut_at_damage)
        sys.stdout.flush()
    except (BrokenPipeError, KeyboardInterrupt):
        sound = False
    # Freeing a large keyspace object by object takes seconds.
    os._exit(0 if sound else 1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="keydbpy-check", description=_DESCRIPTION)
    parser.add_argument("path", help="an RDB file, or an AOF: its manifest, folder or single file")
    parser.add_argument(
        "--fix", action="store_true", help="cut off an AOF's torn tail, keeping a copy of the file"
    )
    parser.add_argument(
        "--cut-at-damage",
        action="store_true",
        help="as --fix, but also drop everything from damage in the middle of an AOF onwards",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    return parser
