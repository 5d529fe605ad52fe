"""Counters. Each thread has its own, and they are summed when someone asks."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from keydbpy.engine.command import DECLARED
from keydbpy.protocol.replies import ErrorReply

# Bucket n of a histogram counts calls of at most 2**n microseconds.
LATENCY_BUCKETS: Final = 32
# Scripts can invent error codes without end.
MAX_ERROR_CODES: Final = 128
_MAX_CODE: Final = 32

CALLS: Final = 0
MICROSECONDS: Final = 1
REJECTED: Final = 2
FAILED: Final = 3
HISTOGRAM: Final = 4
_ROW: Final = HISTOGRAM + LATENCY_BUCKETS


class Stats:
    """Written by one thread, read by any."""

    def __init__(self) -> None:
        self._by_command = vec[i64]([0] * (_ROW * len(DECLARED)))
        self.commands: i64 = 0
        self.hits: i64 = 0
        self.misses: i64 = 0
        self.expired: i64 = 0
        self.bytes_in: i64 = 0
        self.bytes_out: i64 = 0
        self.reads: i64 = 0
        self.writes: i64 = 0
        self.errors: i64 = 0
        self.error_codes: dict[bytes, int] = {}
        # Changes to the data since the server started. `reset` leaves it.
        self.changes: i64 = 0

    def count_call(self, command_index: i64, microseconds: i64) -> None:
        row = command_index * _ROW
        bucket: i64 = 0
        while bucket < LATENCY_BUCKETS - 1 and microseconds > i64(1) << bucket:
            bucket += 1
        counters = self._by_command
        counters[row + CALLS] += 1
        counters[row + MICROSECONDS] += microseconds
        counters[row + HISTOGRAM + bucket] += 1
        self.commands += 1

    def count_error(self, error: ErrorReply, command_index: int = -1, column: int = FAILED) -> None:
        self.errors += 1
        code, space, _ = error.text[: _MAX_CODE + 1].partition(b" ")
        code = code if space else b"ERR"
        if code in self.error_codes or len(self.error_codes) < MAX_ERROR_CODES:
            self.error_codes[code] = self.error_codes.get(code, 0) + 1
        if command_index >= 0:
            self._by_command[command_index * _ROW + column] += 1

    def row(self, command_index: int) -> list[int]:
        """One command's counters: CALLS, MICROSECONDS, REJECTED, FAILED, then its histogram."""
        start = command_index * _ROW
        return [int(self._by_command[start + column]) for column in range(_ROW)]

    def reset(self) -> None:
        for position in range(len(self._by_command)):
            self._by_command[position] = 0
        self.commands = self.hits = self.misses = self.expired = self.errors = 0
        self.bytes_in = self.bytes_out = self.reads = self.writes = 0
        self.error_codes = {}
