"""What the scheduler has done on this node since it started, or since CONFIG RESETSTAT."""

from __future__ import annotations

from bisect import bisect_left
from typing import Final

from shards.native import Counters

# Upper bounds of the lateness buckets, from 10 microseconds to 80 seconds. One more is open.
BOUNDS: Final = [
    step * 10**power for power in range(7) for step in (10, 12, 15, 20, 25, 30, 40, 50, 60, 80)
]
# Those of BOUNDS that INFO shows.
SHOWN_BOUNDS: Final = [
    100, 250, 500, 1000, 2000, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000, 10_000_000
]  # fmt: skip

_SUMMED: Final = (
    "runs",
    "failures",
    "retries",
    "refusals",
    "missed",
    "lost",
    "stale",
    "microseconds",
)


class Totals:
    """Written by one thread, and read by any."""

    def __init__(self) -> None:
        self._lateness: Final = Counters(len(BOUNDS) + 1)
        self.reset()

    def reset(self) -> None:
        self.runs = 0
        self.failures = 0
        self.retries = 0
        self.refusals = 0
        self.missed = 0
        # Leases that ended without an outcome, and reports that came too late.
        self.lost = 0
        self.stale = 0
        self.microseconds = 0
        self.lateness_sum = 0
        self.lateness_max = 0
        for bucket in range(len(BOUNDS) + 1):
            self._lateness.put(bucket, 0)

    def add(self, other: Totals) -> None:
        for name in _SUMMED:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.lateness_sum += other.lateness_sum
        self.lateness_max = max(self.lateness_max, other.lateness_max)
        self._add_counts(other._counts())

    def since(self, earlier: Totals) -> Totals:
        """What has been added. A reset in between gives zeros, not negative numbers."""
        growth = Totals()
        for name in _SUMMED:
            setattr(growth, name, max(getattr(self, name) - getattr(earlier, name), 0))
        growth.lateness_sum = max(self.lateness_sum - earlier.lateness_sum, 0)
        pairs = zip(earlier._counts(), self._counts(), strict=True)
        counts = [max(new - old, 0) for old, new in pairs]
        growth._add_counts(counts)
        growth.lateness_max = self.lateness_max if any(counts) else 0
        return growth

    def count_lateness(self, microseconds: int) -> None:
        self._lateness.add(bisect_left(BOUNDS, microseconds), 1)
        self.lateness_sum += microseconds
        if microseconds > self.lateness_max:
            self.lateness_max = microseconds

    def percentile(self, share: float) -> int:
        """The upper bound of its bucket, so at most a third too high."""
        counts = self._counts()
        wanted = share * sum(counts)
        seen = 0
        for bucket in range(len(BOUNDS)):
            seen += counts[bucket]
            if seen >= wanted:
                return min(BOUNDS[bucket], self.lateness_max)
        return self.lateness_max

    def histogram(self) -> dict[str, int]:
        """How many runs were late by at most each bound, and by more than the one before."""
        counts = self._counts()
        shown: dict[str, int] = {}
        start = 0
        for bound in SHOWN_BOUNDS:
            end = BOUNDS.index(bound) + 1
            shown[str(bound)] = sum(counts[start:end])
            start = end
        shown["inf"] = sum(counts[start:])
        return shown

    def _add_counts(self, counts: list[int]) -> None:
        for bucket, count in enumerate(counts):
            self._lateness.add(bucket, count)

    def _counts(self) -> list[int]:
        return [self._lateness.get(bucket) for bucket in range(len(BOUNDS) + 1)]
