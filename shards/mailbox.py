"""Tasks for a thread, from any thread."""

import os
from collections.abc import Callable
from typing import Final

from shards.native import Lock


class Mailbox:
    """A queue whose descriptor is readable while it holds tasks. One wake serves a batch.

    It has no bound of its own: a sender posts one task for each connection, batch of jobs
    or timer, and posts no more for it until that one has run.
    """

    def __init__(self) -> None:
        self.fd, self._wake_fd = os.pipe()
        # Guards _tasks, _closed and the pipe, which holds one byte exactly when there are
        # tasks. Nothing else is taken while it is held.
        self._mutex: Final = Lock()
        self._tasks: list[Callable[[], None]] = []
        self._closed = False

    def post(self, task: Callable[[], None]) -> None:
        with self._mutex:
            if self._closed:
                return
            self._tasks.append(task)
            if len(self._tasks) == 1:
                os.write(self._wake_fd, b"!")

    def take(self) -> list[Callable[[], None]]:
        with self._mutex:
            tasks = self._tasks
            self._tasks = []
            if tasks:
                os.read(self.fd, 1)
            return tasks

    def close(self) -> None:
        with self._mutex:
            self._closed = True
            self._tasks = []
            os.close(self.fd)
            os.close(self._wake_fd)
