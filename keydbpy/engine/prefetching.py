"""Brings the keys of a pipeline's next requests into the processor's cache, all together."""

from typing import Final

from keydbpy.engine.client import Client
from keydbpy.engine.dispatcher import Dispatcher
from shards.native import Counters, bit, item
from shards.routing import stripe_of

# Going over a longer key a second time would cost more than its miss does.
_LONGEST_KEY: Final = 256
_MOST_KEYS: Final = 64


class Prefetcher:
    """For one thread. A miss is about a quarter of a pipelined GET."""

    def __init__(self) -> None:
        self._keys: Final = [b""] * _MOST_KEYS
        self._stripes: Final = Counters(_MOST_KEYS)
        self._count = 0

    def prefetch(self, dispatcher: Dispatcher, client: Client, requests: list[list[bytes]]) -> None:
        """A stripe that is in use is left out."""
        self._count = wanted = 0
        for index in range(len(requests)):
            wanted |= self._note_keys(dispatcher, client, item(requests, index))
        call, holder = dispatcher.call, dispatcher.unit.holder
        call.db = client.db
        holder.take_those_free(wanted)
        try:
            for step in range(2):
                for index in range(self._count):
                    stripe = self._stripes.get(index)
                    if holder.held & bit(stripe):
                        call.table_in(stripe).prefetch(item(self._keys, index), step)
        finally:
            holder.release()

    def _note_keys(self, dispatcher: Dispatcher, client: Client, args: list[bytes]) -> int:
        """Returns their locks."""
        command = dispatcher.find(client, args)
        span = None if command is None else command.span
        if span is None:
            return 0
        locks, position, end = 0, span.first, span.end(args)
        while position < end and self._count < _MOST_KEYS:
            key = item(args, position)
            if len(key) <= _LONGEST_KEY:
                stripe = stripe_of(key)
                self._keys[self._count] = key
                self._stripes.put(self._count, stripe)
                self._count += 1
                locks |= bit(stripe)
            position += span.step
        return locks
