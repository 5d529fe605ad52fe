"""A program that kills a runner's work if the runner dies, since another runner will repeat it.

Each line of input is a process group: its number when it starts, and the negative when it ends.
The input ends when the runner does, however that happens.
"""

import os
import signal
import sys
from contextlib import suppress


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    groups: set[int] = set()
    for number in map(int, sys.stdin):
        if number > 0:
            groups.add(number)
        else:
            groups.discard(-number)
    for group in groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    main()
