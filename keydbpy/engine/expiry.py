"""A stripe's housekeeping: deletes what has expired unasked."""

from time import perf_counter
from typing import Final

from keydbpy.config.config import Config
from keydbpy.config.settings.general import ACTIVE_EXPIRE
from keydbpy.engine.call import Call
from keydbpy.engine.status import ServerStatus
from keydbpy.keyspace.keyspace import Stripe
from keydbpy.keyspace.table import Table

SLICE_SECONDS: Final = 0.001
_KEYS_PER_VISIT: Final = 256


def may_expire(config: Config, status: ServerStatus) -> bool:
    return config[ACTIVE_EXPIRE] and not status.is_held


def has_work(stripe: Stripe, now: int) -> bool:
    """Safe without the lock: a stale answer only moves a sweep by one tick."""
    return stripe.soonest() < now


class Sweeper:
    """Sweeps one stripe, a slice at a time. Each deletion is a record of its own."""

    def __init__(self, stripe: Stripe) -> None:
        self.stripe: Final = stripe
        # From when a sweep is asked for until it has no more to do.
        self.wanted = False
        self._db = 0

    def sweep(self, call: Call) -> bool:
        """Run one slice with the stripe held. Returns whether another should follow at once."""
        # A script that is under way may yet read any key that was alive at its start.
        horizon = call.unit.now = min(call.now(), call.status.script_time or call.now())
        return may_expire(call.config, call.status) and self._expire(call, horizon)

    def _expire(self, call: Call, horizon: int) -> bool:
        """Delete what was due before `horizon`. Returns whether to go on at once."""
        stop_at = perf_counter() + SLICE_SECONDS
        tables = self.stripe.tables
        found = 0
        for _ in range(len(tables)):
            table = tables[self._db]
            self._db = (self._db + 1) % len(tables)
            while table.soonest < horizon:
                found += _expire_some(call, table, horizon)
                if perf_counter() > stop_at:
                    return found > 0
        return False


def _expire_some(call: Call, table: Table, horizon: int) -> int:
    call.as_server(table.db)
    due = table.due(horizon, _KEYS_PER_VISIT)
    for key in due:
        if table.is_past(key, horizon):
            call.expire(table, key)
        else:
            # Looking at a collection drops the members that are due.
            table.index_members(key, call.find(key))
        call.commit()
    return len(due)
