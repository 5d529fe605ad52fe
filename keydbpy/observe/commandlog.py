"""The latest commands with large requests, and those with large replies."""

from typing import Final

from keydbpy.config.settings.observation import (
    LARGE_REPLY_BYTES,
    LARGE_REPLY_MAX_LEN,
    LARGE_REQUEST_BYTES,
    LARGE_REQUEST_MAX_LEN,
)
from keydbpy.engine.client import Client
from keydbpy.engine.engine import Engine
from keydbpy.observe.slowlog import SlowLog


class CommandLogs:
    """In the two logs of sizes, an entry has bytes where the slow log has microseconds."""

    def __init__(self, engine: Engine, slow: SlowLog) -> None:
        self._engine: Final = engine
        self._requests: Final = SlowLog()
        self._replies: Final = SlowLog()
        self.by_name: Final = {
            b"slow": slow,
            b"large-request": self._requests,
            b"large-reply": self._replies,
        }
        engine.config.watch(LARGE_REQUEST_MAX_LEN, self._requests.set_length)
        engine.config.watch(LARGE_REPLY_MAX_LEN, self._replies.set_length)
        engine.hooks.maybe_large.listen(self._weigh)

    def _weigh(self, client: Client, args: list[bytes], reply_bytes: int) -> None:
        engine = self._engine
        for log, size, setting in (
            (self._requests, _request_bytes(args), LARGE_REQUEST_BYTES),
            (self._replies, reply_bytes, LARGE_REPLY_BYTES),
        ):
            if 0 <= engine.config[setting] < size and client.authenticated:
                command = engine.catalog.find(args)
                if command is not None and not command.runs_queued:
                    log.add_for(client, command, args, size, engine.clock.now_ms())


def _request_bytes(args: list[bytes]) -> int:
    """In RESP."""
    return len(b"*%d\r\n" % len(args)) + sum(len(arg) + len(str(len(arg))) + 5 for arg in args)
