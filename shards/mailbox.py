"""Tasks for a thread, from any thread."""

import os
from collections.abc import Callable
from typing import Final

from shards.native import Lock


class Mailbox:
    """A queue whose descriptor wakes its owner. One that is awake is spared the system calls.

    It has no bound of its own: a sender posts one task for each connection, batch of jobs
    or timer, and posts no more for it until that one has run.
    """

    def __init__(self) -> None:
        self.fd, self._wake_fd = os.pipe()
        # Guards all that follows, and the pipe, which gets one byte when `_has_rung` is set.
        # Nothing else is taken while it is held.
        self._mutex: Final = Lock()
        self._tasks: list[Callable[[], None]] = []
        self._is_dozing = self._has_rung = self._closed = False

    def post(self, task: Callable[[], None]) -> None:
        with self._mutex:
            if self._closed:
                return
            self._tasks.append(task)
            if self._is_dozing and not self._has_rung:
                self._has_rung = True
                os.write(self._wake_fd, b"!")

    def doze(self) -> bool:
        """Whether the owner may sleep. If so, a task makes `fd` readable until the next `take`."""
        self._mutex.acquire()
        may_sleep = self._is_dozing = not self._tasks
        self._mutex.release()
        return may_sleep

    def take(self) -> list[Callable[[], None]]:
        fresh: list[Callable[[], None]] = []
        self._mutex.acquire()
        tasks, has_rung = self._tasks, self._has_rung
        self._tasks = fresh
        self._is_dozing = self._has_rung = False
        self._mutex.release()
        if has_rung:
            os.read(self.fd, 1)
        return tasks

    def close(self) -> None:
        with self._mutex:
            self._closed = True
            self._tasks = []
            self._has_rung = False
            os.close(self.fd)
            os.close(self._wake_fd)
