"""One node's slots, put together without threads or sockets."""

from collections.abc import Callable
from functools import partial
from typing import Final

from keydbpy.cluster.cluster import Cluster
from keydbpy.cluster.view import View
from keydbpy.cron.registry import Registry
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.migration.migrations import Migrations
from keydbpy.migration.shipment import Order, Shipment
from keydbpy.protocol.replies import CommandError
from keydbpy.pubsub.broker import CHANNEL, SHARD, Broker
from keydbpy.replication.replication import Replication
from keydbpy.slots import strays
from keydbpy.slots.contents import Contents
from keydbpy.slots.handover import Handover
from keydbpy.slots.holds import Holds
from keydbpy.slots.inquiry import Inquiry
from keydbpy.slots.judge import Judge
from keydbpy.slots.safeguard import Safeguard
from shards.routing import STRIPES

_CANNOT_WAIT: Final = "ERR A slot that has jobs cannot be migrated from a transaction or a script"


class Keeper:
    """Its owner calls `step` ten times a second, and soon after `wake` was called."""

    def __init__(
        self,
        engine: Engine,
        cluster: Cluster,
        registry: Registry,
        broker: Broker,
        migrations: Migrations,
        replication: Replication,
        sync: Callable[[], bool],
        wake: Callable[[], None],
    ) -> None:
        """`sync` gets the AOF to the disk."""
        assert engine.routes is not None
        self.cluster: Final = cluster
        self.contents: Final = Contents(engine.dead_letters)
        self.holds: Final = Holds(engine, engine.routes, cluster, self.contents, registry)
        self.safeguard: Final = Safeguard(engine, cluster, replication.feed, sync, wake)
        self._inquiry: Final = Inquiry(
            engine, cluster, self.contents, self.holds, self.safeguard, wake
        )
        self._judge: Final = Judge(engine, cluster)
        self._engine: Final = engine
        self._routes: Final = engine.routes
        self._broker: Final = broker
        self._wake: Final = wake
        self._schedule: Final = migrations.schedule
        migrations.pack = self._pack
        self._routes.judge = self._judge.error_for
        self._routes.set_aside = self.holds.set_aside
        engine.slot_holds.on_change = self._on_hold
        replication.waits.on_review.append(self.safeguard.on_acknowledgement)
        broker.relay = lambda kind, channel, text: cluster.publish(channel, text, kind == SHARD)
        cluster.on_message.append(self._on_message)
        cluster.on_note.append(self._inquiry.on_note)
        cluster.on_change.append(self._on_view)
        cluster.on_slots_lost.append(self.contents.delete)
        cluster.keeps_lost = self._held_among
        cluster.slots_with_keys = self.contents.occupied
        cluster.count_keys = self.contents.count

    def step(self, dispatcher: Dispatcher) -> None:
        """It may wait for locks and for the disk."""
        self.safeguard.step()
        self._inquiry.step(dispatcher)
        for slot in self.holds.slots_to_resume():
            dispatcher.try_unit(1 << slot % STRIPES, partial(self.holds.resume, slot))
        self._engine.journal.commit()

    def _pack(self, call: Call, keys: list[bytes], order: Order) -> Shipment:
        engine = self._engine
        if order.copy or not keys or engine.slot_holds.of(call.slot_of(keys[0])) is None:
            return Shipment(call, keys, order)
        if not call.may_block():
            raise CommandError(_CANNOT_WAIT)
        source = self.cluster.view.myself.id
        return Handover(call, keys, order, source, engine, self.safeguard, self._schedule)

    def _on_view(self, call: Call, old: View, new: View) -> None:
        self._inquiry.follow(new)
        self.holds.follow(call, new)
        strays.redirect_blocked(self._engine.blocking, self._routes, self._judge)
        strays.close_channels(self._broker, old, new)
        self._wake()

    def _on_hold(self, slot: int) -> None:
        self._inquiry.withdraw(slot)
        self.holds.settle(slot)

    def _on_message(self, channel: bytes, message: bytes, is_sharded: bool) -> None:
        self._broker.publish_now(SHARD if is_sharded else CHANNEL, channel, message)

    def _held_among(self, call: Call, lost: int) -> int:
        """Such a slot was taken in the middle of a move, so its keys here may be the only ones."""
        held = self._engine.slot_holds.all()
        return sum([1 << s for s in held if lost >> s & 1 and self.contents.count(call, s)])
