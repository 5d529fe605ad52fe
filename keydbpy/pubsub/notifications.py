"""Publishes keyspace events."""

from typing import Final

from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.hooks import Hooks
from keydbpy.pubsub.broker import CHANNEL, PATTERN, Broker

_CLASSES: Final = {
    "g": events.GENERIC,
    "$": events.STRING,
    "l": events.LIST,
    "s": events.SET,
    "h": events.HASH,
    "z": events.ZSET,
    "x": events.EXPIRED,
    "e": events.EVICTED,
    "t": events.STREAM,
    "d": events.MODULE,
    "m": events.KEY_MISS,
    "n": events.NEW_KEY,
}


class Notifications:
    def __init__(self, hooks: Hooks, broker: Broker) -> None:
        self._hooks: Final = hooks
        self._broker: Final = broker
        self._classes = 0
        self._by_key = False
        self._by_event = False

    def choose(self, letters: str) -> None:
        self._classes = sum([bit for letter, bit in _CLASSES.items() if letter in letters])
        self._by_key = "K" in letters
        self._by_event = "E" in letters
        wanted = self._by_event or (self._by_key and self._classes != 0)
        self._hooks.key_event.listen(self._publish, wanted)

    def _publish(self, call: Call, event_class: int, event: bytes, key: bytes) -> None:
        broker = self._broker
        # An event without a class, such as a job's run, needs only the letter E.
        if not (event_class & self._classes if event_class else self._by_event):
            return
        if not (broker.name_count(CHANNEL) or broker.name_count(PATTERN)):
            return
        if self._by_key:
            broker.publish(call, CHANNEL, b"__keyspace@%d__:%b" % (call.db, key), event)
        if self._by_event:
            broker.publish(call, CHANNEL, b"__keyevent@%d__:%b" % (call.db, event), key)
