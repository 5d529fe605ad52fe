"""Joins a bus to its server, without threads or sockets: the server does as the bus concludes."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from random import Random
from threading import Lock
from typing import Final

from keydbpy.cluster.bus import Bus
from keydbpy.cluster.links import Network, Wire
from keydbpy.cluster.listeners import Listeners
from keydbpy.cluster.operator import Operator
from keydbpy.cluster.packets import Kind, Message, Note
from keydbpy.cluster.reports import Reports
from keydbpy.cluster.timing import TICK_MS
from keydbpy.cluster.view import View
from keydbpy.config.settings.replication import REPLICAOF, Address
from keydbpy.config.settings.tls import TLS_REPLICATION
from keydbpy.engine.call import Call
from keydbpy.engine.gates import POSTPONED, Cause
from keydbpy.observe.pause import Pauses
from keydbpy.persistence.disk import Disk
from keydbpy.protocol.replies import CommandError
from keydbpy.replication.replication import Replication

_HANDING_OVER: Final = "cluster failover"
_OUT_OF_DATE: Final = "cluster view"


class LocalNode:
    """Its owner calls `start` once the data is loaded, then `tick`, and `settle` after any event.

    `_mutex` guards the bus, and is held while `nodes.conf` is written. It is taken after any
    stripe's lock, and no listener is called under it. `_deaf` is held by a transaction that has
    changed the bus, and comes before `_mutex`; whoever else takes it holds nothing.
    """

    def __init__(
        self,
        listeners: Listeners,
        replication: Replication,
        pauses: Pauses,
        disk: Disk,
        network: Network,
        chance: Random,
        schedule: Callable[[Callable[[Call], None]], None],
    ) -> None:
        """`schedule` must not wait. It has work run soon, with every lock held."""
        engine = replication.engine
        self._bus: Final = Bus(
            engine.config, engine.clock, disk, network, _Stream(replication, listeners), chance
        )
        self._operator: Final = Operator(self._bus)
        self._reports: Final = Reports(self._bus)
        self._listeners: Final = listeners
        self._replication: Final = replication
        self._pauses: Final = pauses
        self._schedule: Final = schedule
        self._mutex: Final = Lock()
        self._deaf: Final = Lock()
        self._is_in_transaction = False
        # The topology's version that the server is known to agree with.
        self._obeyed = -1
        self._scheduled_at = 0
        if (primary := self._primary_in(self._view())) is not None:
            replication.role.start_as_replica(primary)

    def start(self, call: Call) -> None:
        """With every lock held."""
        stored = self._listeners.slots_with_keys(call)
        with self.driving() as bus:
            self._operator.slots.adopt_stored(stored)
            bus.health.start()
        self._obey(call)

    @contextmanager
    def driving(self) -> Iterator[Bus]:
        with self._mutex:
            self._bus.timing.read()
            yield self._bus

    @contextmanager
    def looking(self) -> Iterator[Reports]:
        with self.driving():
            yield self._reports

    @contextmanager
    def changing(self, call: Call) -> Iterator[Operator]:
        """For a command that holds every lock."""
        if call.depth > 1 and not self._is_in_transaction:
            # `redis-cli --cluster fix` takes a slot in three steps. A packet between them could
            # take it back, and its keys would be deleted.
            self._deaf.acquire()
            self._is_in_transaction = True
            call.after_commit(self._end_transaction)
        with self.driving() as bus:
            yield self._operator
            bus.settle()
            view, fault = self._view(), bus.disk_fault
            is_simple = self._is_only_the_view(view)
        if not is_simple:
            # A role changes only between units.
            call.after_commit(partial(self._obey, call))
        elif view != self._listeners.view:
            self._listeners.show(call, view)
        if fault:
            raise CommandError(
                f"ERR error saving the cluster node config: {fault}. The node keeps the change, "
                "and is down until it has saved it"
            )

    def receive(self, wire: Wire, data: bytes) -> None:
        with self._deaf, self.driving() as bus:
            mail = bus.received(wire, data)
        for header, body in mail:
            if isinstance(body, Note):
                for on_note in self._listeners.on_note:
                    on_note(header.sender, body.text)
            else:
                for on_message in self._listeners.on_message:
                    on_message(body.channel, body.text, header.kind == Kind.PUBLISHSHARD)

    def tick(self) -> None:
        with self.driving() as bus:
            bus.tick()
            if self._scheduled_at and bus.timing.since(self._scheduled_at) >= TICK_MS:
                self._hold_writes_if_deposed()

    def settle(self) -> bool:
        """Says whether a manual failover is under way, which is worth calling it again soon."""
        with self.driving() as bus:
            self._settle()
            return bus.handover.is_under_way()

    def note_settings(self) -> None:
        with self.driving() as bus:
            bus.note_settings()
            self._settle()

    def publish(self, channel: bytes, text: bytes, is_sharded: bool) -> None:
        with self.driving() as bus:
            bus.publish(Message(channel, text), is_sharded)
            self._settle()

    def send_note(self, node_id: str, text: bytes) -> None:
        with self.driving() as bus:
            bus.send_note(node_id, Note(text))
            self._settle()

    def _end_transaction(self) -> None:
        self._is_in_transaction = False
        self._deaf.release()

    def _settle(self) -> None:
        bus = self._bus
        bus.settle()
        if self._scheduled_at or self._obeyed in (-1, bus.topology.version):
            return
        view = self._view()
        if view == self._listeners.view and self._is_only_the_view(view):
            self._obeyed = bus.topology.version
        else:
            self._scheduled_at = bus.timing.now
            self._schedule(self._obey_as_scheduled)

    def _obey_as_scheduled(self, call: Call) -> None:
        try:
            self._obey(call)
        finally:
            with self.driving():
                self._scheduled_at = 0
                self._pauses.end(_OUT_OF_DATE)
                self._settle()

    def _obey(self, call: Call) -> None:
        """With every lock held, between units."""
        listeners, lost = self._listeners, self._bus.topology.lost
        kept = listeners.keeps_lost(call, lost) if lost else 0
        with self.driving() as bus:
            doomed = bus.claims.shed(lost, kept)
            bus.settle()
            view, pauses = self._view(), bus.handover.wants_pause()
            self._obeyed = bus.topology.version
        primary = self._primary_in(view)
        if primary != self._followed():
            self._change_role(call, primary, view)
        elif view != listeners.view:
            listeners.show(call, view)
        for on_slots_lost in listeners.on_slots_lost if doomed else ():
            on_slots_lost(call, doomed)
        self._replication.is_handing_over = pauses
        if pauses:
            self._pauses.begin(_HANDING_OVER)
            call.after_commit(self._note_paused)
        else:
            self._pauses.end(_HANDING_OVER)

    def _change_role(self, call: Call, primary: Address | None, view: View) -> None:
        role, before = self._replication.role, self._listeners.view.primary
        heard, gates = role.heard_from_primary(), self._replication.engine.gates
        # Requests are admitted without a lock, and none may see the new role with the old view.
        gates.close(Cause.REDIRECT, lambda client, flags: POSTPONED, _OUT_OF_DATE)
        try:
            role.change(call, primary)
            self._listeners.show(call, view)
        finally:
            gates.open(Cause.REDIRECT, _OUT_OF_DATE)
        # At a new address it is the same primary, and the data is as fresh as it was.
        if role.upstream and before and view.primary and before.id == view.primary.id:
            role.upstream.down_since = heard

    def _note_paused(self) -> None:
        with self.driving() as bus:
            bus.handover.note_paused()
            bus.settle()

    def _hold_writes_if_deposed(self) -> None:
        """A long script keeps the view from changing, while other stripes go on being served."""
        shown, view = self._listeners.view, self._view()
        if shown.is_up and shown.own_slots & ~(view.own_slots if view.is_up else 0):
            self._pauses.begin(_OUT_OF_DATE)

    def _view(self) -> View:
        return self._bus.topology.view(self._bus.health.is_up)

    def _is_only_the_view(self, view: View) -> bool:
        """Whether the server has nothing to do but show it."""
        topology, handover = self._bus.topology, self._bus.handover
        return (
            self._primary_in(view) == self._followed()
            and not (topology.lost or topology.heir or handover.awaits_pause())
            and handover.wants_pause() == self._replication.is_handing_over
        )

    def _followed(self) -> Address | None:
        return self._bus.config[REPLICAOF]

    def _primary_in(self, view: View) -> Address | None:
        primary = view.primary
        if primary is None:
            return None
        # Whoever now has a vanished primary's address must not be followed: it may have no data.
        return Address(primary.ip, primary.client_port(self._bus.config[TLS_REPLICATION]))


class _Stream:
    def __init__(self, replication: Replication, listeners: Listeners) -> None:
        self._engine = replication.engine
        self._role = replication.role
        self._listeners = listeners

    def offset(self) -> int:
        return self._engine.journal.stream_offset()

    def source(self) -> str:
        # The view changes after the role, so read in this order it never names too new a primary.
        primary, upstream = self._listeners.view.primary, self._role.upstream
        session = upstream.session if upstream else None
        is_loading = session is not None and session.download is not None
        has_flowed = self._role.heard_from_primary() is not None
        return primary.id if primary and has_flowed and not is_loading else ""

    def is_flowing(self) -> bool:
        upstream = self._role.upstream
        return upstream is not None and upstream.is_up

    def silence_ms(self) -> float:
        heard = self._role.heard_from_primary()
        return math.inf if heard is None else 1000 * (self._engine.clock.monotonic() - heard)
