"""A program that kills a runner's work if the runner dies, since another runner will repeat it.

Each line of input is a child's serial number and its process group, or 0 once the child has ended.
The input ends when the runner does, however that happens.
"""

import os
import signal
import sys
from contextlib import suppress


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    groups: dict[str, int] = {}
    for serial, group in map(str.split, sys.stdin):
        groups[serial] = int(group)
        if not groups[serial]:
            del groups[serial]
    for number in groups.values():
        with suppress(OSError):
            os.killpg(number, signal.SIGKILL)


if __name__ == "__main__":
    main()
