"""A scheduled job: its definition, and where it is in its schedule."""

from __future__ import annotations

import sys
from typing import Final

from keydbpy.datatypes.job_dossier import Dossier
from keydbpy.datatypes.job_plan import MAX_TIME, NEVER, UNSET, Field, Plan
from keydbpy.datatypes.job_tally import BLANK, Tally
from keydbpy.datatypes.packed_words import first_word, group, pack, release
from keydbpy.datatypes.value import NO_DEADLINE, Scheduled
from shards.wheel import Timer

DEFAULT_USER: Final = b"default"

_MAX_TIME: Final = MAX_TIME
# The groups of a job's words.
_KEYS: Final = 0
_ARGS: Final = 1
_USER: Final = 2
_CREATED: Final = 3
# The object, its reminder and its place in the wheel.
_OVERHEAD: Final = 224
_TALLY: Final = 160
_PLAN: Final = 400
# To a plan or a script, from caches and from whoever is counting.
_OTHER_REFERENCES: Final = 5

# As `Job` takes them.
WORDS: Final = (
    Field("keys", "keys", ()), Field("args", "args", ()), Field("user", "user", DEFAULT_USER),
    Field("created", "created", 0),
)  # fmt: skip
STATE: Final = (
    Field("interval", "every", 0),
    Field("start", "start", UNSET),
    Field("slot", "slot", NEVER, high=NEVER),
    Field("wake", "wake", NEVER, high=NEVER),
    Field("paused", "paused", False),
    Field("imported", "imported", False),
    Field("pauses_after_run", "pauses-after-run", False),
    Field("in_transit", "in-transit", False),
)


class Job(Scheduled):
    """The rules that move it along its schedule are in `keydbpy.cron.slots`.

    There may be millions, so what jobs share is in the `plan`, and what only those have that have
    run is in the `tally`. Compiled, the rest takes 112 bytes, and four of them are spare.
    """

    def __init__(
        self,
        plan: Plan,
        keys: tuple[bytes, ...],
        args: tuple[bytes, ...],
        user: bytes,
        created: int = 0,
    ) -> None:
        super().__init__()
        self.plan = plan
        time = created.to_bytes((created.bit_length() + 7) // 8)
        self._words = pack((keys, args, () if user == DEFAULT_USER else (user,), (time,)))
        # With neither this nor the plan's `expression` it is a one-shot, whose time is `start`.
        self.interval = 0
        # As it was sent, or UNSET.
        self.start = UNSET

        # The first slot that is neither run nor missed, or NEVER.
        self.slot = NEVER
        # When the scheduler is next to act: to run it, retry it or remove it.
        self.wake = NEVER
        self.paused = False
        # From KeyDB's file, which says neither what `start` was sent nor whether it repeats.
        self.imported = False
        self.pauses_after_run = False
        # MIGRATE has sent it, and has not heard that it was refused. It may be running elsewhere.
        self.in_transit = False
        # To be read. Changes go to `own_tally()`.
        self.tally = BLANK

        # The scheduler's, while this is the value of a live key.
        self.timer: Timer | None = None

    def __dealloc__(self) -> None:
        release(self._words)

    @property
    def keys(self) -> tuple[bytes, ...]:
        return group(self._words, _KEYS)

    @property
    def args(self) -> tuple[bytes, ...]:
        return group(self._words, _ARGS)

    @property
    def user(self) -> bytes:
        return first_word(self._words, _USER, DEFAULT_USER)

    @property
    def created(self) -> int:
        """Unix ms, or 0 if its file did not say."""
        return int.from_bytes(first_word(self._words, _CREATED, b""))

    @property
    def next_run(self) -> int:
        """Unix ms, or NO_DEADLINE if it is paused, in transit or has no run left."""
        if self.paused or self.in_transit or not (self.tally.attempts or self.has_slot()):
            return NO_DEADLINE
        return self.wake

    def trade_words(self, other: Job) -> None:
        """Exchange keys, arguments, user and time of creation."""
        self._words, other._words = other._words, self._words

    def own_tally(self) -> Tally:
        if self.tally is BLANK:
            self.tally = Tally()
        return self.tally

    def own_dossier(self) -> Dossier:
        tally = self.own_tally()
        dossier = tally.dossier
        if dossier is None:
            dossier = tally.dossier = Dossier()
        return dossier

    def is_busy(self) -> bool:
        """Whether open runs or a backfill keep it, even if its schedule is over."""
        dossier = self.tally.dossier
        return dossier is not None and (len(dossier.runs) > 0 or dossier.backfill is not None)

    def is_at_rest(self) -> bool:
        """Whether a pause would change nothing. A job that is paused can be given a backfill."""
        dossier = self.tally.dossier
        backfill = None if dossier is None else dossier.backfill
        return self.paused and (backfill is None or backfill.is_held)

    def is_one_shot(self) -> bool:
        return self.interval == 0 and not self.plan.expression

    def has_slot(self) -> bool:
        plan, slot = self.plan, self.slot
        return slot <= _MAX_TIME and slot <= plan.until and self.tally.slots_run < plan.limit

    def type_name(self) -> bytes:
        return b"cron"

    def length(self) -> int:
        return 1

    def copy(self) -> Job:
        return self.copied_for(self.user)

    def copied_for(self, user_name: bytes) -> Job:
        """An equal job that runs with the rights of another user."""
        job = Job(self.plan, self.keys, self.args, user_name, self.created)
        for field in STATE:
            setattr(job, field.attribute, getattr(self, field.attribute))
        if self.tally is not BLANK:
            dossier = self.tally.dossier
            job.tally = self.tally.copy(None if dossier is None else dossier.copy())
        return job

    def memory_usage(self) -> int:
        """Equal scripts are stored once, so a job is charged its share of one."""
        plan, tally = self.plan, self.tally
        sharers = max(sys.getrefcount(plan) - _OTHER_REFERENCES, 1)
        plans = max(sys.getrefcount(plan.code) - _OTHER_REFERENCES, 1)
        size = _OVERHEAD + (_PLAN + len(plan.code) // plans) // sharers
        size += sum([len(word) + 1 for word in self.keys + self.args])
        if tally is not BLANK:
            size += _TALLY + len(tally.history) + sum(map(sys.getsizeof, tally.errors))
        if tally.dossier is not None:
            size += tally.dossier.memory_usage()
        return size
