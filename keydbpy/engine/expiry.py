"""Deletes expired keys and members that no one asks for."""

from time import perf_counter
from typing import Final

from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.keyspace.keyspace import Shard
from keydbpy.keyspace.table import BUCKETS, FAR_FUTURE, Deadlines

SLICE_SECONDS: Final = 0.001
_KEYS_PER_VISIT: Final = 256
# A sweep goes straight on while more than one in this many of the keys it sees have expired.
_WORTHWHILE: Final = 50


def has_work(shard: Shard, now: int) -> bool:
    """Safe without the lock: a stale answer only moves a sweep by one tick."""
    for table in shard.tables:
        if table.deadlines.soonest < now or table.member_deadlines.soonest < now:
            return True
    return False


class Sweeper:
    """Sweeps one shard, a slice at a time. Each deletion is a record of its own."""

    def __init__(self, shard: Shard) -> None:
        self._shard: Final = shard
        self._db = 0
        self._seen = 0
        self._expired = 0

    def sweep(self, dispatcher: Dispatcher) -> bool:
        """Run one slice with the shard held. Returns whether another should follow at once."""
        if dispatcher.engine.expiry_holds:
            return False
        self._seen = self._expired = 0
        stop_at = perf_counter() + SLICE_SECONDS
        tables = self._shard.tables
        for _ in range(len(tables)):
            table = tables[self._db]
            self._db = (self._db + 1) % len(tables)
            for deadlines in (table.deadlines, table.member_deadlines):
                if not self._sweep_table(dispatcher, table.db, deadlines, stop_at):
                    return self._expired * _WORTHWHILE > self._seen
        return False

    def _sweep_table(
        self, dispatcher: Dispatcher, db: int, deadlines: Deadlines, stop_at: float
    ) -> bool:
        """Returns whether it got all the way round."""
        now = dispatcher.engine.clock.now_ms()
        if deadlines.soonest >= now:
            return True
        for _ in range(BUCKETS):
            bucket = deadlines.sweep_cursor
            while deadlines.soonest_in[bucket] < now:
                if perf_counter() > stop_at and self._seen:
                    return False
                self._visit(dispatcher, db, deadlines, bucket, now)
            deadlines.sweep_cursor = (bucket + 1) % BUCKETS
        deadlines.soonest = min(deadlines.soonest_in)
        return True

    def _visit(
        self, dispatcher: Dispatcher, db: int, deadlines: Deadlines, bucket: int, now: int
    ) -> None:
        due: list[bytes] = []
        soonest = FAR_FUTURE
        for key, when in deadlines.buckets[bucket].items():
            self._seen += 1
            if when < now and len(due) < _KEYS_PER_VISIT:
                due.append(key)
            elif when < soonest:
                soonest = when
                if when < now:
                    break
        deadlines.soonest_in[bucket] = soonest
        self._expired += len(due)
        call = dispatcher.begin(db)
        for key in due:
            call.frozen_now = now
            call.find(key)
            dispatcher.commit()
