"""Sees a shipment through: on a thread of its own, unless it is part of a larger unit."""

import threading
from collections.abc import Callable
from functools import partial

from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.command import DECLARED
from keydbpy.engine.engine import Engine
from keydbpy.engine.gates import POSTPONED, Cause
from keydbpy.engine.pending import Pending
from keydbpy.migration.channels import Channels
from keydbpy.migration.shipment import Order, Shipment
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply
from shards.locks import EVERYTHING
from shards.routing import locks_of

# Each has a thread. Further ones wait for one of these to end.
MAX_UNDER_WAY = 64

_GOES_ON = ErrorReply("ERR the migration goes on in the background")
_TOO_SOON = "ERR MIGRATE cannot move a job that the same transaction or script has changed"

# From any thread: have some worker run this as a unit with these locks.
Schedule = Callable[[int, Callable[[Call], None]], None]


class Migrations:
    def __init__(
        self, engine: Engine, channels: Channels, sync: Callable[[], bool], schedule: Schedule
    ) -> None:
        self.channels = channels
        # A cluster has a way of its own.
        self.pack: Callable[[Call, list[bytes], Order], Shipment] = Shipment
        self._engine = engine
        self._sync = sync
        self.schedule = schedule
        self._places = threading.Semaphore(MAX_UNDER_WAY)

    def start(self, call: Call, shipment: Shipment) -> Reply:
        if not call.may_block():
            return self._see_through(call, shipment)
        if not self._places.acquire(blocking=False):
            return POSTPONED
        shipment.hold_jobs(call)
        self._engine.transits.add(shipment, list(shipment.parcels))
        pending = call.suspend(0, lambda: _GOES_ON)
        landing = partial(self._land, shipment, call.client, pending)
        call.after_commit(partial(self._start_thread, shipment, landing))
        return pending

    def _see_through(self, call: Call, shipment: Shipment) -> Reply:
        """In a transaction or a script, which keeps its locks and its worker meanwhile."""
        journal = self._engine.journal
        if shipment.holds_jobs() and _has_changed(call, shipment):
            raise CommandError(_TOO_SOON)
        records = shipment.hold_jobs(call)
        # The unit's own record comes too late for a mark that must be on disk first.
        for record in records if journal.active else ():
            journal.append([call.db], [record], False)
        shipment.send(self.channels, self._store)
        for key in shipment.parcels:
            shipment.land(call, key)
        return shipment.reply

    def _start_thread(self, shipment: Shipment, landing: Callable[[Call], None]) -> None:
        def send() -> None:
            try:
                shipment.send(self.channels, self._store)
            finally:
                self.schedule(locks_of(list(shipment.parcels)), landing)

        try:
            threading.Thread(target=send, name="migrate", daemon=True).start()
        except RuntimeError:
            shipment.give_up("ERR the server could not start a thread to send the keys")
            self.schedule(locks_of(list(shipment.parcels)), landing)

    def _store(self, synced: bool) -> bool:
        return self._engine.journal.commit() and (not synced or self._sync())

    def _land(self, shipment: Shipment, client: Client, pending: Pending, call: Call) -> None:
        gates, keys = self._engine.gates, list(shipment.parcels)
        version = gates.version
        again = partial(self._land, shipment, client, pending)
        if gates.is_closed(Cause.PAUSE) and shipment.writes_on_landing():
            # A failover counts on the stream standing still.
            gates.hold(shipment, version, partial(self.schedule, locks_of(keys), again))
        elif call.blocking.needs_of(keys) & ~call.unit.holder.held:
            self.schedule(EVERYTHING, again)
        else:
            call.origin = client
            for key in keys:
                self._engine.transits.land(call, shipment, key)
            if isinstance(shipment.reply, ErrorReply):
                call.stats.count_error(shipment.reply, DECLARED["migrate"].index)
            shipment.after_landing(call, partial(self._finish, shipment, pending))

    def _finish(self, shipment: Shipment, pending: Pending) -> None:
        self._places.release()
        pending.resolve(shipment.reply)
        self._engine.gates.stir()


def _has_changed(call: Call, shipment: Shipment) -> bool:
    """Then a mark of transit, recorded ahead of this unit's effects, would miss its job."""
    return any(
        effect[0].upper() == b"SWAPDB" or not shipment.parcels.keys().isdisjoint(effect[1:])
        for effect in call.unit.effects
    )
