"""Holds the data to `maxmemory`, by evicting keys or else by refusing writes."""

import threading
from collections.abc import Callable
from time import perf_counter
from typing import Final

from keydbpy.config.settings.memory import MAXMEMORY, MAXMEMORY_POLICY
from keydbpy.datatypes.json.document import Document
from keydbpy.engine import events
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.engine.engine import Engine
from keydbpy.engine.gates import PARKED, Cause
from keydbpy.memory.frequencies import Frequencies
from keydbpy.memory.ledger import Ledger
from keydbpy.memory.victims import Victims
from keydbpy.protocol.replies import ErrorReply, Reply
from shards.locks import ALL_STRIPES

_OOM: Final = ErrorReply("OOM command not allowed when used memory > 'maxmemory'.")
_MAY_GROW: Final = flag.WRITE | flag.EXCLUSIVE | flag.MAY_REPLICATE | flag.RUNS_QUEUED
_SLICE_SECONDS: Final = 0.001
# Turning the limit on measures keys for this long at once, and the rest in slices.
_FIRST_CENSUS_SECONDS: Final = 0.05
# Eviction needs every stripe, so it goes a little below the limit to serve the next writes too.
_MAX_MARGIN: Final = 128 * 1024
# A string or JSON text this long is an object in the heap of the worker that made it. Once another
# worker has replaced or evicted it, its memory is freed only when the first one tidies.
_LONG_STRING: Final = 128 * 1024
# Workers are asked to tidy this often while as much as the limit is written or evicted.
_TIDYINGS: Final = 32
_LEAST_WORTH_TIDYING: Final = 2**20


class Governor:
    """It listens to nothing while there is no limit and no LFU policy.

    `ask_for_slice` may be called from any thread, and must lead to one call of `run_slice`. So
    may `ask_to_tidy`. The flags and `_turnover` are hints that threads may race on: the next
    request or tick puts them right.
    `_evicting` is held while victims are chosen. It is only ever tried, never waited for.
    """

    def __init__(
        self, engine: Engine, ask_for_slice: Callable[[], None], ask_to_tidy: Callable[[], None]
    ) -> None:
        self.ledger: Final = Ledger(engine.keyspace)
        self.frequencies: Final = Frequencies(engine.config)
        self.limit = 0
        self.evicted = 0
        self._engine: Final = engine
        self._ask_for_slice: Final = ask_for_slice
        self._ask_to_tidy: Final = ask_to_tidy
        self._turnover = 0
        self._victims: Final = Victims(engine.keyspace, engine.config, self.frequencies)
        self._measuring = False
        self._evicts = False
        self._nothing_to_evict = False
        self._saw_only_part = False
        self._slice_asked = False
        self._evicting: Final = threading.Lock()
        # What was in use after the last slice. The next one gets back there however long it
        # takes, so that large writes cannot outrun the eviction of small keys.
        self._level = 0
        engine.config.watch_together([MAXMEMORY, MAXMEMORY_POLICY], self._configure)

    def needs(self) -> int:
        """Eviction goes round what long scripts hold."""
        return ALL_STRIPES & ~self._engine.locks.slow

    def tick(self) -> None:
        if self._measuring:
            self._look_again()
            if self._engine.locks.slow:
                # The slice may be stuck behind a script that was not yet known to be long.
                self._slice_asked = False
            if self._must_evict() or self.ledger.is_behind():
                self._ask_once()
            self._set_gate()

    def run_slice(self, call: Call) -> None:
        """With what `needs` names held."""
        self._slice_asked = False
        if self._measuring:
            known = self.ledger.used()
            sees_all = _holds_all(call)
            if sees_all:
                self.ledger.catch_up(_SLICE_SECONDS)
            if self.ledger.used() > known:
                self._level += self.ledger.used() - known
                self._nothing_to_evict = False
            self._evict(call)
            if (sees_all and self.ledger.is_behind()) or self._must_evict():
                self._ask_once()

    def _configure(self) -> None:
        config, hooks = self._engine.config, self._engine.hooks
        self.limit = config[MAXMEMORY]
        self._evicts = config[MAXMEMORY_POLICY] != "noeviction"
        self._nothing_to_evict = False
        counts_uses = config[MAXMEMORY_POLICY].endswith("lfu")
        self.frequencies.active = counts_uses
        if self.limit and not self._measuring:
            self.ledger.start_census(list(range(self._engine.keyspace.databases)))
        self._measuring = self.limit > 0
        hooks.before_request.listen(self._before_request, self.limit > 0)
        hooks.key_changed.listen(self._key_changed, self._measuring)
        hooks.flushed.listen(self._flushed, self._measuring)
        hooks.key_used.listen(self.frequencies.key_used, counts_uses)
        self._victims.start_over()
        if self._measuring:
            self.ledger.catch_up(_FIRST_CENSUS_SECONDS)
        else:
            self.ledger.stop_census()
        self._level = self.ledger.used()
        self._set_gate()

    def _before_request(self, call: Call, command: Command) -> Reply:
        if not command.flags & _MAY_GROW or not self._is_over():
            return None
        self._look_again()
        if self._must_evict():
            if not call.unit.take(self.needs()):
                return PARKED
            call.unit.begin()
            self._evict(call)
        self._set_gate()
        return None

    def _look_again(self) -> None:
        """The long script that hid some stripes may have ended."""
        if self._saw_only_part:
            self._nothing_to_evict = self._saw_only_part = False

    def _key_changed(self, call: Call, key: bytes) -> None:
        table = call.table(key)
        size = table.measure(key)
        if size >= _LONG_STRING and isinstance(table.get(key), (bytes, Document)):
            self._count_turnover(size)
        if self._nothing_to_evict and not table.is_job(key):
            self._nothing_to_evict = False
        # No request comes before a job's run, to evict or to close the gate.
        if call.origin.kind == "job" and self._is_over():
            self._ask_once()

    def _flushed(self, call: Call, databases: list[int]) -> None:
        self.ledger.start_census(databases)
        self._victims.start_over()
        self._nothing_to_evict = False

    def _evict(self, call: Call) -> None:
        if self._must_evict() and self._evicting.acquire(blocking=False):
            try:
                self._evict_a_slice(call)
            finally:
                self._evicting.release()
        self._set_gate()

    def _evict_a_slice(self, call: Call) -> None:
        """Each eviction is a record of its own."""
        goal = self.limit - min(self.limit // 256, _MAX_MARGIN)
        stop_at = perf_counter() + _SLICE_SECONDS
        now = self._engine.clock.now_ms()
        while (used := self.ledger.used()) > goal:
            if perf_counter() > stop_at and used <= max(self._level, self.limit):
                break
            victim = self._victims.next(now, call.unit.holder.held)
            if victim is None:
                self._nothing_to_evict = True
                self._saw_only_part = not _holds_all(call)
                if self._saw_only_part:
                    # The level stays, for the slice that can reach the rest.
                    return
                break
            table, key = victim
            call.as_server(table.db)
            call.discard(table, key, events.EVICTED, b"evicted")
            call.commit()
            self.evicted += 1
            self._count_turnover(used - self.ledger.used())
        self._level = self.ledger.used()

    def _count_turnover(self, size: int) -> None:
        self._turnover += size
        if self._turnover >= max(self.limit // _TIDYINGS, _LEAST_WORTH_TIDYING):
            self._turnover = 0
            self._ask_to_tidy()

    def _is_over(self) -> bool:
        """A replica keeps whatever its primary has."""
        return 0 < self.limit < self.ledger.used() and not self._engine.status.is_replica

    def _must_evict(self) -> bool:
        may = self._evicts and not self._nothing_to_evict and not self._engine.status.is_held
        return may and self._is_over()

    def _set_gate(self) -> None:
        gates = self._engine.gates
        refusing = self._is_over() and (self._nothing_to_evict or not self._evicts)
        if refusing and not gates.is_closed(Cause.OUT_OF_MEMORY):
            gates.close(Cause.OUT_OF_MEMORY, self._refuse)
        elif not refusing and gates.is_closed(Cause.OUT_OF_MEMORY):
            gates.open(Cause.OUT_OF_MEMORY)

    def _refuse(self, client: Client, flags: int) -> Reply:
        return _OOM if flags & flag.DENYOOM and self._is_over() else None

    def _ask_once(self) -> None:
        if not self._slice_asked:
            self._slice_asked = True
            self._ask_for_slice()


def _holds_all(call: Call) -> bool:
    return call.unit.holder.held & ALL_STRIPES == ALL_STRIPES
