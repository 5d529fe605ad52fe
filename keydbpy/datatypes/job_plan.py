"""The part of a job's definition that many jobs share, and the limits on it."""

from __future__ import annotations

from typing import Final

# Times and intervals stay below this, so that Lua's numbers hold them exactly.
MAX_TIME: Final = 2**53
NEVER: Final = 2**60
MAX_RETRIES: Final = 1000

ONCE: Final = 0
SKIP: Final = 1
ALL: Final = 2
MISFIRE_NAMES: Final = [b"once", b"skip", b"all"]

# An option that was not given, where 0 has a meaning.
UNSET: Final = -1

_MAX_SHARED: Final = 4096
_MAX_SHARED_BYTES: Final = 16 * 2**20


class Plan:
    """When a job runs, with which options, and what. Never changed once it is `shared`.

    With neither `interval` nor `expression` it is a one-shot, whose time is the job's `start`.
    """

    def __init__(self) -> None:
        self.interval = 0
        self.expression = b""
        self.zone = b""
        self.until = NEVER
        self.limit = NEVER
        self.jitter = 0
        self.misfire = ONCE
        self.retries = 0
        self.backoff = 0
        self.timeout = UNSET
        self.starts_paused = False
        # A script's source, or with `is_function` a function's name.
        self.code = b""
        self.is_function = False
        # The scheduler keeps here what it makes of `code` and `expression`.
        self.script: object = None
        self.calendar: object = None

    def is_one_shot(self) -> bool:
        return self.interval == 0 and not self.expression

    def fields(self) -> tuple[object, ...]:
        """All that tells one plan from another. This order is part of the stored format."""
        return (
            self.interval, self.expression, self.zone, self.until, self.limit, self.jitter,
            self.misfire, self.retries, self.backoff, self.timeout, self.starts_paused,
            self.code, self.is_function,
        )  # fmt: skip

    def shared(self) -> Plan:
        """An equal plan, which is most likely the one that equal jobs already have."""
        return _RECENT.share(self)


class _RecentPlans:
    """Forgets everything when it is full. Threads may race, which only costs a duplicate."""

    def __init__(self) -> None:
        self._plans: Final[dict[tuple[object, ...], Plan]] = {}
        self._codes: Final[dict[bytes, bytes]] = {}
        self._bytes = 0

    def share(self, plan: Plan) -> Plan:
        known = self._plans.get(plan.fields())
        if known is not None:
            return known
        if len(self._codes) >= _MAX_SHARED or self._bytes > _MAX_SHARED_BYTES:
            self._codes.clear()
            self._bytes = 0
        if len(self._plans) >= _MAX_SHARED or not self._codes:
            self._plans.clear()
        if plan.code not in self._codes:
            self._bytes += len(plan.code)
        plan.code = self._codes.setdefault(plan.code, plan.code)
        self._plans[plan.fields()] = plan
        return plan


_RECENT: Final = _RecentPlans()
