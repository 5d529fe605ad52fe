"""What one connection may cost, kept current from the settings."""

import sys
from typing import Final

from keydbpy.config.config import Config
from keydbpy.config.settings.network import (
    CLIENT_OUTPUT_BUFFER_LIMIT,
    CLIENT_QUERY_BUFFER_LIMIT,
    PROTO_MAX_BULK_LEN,
    OutputLimit,
)
from keydbpy.config.settings.observation import LARGE_REPLY_BYTES, LARGE_REQUEST_BYTES
from keydbpy.engine.client import Client
from keydbpy.log import Throttle, log
from shards.native import Lock

# Before authentication.
GUEST_OUTPUT: Final = OutputLimit(64 * 1024, 0, 0)


class Limits:
    """`_mutex` guards `_closed_over`, and nothing else is taken while it is held."""

    def __init__(self, config: Config) -> None:
        self.max_bulk = 0
        self.max_input = 0
        # The hard limits on output, for the replies that are being built.
        self.max_reply = 0
        self.max_subscriber_reply = 0
        # The sizes above which a command is logged.
        self.large_request = 0
        self.large_reply = 0
        self._config: Final = config
        self._mutex: Final = Lock()
        self._closed_over = {"query": 0, "output": 0}
        self._log_lines: Final = Throttle(10, 60.0)
        config.watch(PROTO_MAX_BULK_LEN, self._set_max_bulk)
        config.watch(CLIENT_QUERY_BUFFER_LIMIT, self._set_max_input)
        config.watch(CLIENT_OUTPUT_BUFFER_LIMIT, self._set_max_replies)
        config.watch_together([LARGE_REQUEST_BYTES, LARGE_REPLY_BYTES], self._set_large)

    def output_limit(self, client: Client) -> OutputLimit:
        if not client.authenticated:
            return GUEST_OUTPUT
        by_class = self._config[CLIENT_OUTPUT_BUFFER_LIMIT]
        if client.kind == "replica":
            return by_class["replica"]
        return by_class["pubsub" if client.subscriptions else "normal"]

    def report(self, client: Client, buffer: str) -> None:
        """The client is being closed over its "query" or "output" buffer."""
        with self._mutex:
            self._closed_over[buffer] += 1
        if self._log_lines.allows(client.last_active):
            log.warning("Closing %s: over client-%s-buffer-limit", client.address, buffer)

    def counters(self) -> dict[str, int]:
        return {
            f"client_{buffer}_buffer_limit_disconnections": count
            for buffer, count in self._closed_over.items()
        }

    def reset_counters(self) -> None:
        with self._mutex:
            self._closed_over = {"query": 0, "output": 0}

    def _set_large(self) -> None:
        sizes = self._config[LARGE_REQUEST_BYTES], self._config[LARGE_REPLY_BYTES]
        self.large_request, self.large_reply = (sys.maxsize if size < 0 else size for size in sizes)

    def _set_max_bulk(self, size: int) -> None:
        self.max_bulk = size

    def _set_max_replies(self, by_class: dict[str, OutputLimit]) -> None:
        self.max_reply = min(by_class["normal"].hard, sys.maxsize)
        self.max_subscriber_reply = min(by_class["pubsub"].hard, sys.maxsize)

    def _set_max_input(self, size: int) -> None:
        self.max_input = size
