"""What one connection may cost, kept current from the settings."""

from typing import Final

from keydbpy.config.config import Config
from keydbpy.config.settings.network import CLIENT_QUERY_BUFFER_LIMIT, PROTO_MAX_BULK_LEN

READ_SIZE: Final = 16 * 1024
MAX_READ_SIZE: Final = 1024 * 1024
# One connection's share of a turn.
REQUESTS_PER_TURN: Final = 1024
# With this much unsent, a client's further requests wait until it has read some.
OUTPUT_PAUSE: Final = 16 * 1024 * 1024


class Limits:
    def __init__(self, config: Config) -> None:
        self.max_bulk = 0
        self.max_input = 0
        config.watch(PROTO_MAX_BULK_LEN, self._set_max_bulk)
        config.watch(CLIENT_QUERY_BUFFER_LIMIT, self._set_max_input)

    def _set_max_bulk(self, size: int) -> None:
        self.max_bulk = size

    def _set_max_input(self, size: int) -> None:
        self.max_input = size
