"""A unit of work: a command, a transaction, a script or one run of a job."""

from collections.abc import Callable
from typing import Final

from keydbpy.engine.client import Client
from keydbpy.engine.journal import Journal
from keydbpy.engine.status import ServerStatus
from shards import locks
from shards.clock import Clock
from shards.locks import Holder
from shards.waiting import Waiting

_SCRIPT_LOCK: Final = locks.SCRIPT_LOCK


class Unit:
    """Its locks, its time, its effects and the news that waits for them to be recorded.

    A dispatcher has one, and uses it again and again: `take`, `begin`, `commit`, `release`.
    """

    def __init__(
        self,
        holder: Holder,
        waiting: Waiting,
        seat: int,
        journal: Journal,
        status: ServerStatus,
        clock: Clock,
    ) -> None:
        self.holder: Final = holder
        self.waiting: Final = waiting
        # The lock that stands for this thread's Lua state.
        self.seat: Final = seat
        # Locks that `release` leaves, for a thread that runs several units as one batch.
        self.kept = 0
        # Unix time, which stands still until the next `begin`.
        self.now = 0
        self.now_us = 0
        # Whether `commit` has anything to do.
        self.owes = False
        self.effects: list[list[bytes]] = []
        self.effect_databases: list[int] = []
        # The awaited keys that it has changed, each with its database.
        self.ready: dict[tuple[int, bytes], None] | None = None
        self._held_back: list[Callable[[], None]] = []
        self._parks: Final = waiting.parks
        self._journal: Final = journal
        self._status: Final = status
        self._clock: Final = clock

    def take(self, needs: int) -> bool:
        """Add locks, before anything is changed. After False, `release` and park the work."""
        while not self.holder.try_take(needs):
            if self._parks or self.holder.held & ~self.kept:
                return False
            self.wait()
        return True

    def wait(self) -> None:
        """After a refusal, with nothing held unless the script lock is: pause before a retry."""
        self.holder.ticket = self.holder.queue()
        self.waiting.pause()

    def begin(self) -> None:
        if self.holder.held & _SCRIPT_LOCK:
            # Said first, so that whoever has not heard of it has an earlier time than this unit.
            self._status.script_time = self._clock.now_ms()
        self.now_us = self._clock.now_us()
        self.now = self.now_us // 1000

    def has_journal(self) -> bool:
        return self._journal.active

    def add_effect(self, db: int, effect: list[bytes]) -> None:
        if self._journal.active:
            self.effects.append(effect)
            self.effect_databases.append(db)
            self.owes = True

    def after_commit(self, task: Callable[[], None]) -> None:
        self._held_back.append(task)
        self.owes = True

    def note_ready(self, db: int, key: bytes) -> None:
        if self.ready is None:
            self.ready = {}
        self.ready[db, key] = None

    def commit(self, author: Client) -> None:
        """Append the effects as one record, then let the news out. The locks stay."""
        while self.owes:
            self.owes = False
            if self.effects:
                effects, databases = self.effects, self.effect_databases
                self.effects = []
                self.effect_databases = []
                has_news = len(self._held_back) > 0 or self.ready is not None
                author.write_offset = self._journal.append(databases, effects, has_news)
            if self._held_back:
                tasks = self._held_back
                self._held_back = []
                for task in tasks:
                    task()

    def release(self) -> None:
        if self.holder.held & _SCRIPT_LOCK:
            self._status.script_time = 0
        self.holder.release(self.kept)
