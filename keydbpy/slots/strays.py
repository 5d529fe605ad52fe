"""Clients that wait for a key, or listen to a shard channel, of a slot that is no longer here."""

from keydbpy.cluster.view import View
from keydbpy.engine.blocking import Blocking
from keydbpy.engine.routes import Routes
from keydbpy.pubsub.broker import SHARD, Broker
from keydbpy.slots.judge import Judge
from shards.routing import key_slot


def redirect_blocked(blocking: Blocking, routes: Routes, judge: Judge) -> None:
    for key in blocking.awaited_keys():
        slot = key_slot(key)
        for waiter, pending in () if routes.settled.has(slot) else blocking.waiters_at(key):
            error = judge.error_for_blocked(waiter.client, waiter.command, slot)
            if error is not None:
                pending.resolve(error)


def close_channels(broker: Broker, old: View, new: View) -> None:
    gone = old.shard_slots & ~new.shard_slots
    for channel in broker.names(SHARD) if gone else ():
        if gone >> key_slot(channel) & 1:
            broker.close(SHARD, channel)
