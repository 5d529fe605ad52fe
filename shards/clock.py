"""Time, as an object that a test can replace."""

from shards.native import monotonic_seconds, unix_microseconds


class Clock:
    """The machine's clock."""

    def now_ms(self) -> int:
        """Unix time. It may step either way."""
        return unix_microseconds() // 1000

    def now_us(self) -> int:
        return unix_microseconds()

    def monotonic(self) -> float:
        """Seconds that never step."""
        return monotonic_seconds()


class ManualClock(Clock):
    """A clock that moves only when it is told to."""

    def __init__(self, start_ms: int) -> None:
        self._wall_ms = start_ms
        self._elapsed_ms = 0

    def now_ms(self) -> int:
        return self._wall_ms

    def now_us(self) -> int:
        return self._wall_ms * 1000

    def monotonic(self) -> float:
        return self._elapsed_ms / 1000

    def advance(self, ms: int) -> None:
        """Let time pass."""
        self._wall_ms += ms
        self._elapsed_ms += ms

    def step(self, ms: int) -> None:
        """Set the wall clock forward or back while no time passes."""
        self._wall_ms += ms
