"""Counters. Each thread has its own, and they are summed when someone asks."""

from typing import Final

from keydbpy.engine.command import capacity
from keydbpy.protocol.replies import ErrorReply
from shards.native import Counters, highest_bit

# Bucket n of a histogram counts calls of at most 2**n microseconds.
LATENCY_BUCKETS: Final = 32
# Scripts can invent error codes without end.
MAX_ERROR_CODES: Final = 128
_MAX_CODE: Final = 32

# The columns of `Stats.row`.
CALLS: Final = 0
MICROSECONDS: Final = 1
REJECTED: Final = 2
FAILED: Final = 3
HISTOGRAM: Final = 4


class Stats:
    """Written by one thread, read by any."""

    def __init__(self) -> None:
        self._buckets: Final = LATENCY_BUCKETS
        self._histograms: Final = Counters(capacity() * LATENCY_BUCKETS)
        self._microseconds: Final = Counters(capacity())
        self._errors: Final = {REJECTED: Counters(capacity()), FAILED: Counters(capacity())}
        self.commands = 0
        self.hits = 0
        self.misses = 0
        self.expired = 0
        self.expired_fields = 0
        self.bytes_in = 0
        self.bytes_out = 0
        self.reads = 0
        self.writes = 0
        # The largest unserved input and unsent output of a connection since they were last taken.
        self.largest_input = 0
        self.largest_output = 0
        self.errors = 0
        self.error_codes: dict[bytes, int] = {}
        # Changes to the data since the server started. `reset` leaves it.
        self.changes = 0

    def count_call(self, command_index: int, microseconds: int) -> None:
        bucket = (
            min(highest_bit(microseconds - 1) + 1, self._buckets - 1) if microseconds > 1 else 0
        )
        self._histograms.add(command_index * self._buckets + bucket, 1)
        self._microseconds.add(command_index, microseconds)
        self.commands += 1

    def count_error(self, error: ErrorReply, command_index: int = -1, column: int = FAILED) -> None:
        if command_index >= 0:
            self._errors[column].add(command_index, 1)
        if error.counted:
            return
        self.errors += 1
        code, space, _ = error.text[: _MAX_CODE + 1].partition(b" ")
        code = code if space else b"ERR"
        if code in self.error_codes or len(self.error_codes) < MAX_ERROR_CODES:
            self.error_codes[code] = self.error_codes.get(code, 0) + 1

    def is_used(self, command_index: int) -> bool:
        """Whether the command's row is not all zeros."""
        for bucket in range(self._buckets):
            if self._histograms.get(command_index * self._buckets + bucket):
                return True
        return (
            self._errors[REJECTED].get(command_index) + self._errors[FAILED].get(command_index) > 0
        )

    def row(self, command_index: int) -> list[int]:
        """One command's counters: CALLS, MICROSECONDS, REJECTED, FAILED, then its histogram."""
        start = command_index * LATENCY_BUCKETS
        histogram = [self._histograms.get(start + bucket) for bucket in range(LATENCY_BUCKETS)]
        errors = [self._errors[column].get(command_index) for column in (REJECTED, FAILED)]
        return [sum(histogram), self._microseconds.get(command_index), *errors, *histogram]

    def reset(self) -> None:
        for index in range(capacity()):
            for counters in (self._microseconds, *self._errors.values()):
                counters.put(index, 0)
        for index in range(capacity() * LATENCY_BUCKETS):
            self._histograms.put(index, 0)
        self.commands = self.hits = self.misses = self.expired = self.errors = 0
        self.bytes_in = self.bytes_out = self.reads = self.writes = self.expired_fields = 0
        self.error_codes = {}
