"""How runs, failures, misses and lateness have gone on this node over the last day."""

from collections.abc import Callable
from typing import Final, NamedTuple

from keydbpy.cron.totals import Totals
from shards.clock import Clock

# By name, the ms of a step and how many steps are kept.
SPANS: Final = {b"MINUTES": (10_000, 60), b"HOUR": (60_000, 60), b"DAY": (1_200_000, 72)}


class Step(NamedTuple):
    start: int
    runs: int
    failures: int
    missed: int
    # Of lateness, in microseconds.
    p50: int
    p99: int
    worst: int


class _Series:
    def __init__(self, step_ms: int, length: int) -> None:
        # Oldest first. The last is still growing.
        self.steps: tuple[Step, ...] = ()
        self._step_ms: Final = step_ms
        self._length: Final = length
        self._growing = Totals()

    def add(self, now: int, growth: Totals) -> None:
        start = now - now % self._step_ms
        if not self.steps or self.steps[-1].start != start:
            self._growing = Totals()
        totals = self._growing
        totals.add(growth)
        lateness = [totals.percentile(share) for share in (0.5, 0.99, 1.0)]
        # A clock that was set back leaves steps in the future, which go too.
        oldest = start - self._step_ms * (self._length - 1)
        kept = [step for step in self.steps if oldest <= step.start < start]
        self.steps = (*kept, Step(start, totals.runs, totals.failures, totals.missed, *lateness))


class Trend:
    """`tick` belongs to one thread. What others read is replaced whole, so there is no lock."""

    def __init__(self, clock: Clock, totals: Callable[[], Totals]) -> None:
        self._clock: Final = clock
        self._totals: Final = totals
        self._series: dict[bytes, _Series] = {}
        self._seen = Totals()
        self._second = 0
        self._is_reset = True

    def steps(self, span: bytes) -> tuple[Step, ...]:
        return () if self._is_reset else self._series[span].steps

    def reset(self) -> None:
        """From any thread, once the totals are back at zero."""
        self._is_reset = True

    def tick(self) -> None:
        now = self._clock.now_ms()
        if self._is_reset:
            self._series = {span: _Series(*shape) for span, shape in SPANS.items()}
            self._seen, self._is_reset = Totals(), False
        elif now // 1000 == self._second:
            return
        totals = self._totals()
        growth, self._seen, self._second = totals.since(self._seen), totals, now // 1000
        for series in self._series.values():
            series.add(now, growth)
