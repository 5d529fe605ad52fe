"""Brings the keys of a pipeline's next requests into the processor's cache, all together."""

from typing import Final

from keydbpy.engine.client import Client
from keydbpy.engine.dispatcher import Dispatcher
from shards.native import bit, item
from shards.routing import stripe_of

# Hashing a longer key a second time would cost more than its miss does.
_LONGEST_KEY: Final = 256
_MOST_KEYS: Final = 64


def prefetch(dispatcher: Dispatcher, client: Client, requests: list[list[bytes]]) -> None:
    """A stripe that is in use is left out. One miss is about a quarter of a pipelined GET."""
    named: list[bytes] = []
    for index in range(len(requests)):
        args = item(requests, index)
        command = dispatcher.find(client, args)
        if command is None or len(args) > _MOST_KEYS or not command.accepts(len(args)):
            continue
        if command.sole_key:
            named.append(item(args, command.sole_key))
        elif command.key_specs and len(named) < _MOST_KEYS:
            named += command.keys(args)
    stripes = [stripe_of(key) if len(key) <= _LONGEST_KEY else -1 for key in named]
    wanted = 0
    for stripe in stripes:
        wanted |= bit(stripe) if stripe >= 0 else 0
    call, holder = dispatcher.call, dispatcher.unit.holder
    call.db = client.db
    holder.take_those_free(wanted)
    try:
        for step in range(2):
            for index in range(len(named)):
                stripe = item(stripes, index)
                if stripe >= 0 and holder.held & bit(stripe):
                    call.table_in(stripe).prefetch(item(named, index), step)
    finally:
        holder.release()
