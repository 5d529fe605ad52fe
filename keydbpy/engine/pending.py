"""A reply that comes later."""

from collections.abc import Callable
from typing import Final

from keydbpy.engine.client import Client
from keydbpy.protocol.replies import Reply
from shards.native import Lock


class Pending:
    """Returned by a handler to suspend its client. Exactly one outcome wins.

    `lock` guards `done`. It is taken after any shard lock, and never while waiting for one
    unless the script lock is held.
    """

    def __init__(self, client: Client, timeout_ms: int, on_timeout: Callable[[], Reply]) -> None:
        self.client: Final = client
        # 0 waits for ever.
        self.timeout_ms: Final = timeout_ms
        self.lock: Final = Lock()
        self.done = False
        # Runs once, whatever the outcome, on the thread that settles it.
        self.cleanup: Callable[[], None] | None = None
        self._on_timeout: Final = on_timeout
        client.pending = self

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
        self.client.link.resume(reply)

    def _claim(self) -> bool:
        with self.lock:
            claimed = not self.done
            self.done = True
            return claimed

    def _settle(self) -> None:
        cleanup = self.cleanup
        self.cleanup = None
        self.client.pending = None
        if cleanup is not None:
            cleanup()
