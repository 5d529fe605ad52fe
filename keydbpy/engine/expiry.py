"""A stripe's housekeeping: deletes what has expired unasked, and packs what has gone cold."""

from time import perf_counter
from typing import Final

from keydbpy.config.config import Config
from keydbpy.config.settings.general import ACTIVE_EXPIRE
from keydbpy.engine.call import Call
from keydbpy.engine.status import ServerStatus
from keydbpy.keyspace.buckets import BUCKETS, bucket_of
from keydbpy.keyspace.deadlines import FAR_FUTURE, Deadlines
from keydbpy.keyspace.keyspace import Stripe

SLICE_SECONDS: Final = 0.001
_KEYS_PER_VISIT: Final = 256
# A sweep goes straight on while more than one in this many of the keys it sees have expired.
_WORTHWHILE: Final = 50
# A table leaves this many collections unpacked, which is the most that it takes for hot.
_WARM_KEYS: Final = 128


def may_expire(config: Config, status: ServerStatus) -> bool:
    return config[ACTIVE_EXPIRE] and not status.is_held


def has_work(stripe: Stripe, now: int) -> bool:
    """Safe without the lock: a stale answer only moves a sweep by one tick."""
    for table in stripe.tables:
        if table.deadlines.soonest < now or table.member_deadlines.soonest < now:
            return True
        if len(table.warm) > _WARM_KEYS:
            return True
    return False


class Sweeper:
    """Sweeps one stripe, a slice at a time. Each deletion is a record of its own."""

    def __init__(self, stripe: Stripe) -> None:
        self.stripe: Final = stripe
        # From when a sweep is asked for until it has no more to do.
        self.wanted = False
        self._db = 0
        self._cooling: Final[list[tuple[int, list[bytes]]]] = []
        self._seen = 0
        self._expired = 0

    def sweep(self, call: Call) -> bool:
        """Run one slice with the stripe held. Returns whether another should follow at once."""
        more_to_pack = self._pack()
        return (may_expire(call.config, call.status) and self._expire(call)) or more_to_pack

    def _pack(self) -> bool:
        if not self._cooling:
            for table in self.stripe.tables:
                if len(table.warm) > _WARM_KEYS:
                    self._cooling.append((table.db, list(table.warm)))
                    table.warm = {}
        stop_at = perf_counter() + SLICE_SECONDS
        while self._cooling and perf_counter() < stop_at:
            db, keys = self._cooling[-1]
            for key in keys[-_KEYS_PER_VISIT:]:
                self.stripe.tables[db].cool(bucket_of(key), key)
            del keys[-_KEYS_PER_VISIT:]
            if not keys:
                self._cooling.pop()
        return len(self._cooling) > 0

    def _expire(self, call: Call) -> bool:
        self._seen = self._expired = 0
        stop_at = perf_counter() + SLICE_SECONDS
        tables = self.stripe.tables
        for _ in range(len(tables)):
            table = tables[self._db]
            self._db = (self._db + 1) % len(tables)
            for deadlines in (table.deadlines, table.member_deadlines):
                if not self._sweep_table(call, table.db, deadlines, stop_at):
                    return self._expired * _WORTHWHILE > self._seen
        return False

    def _sweep_table(self, call: Call, db: int, deadlines: Deadlines, stop_at: float) -> bool:
        """Returns whether it got all the way round."""
        # A script that is under way may yet read any key that was alive at its start.
        now = call.unit.now = min(call.now(), call.status.script_time or FAR_FUTURE)
        if deadlines.soonest >= now:
            return True
        for _ in range(BUCKETS):
            bucket = deadlines.sweep_cursor
            while deadlines.soonest_in[bucket] < now:
                if perf_counter() > stop_at and self._seen:
                    return False
                self._visit(call, db, deadlines, bucket, now)
            deadlines.sweep_cursor = (bucket + 1) % BUCKETS
        deadlines.soonest = min(deadlines.soonest_in)
        return True

    def _visit(self, call: Call, db: int, deadlines: Deadlines, bucket: int, now: int) -> None:
        due: list[bytes] = []
        soonest = FAR_FUTURE
        for key, when in deadlines.buckets[bucket].items():
            self._seen += 1
            if when >= now:
                soonest = min(soonest, when)
            elif len(due) < _KEYS_PER_VISIT:
                due.append(key)
            else:
                # The keys not yet seen may be earlier still.
                soonest = deadlines.soonest_in[bucket]
                break
        deadlines.soonest_in[bucket] = soonest
        self._expired += len(due)
        call.as_server(db)
        table = self.stripe.tables[db]
        for key in due:
            if deadlines is table.deadlines:
                call.expire(table, key)
            else:
                # Looking at a collection drops the members that are due.
                call.find(key)
            call.commit()
