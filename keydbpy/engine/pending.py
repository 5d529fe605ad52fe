"""A reply that comes later."""

from collections.abc import Callable
from typing import Final

from keydbpy.protocol.replies import Reply
from shards.native import Lock


class Pending:
    """Returned by a handler, from `call.suspend`. Exactly one outcome wins.

    `lock` guards `done`. It is taken after any stripe's lock, and never while waiting for one.
    """

    def __init__(
        self,
        timeout_ms: int,
        on_timeout: Callable[[], Reply],
        on_end: Callable[[], None],
        resume: Callable[[Reply], None],
    ) -> None:
        """`on_end` runs once, whatever the outcome, on the thread that settles it."""
        # 0 waits for ever.
        self.timeout_ms: Final = timeout_ms
        self.lock: Final = Lock()
        self.done = False
        self._on_timeout: Final = on_timeout
        self._on_end: Callable[[], None] | None = on_end
        self._resume: Final = resume

    def resolve(self, reply: Reply) -> bool:
        """From any thread. False if it was settled already."""
        if not self._claim():
            return False
        self.deliver(reply)
        return True

    def time_out(self) -> bool:
        if not self._claim():
            return False
        self.deliver(self._on_timeout())
        return True

    def abandon(self) -> None:
        """The client has gone."""
        if self._claim():
            self._settle()

    def deliver(self, reply: Reply) -> None:
        """For the thread that has set `done`."""
        self._settle()
        self._resume(reply)

    def _claim(self) -> bool:
        with self.lock:
            claimed = not self.done
            self.done = True
            return claimed

    def _settle(self) -> None:
        # It refers to whoever holds this object, and the cycle collector is off.
        on_end, self._on_end = self._on_end, None
        if on_end is not None:
            on_end()
