"""Keeps a slot's jobs from running for as long as its keys may be on two nodes."""

from typing import Final

from keydbpy.cluster.cluster import Cluster
from keydbpy.cluster.view import View, slots_in
from keydbpy.cron.definition import set_in_transit
from keydbpy.cron.registry import Registry, hint_of
from keydbpy.datatypes.job import Job
from keydbpy.engine.call import Call
from keydbpy.engine.engine import Engine
from keydbpy.engine.routes import Routes
from keydbpy.keyspace.slot_holds import RECORD, End, SlotHold, pack_hold
from keydbpy.slots.arrival import Term
from keydbpy.slots.contents import Contents, table_of
from shards.routing import key_slot

_SPARE_NAMES: Final = 16


class Holds:
    """All that is known of a slot changes with its stripe held.

    Only a slot that has a job gets a hold, since its record would end the link to a Redis replica.
    """

    def __init__(
        self,
        engine: Engine,
        routes: Routes,
        cluster: Cluster,
        contents: Contents,
        registry: Registry,
    ) -> None:
        self._stored: Final = engine.slot_holds
        self._key_changed: Final = engine.hooks.key_changed
        self._routes: Final = routes
        self._cluster: Final = cluster
        self._contents: Final = contents
        self._registry: Final = registry
        # The sets of slots that would be settled but for a hold, and that are mirrored.
        self._closed = self._mirrored = 0
        # By slot, the jobs that came due while it was not settled, and so have no reminder.
        self._aside: Final[dict[int, set[bytes]]] = {}
        self._terms: Final[dict[int, Term]] = {}

    def follow(self, call: Call, view: View) -> None:
        """With every lock held, once the view has changed."""
        opened = {**view.importing, **view.migrating} if view.primary is None else {}
        served = view.shard_slots if view.is_up else 0
        closed = served & ~sum([1 << slot for slot in opened]) if view.primary is None else 0
        changed, self._closed = closed ^ self._closed, closed
        for slot in slots_in(changed):
            self.settle(slot)
        mirrored = 0 if view.primary is None else served
        for slot in slots_in(mirrored ^ self._mirrored):
            self._routes.mirrored.put(slot, mirrored >> slot & 1 != 0)
        self._mirrored = mirrored
        self._routes.is_up = view.is_up
        for slot, peer in opened.items():
            if self._stored.of(slot) is not None or self._contents.has_jobs(call, slot):
                self.place(call, slot, peer.id)
        self._key_changed.listen(self._hold_for_new_job, len(opened) > 0)

    def settle(self, slot: int) -> None:
        """After its hold, or its place in the view, has changed."""
        is_free = self._stored.of(slot) is None
        self._routes.settled.put(slot, is_free and self._closed >> slot & 1 != 0)
        if is_free and slot in self._terms:
            self._terms.pop(slot).is_over = True

    def term_of(self, slot: int) -> Term:
        """Of a slot that is held."""
        return self._terms.setdefault(slot, Term(slot))

    def place(self, call: Call, slot: int, node: str) -> None:
        hold = self._stored.of(slot) or SlotHold(call.now(), ())
        roster = self._cluster.view.roster
        if all(end.node != node for end in hold.ends):
            end = End(node, roster[node].shard if node in roster else "")
            self._record(call, slot, hold._replace(ends=(*hold.ends, end)))

    def release(self, call: Call, slot: int) -> None:
        """No other node has any of its keys, so none has a job that was in transit."""
        table, home = table_of(call, slot), self._registry.home_of(table_of(call, slot))
        # One in transit counts as failing unless it is paused.
        has_paused = home is not None and home.paused > 0 and table.jobs_in_slot(slot) > 0
        jobs = table.jobs() if has_paused else list(home.failing.items()) if home else ()
        for name, job in jobs:
            if isinstance(job, Job) and job.in_transit and key_slot(name) == slot:
                call.add_effect(0, set_in_transit(call, name, job, False))
                call.changed_by_server(name)
        self._record(call, slot, None)

    def set_aside(self, call: Call, slot: int, name: bytes) -> None:
        table, names = table_of(call, slot), self._aside.setdefault(slot, set())
        names.add(name)
        if len(names) > 2 * table.jobs_in_slot(slot) + _SPARE_NAMES:
            self._aside[slot] = set(filter(table.is_job, names))

    def slots_to_resume(self) -> list[int]:
        """It needs no lock."""
        return [slot for slot in list(self._aside) if self._routes.settled.has(slot)]

    def resume(self, slot: int, call: Call) -> None:
        table = table_of(call, slot)
        for name in sorted(self._aside.pop(slot, ())):
            job = table.get(name)
            if isinstance(job, Job) and (hint := hint_of(job)) is not None:
                self._registry.arm(hint, job, job.wake)

    def _hold_for_new_job(self, call: Call, key: bytes) -> None:
        if call.table(key).is_job(key):
            view, slot = self._cluster.view, call.slot_of(key)
            peer = view.migrating.get(slot) or view.importing.get(slot)
            if peer is not None:
                self.place(call, slot, peer.id)

    def _record(self, call: Call, slot: int, hold: SlotHold | None) -> None:
        call.add_effect(0, [RECORD, b"%d" % slot, b"" if hold is None else pack_hold(hold)])
        call.stats.changes += 1
        self._stored.put(slot, hold)
        if not self._contents.count(call, slot):
            self._aside.pop(slot, None)
