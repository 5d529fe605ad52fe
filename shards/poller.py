"""Readiness of many file descriptors, behind one descriptor that trio can wait on."""

import select
import selectors
import sys
from typing import Final

# epoll's own values, so that its events need no translation.
READABLE: Final = 1
WRITABLE: Final = 4

MAX_EVENTS: Final = 256


class Poller:
    """Level-triggered. This one is portable (kqueue on macOS); Linux gets `EpollPoller`."""

    def __init__(self) -> None:
        self._selector: Final = selectors.DefaultSelector()

    def fileno(self) -> int:
        return self._selector.fileno()

    def change(self, fd: int, before: int, after: int) -> None:
        """Go from watching `before` to watching `after`; 0 is not watching."""
        if before:
            self._selector.unregister(fd)
        if after:
            read = selectors.EVENT_READ if after & READABLE else 0
            write = selectors.EVENT_WRITE if after & WRITABLE else 0
            self._selector.register(fd, read | write)

    def poll(self, timeout: float) -> list[tuple[int, int]]:
        """Ready descriptors and their events. Any bit but WRITABLE means "read it"."""
        ready = []
        for key, events in self._selector.select(timeout):
            read = READABLE if events & selectors.EVENT_READ else 0
            write = WRITABLE if events & selectors.EVENT_WRITE else 0
            ready.append((key.fd, read | write))
        return ready

    def close(self) -> None:
        self._selector.close()


class EpollPoller(Poller):
    """Calls epoll directly, which saves the `selectors` module's work on every event."""

    def __init__(self) -> None:
        if sys.platform == "linux":
            self._epoll = select.epoll()

    def fileno(self) -> int:
        return self._epoll.fileno()

    def change(self, fd: int, before: int, after: int) -> None:
        if not before:
            self._epoll.register(fd, after)
        elif not after:
            self._epoll.unregister(fd)
        else:
            self._epoll.modify(fd, after)

    def poll(self, timeout: float) -> list[tuple[int, int]]:
        return self._epoll.poll(timeout, MAX_EVENTS)

    def close(self) -> None:
        self._epoll.close()


def best_poller() -> Poller:
    return EpollPoller() if sys.platform == "linux" else Poller()
