"""The part of a job's definition that many jobs share, and the limits on it."""

from __future__ import annotations

from operator import attrgetter
from typing import TYPE_CHECKING, Final, NamedTuple

# Times and intervals stay below this, so that Lua's numbers hold them exactly.
MAX_TIME: Final = 2**53
NEVER: Final = 2**60
MAX_RETRIES: Final = 1000
# Counters are capped, not refused: a forged one must leave room to count on and be read again.
MAX_COUNT: Final = 2**61
HISTORY_LENGTH: Final = 10
MAX_HISTORY: Final = 1000
MAX_DATES: Final = 1000
MAX_NOTE: Final = 1024
MAX_TAGS: Final = 16
MAX_TAG: Final = 64
MAX_QUEUE: Final = 256

ONCE: Final = 0
SKIP: Final = 1
ALL: Final = 2

# The overlap policies, after the default, which misses the new slot.
WAIT: Final = 1
ALLOW: Final = 2
REPLACE: Final = 3

# An option that was not given, where 0 has a meaning.
UNSET: Final = -1

_MAX_SHARED: Final = 4096
_MAX_SHARED_BYTES: Final = 16 * 2**20


class Field(NamedTuple):
    """One stored attribute of a job or its plan. Its type is that of `default`."""

    attribute: str
    # Its name in the stored form. An option has it in JOB INFO too.
    tag: str
    default: object
    # The bounds of a number, or of the length of anything else.
    low: int = 0
    high: int = MAX_TIME
    # For an option of JOB SET: its keyword, and its value as the syntax shows it. Several fields
    # may share a keyword, and a field that is a flag takes no value.
    word: bytes = b""
    value: str = ""
    # Where it is a choice, its values' names; and what to say to a value that is wrong.
    names: tuple[bytes, ...] = ()
    error: str = ""


# A new option is one line here, and an annotation in `Plan`.
FIELDS: Final = (
    Field("expression", "cron", b""),
    Field("zone", "tz", b""),
    Field("until", "until", NEVER, word=b"UNTIL", value="unix-ms"),
    Field("limit", "limit", NEVER, 1, word=b"LIMIT", value="runs", error="LIMIT must be positive"),
    Field("jitter", "jitter", 0, word=b"JITTER", value="ms"),
    Field(
        "misfire", "misfire", ONCE, high=ALL, word=b"MISFIRE", value="<ONCE | SKIP | ALL>",
        names=(b"once", b"skip", b"all"), error="syntax error: MISFIRE takes ONCE, SKIP or ALL",
    ),
    Field(
        "retries", "retry-attempts", 0, high=MAX_RETRIES, word=b"RETRY", value="attempts",
        error=f"RETRY attempts must be between 0 and {MAX_RETRIES}",
    ),
    Field("backoff", "retry-backoff", 0, word=b"RETRY", value="backoff-ms"),
    Field("timeout", "timeout", UNSET, word=b"TIMEOUT", value="ms"),
    Field("starts_paused", "starts-paused", False, word=b"PAUSED"),
    Field(
        "overlap", "overlap", 0, high=REPLACE, word=b"OVERLAP",
        value="<SKIP | WAIT | ALLOW | REPLACE>", names=(b"skip", b"wait", b"allow", b"replace"),
        error="syntax error: OVERLAP takes SKIP, WAIT, ALLOW or REPLACE",
    ),
    Field(
        "history", "rows", 0, 1, MAX_HISTORY, word=b"HISTORY", value="rows",
        error=f"HISTORY must be between 1 and {MAX_HISTORY}",
    ),
    Field(
        "pause_after", "pause-after", NEVER, 1, word=b"PAUSE-AFTER", value="failures",
        error="PAUSE-AFTER must be positive",
    ),
    Field("excepted", "except", (), high=MAX_DATES, word=b"EXCEPT", value="dates"),
    Field(
        "note", "note", b"", high=MAX_NOTE, word=b"NOTE", value="text",
        error=f"NOTE takes {MAX_NOTE} bytes at most",
    ),
    Field(
        "tags", "tags", (), high=MAX_TAGS, word=b"TAG", value="tag",
        error=f"a job takes {MAX_TAGS} tags at most, of 1 to {MAX_TAG} bytes each",
    ),
    Field("code", "code", b""),
    Field("is_function", "is-function", False),
    Field("is_task", "is-task", False),
)  # fmt: skip
OPTIONS: Final = tuple([field for field in FIELDS if field.word])
_VALUES: Final = attrgetter(*[field.attribute for field in FIELDS])


class Plan:
    """When a job runs, with which options, and what. Never changed once it is `shared`."""

    if TYPE_CHECKING:
        expression: bytes
        zone: bytes
        until: int
        limit: int
        jitter: int
        misfire: int
        retries: int
        backoff: int
        timeout: int
        starts_paused: bool
        overlap: int
        history: int
        pause_after: int
        excepted: tuple[bytes, ...]
        note: bytes
        tags: tuple[bytes, ...]
        # A script's source, a function's name, or a task's queue. A payload is the one argument.
        code: bytes
        is_function: bool
        is_task: bool

    def __init__(self) -> None:
        for field in FIELDS:
            setattr(self, field.attribute, field.default)
        # The scheduler keeps here what it makes of `code` and `expression`.
        self.script: object = None
        self.calendar: object = None
        # The fields that differ from their defaults, by tag, once the plan has been stored.
        self.tagged: dict[str, object] | None = None

    def rows_kept(self) -> int:
        """Of each kind."""
        return self.history or HISTORY_LENGTH

    def without_time_limits(self) -> Plan:
        """One whose slot is never too late to run."""
        plan = Plan()
        for field in FIELDS:
            setattr(plan, field.attribute, getattr(self, field.attribute))
        plan.until, plan.misfire = NEVER, ONCE
        return plan.shared()

    def fields(self) -> tuple[object, ...]:
        """All that tells one plan from another."""
        return _VALUES(self)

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
