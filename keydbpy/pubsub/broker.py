"""Who listens to which channel, and the delivery of messages to them."""

from collections.abc import Callable
from typing import Final

from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.protocol.encoder import encode_reply
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.replies import Push
from keydbpy.pubsub.holding import Holding
from shards.native import Lock

# The kinds of subscription, which index the lists below.
CHANNEL: Final = 0
PATTERN: Final = 1
SHARD: Final = 2

_PREFIXES: Final = [b"", b"p", b"s"]
_MESSAGES: Final = [b"message", b"pmessage", b"smessage"]


class Subscriptions:
    """One client's names, by kind and in the order of subscription."""

    def __init__(self) -> None:
        self.names: Final[list[dict[bytes, None]]] = [{}, {}, {}]

    def count_shown(self, kind: int) -> int:
        """A confirmation counts shard channels apart from the other two kinds."""
        if kind == SHARD:
            return len(self.names[SHARD])
        return len(self.names[CHANNEL]) + len(self.names[PATTERN])


class Broker:
    """`_mutex` guards the tables and every client's `Subscriptions`.

    A unit's messages reach all their outboxes while it is held, so every subscriber sees one
    order. Only an outbox's and a mailbox's own mutexes are taken under it. The tables hold
    what connected clients have asked for, and the output limits bound what is delivered.
    """

    def __init__(self) -> None:
        # In a cluster: sends a kind, a channel and a message to the other nodes.
        self.relay: Callable[[int, bytes, bytes], None] | None = None
        self._mutex: Final = Lock()
        self._subscribers: Final[list[dict[bytes, dict[Client, None]]]] = [{}, {}, {}]
        self._matchers: Final[dict[bytes, Callable[[bytes], object]]] = {}
        self._held: Final[Holding[tuple[int, bytes, bytes]]] = Holding(self._deliver_batch)

    def subscribe(self, client: Client, kind: int, names: list[bytes]) -> list[Push]:
        """Returns the confirmations."""
        matchers = {name: matcher(name) for name in names} if kind == PATTERN else {}
        own = client.extension(Subscriptions)
        confirmations = []
        with self._mutex:
            self._matchers.update(matchers)
            for name in names:
                if name not in own.names[kind]:
                    own.names[kind][name] = None
                    self._subscribers[kind].setdefault(name, {})[client] = None
                    client.subscriptions += 1
                word = _PREFIXES[kind] + b"subscribe"
                confirmations.append(Push([word, name, own.count_shown(kind)]))
        return confirmations

    def unsubscribe(self, client: Client, kind: int, names: list[bytes]) -> list[Push]:
        """No names means all of that kind. Returns the confirmations."""
        own = client.extension(Subscriptions)
        word = _PREFIXES[kind] + b"unsubscribe"
        confirmations = []
        with self._mutex:
            for name in names or list(own.names[kind]):
                if name in own.names[kind]:
                    self._remove(client, own, kind, name)
                confirmations.append(Push([word, name, own.count_shown(kind)]))
        return confirmations or [Push([word, None, own.count_shown(kind)])]

    def close(self, kind: int, name: bytes) -> None:
        """From any thread: unsubscribe everyone, and tell them."""
        with self._mutex:
            for client in list(self._subscribers[kind].get(name, ())):
                own = client.extension(Subscriptions)
                self._remove(client, own, kind, name)
                client.push(Push([_PREFIXES[kind] + b"unsubscribe", name, own.count_shown(kind)]))

    def forget(self, client: Client) -> None:
        if client.subscriptions:
            for kind in (CHANNEL, PATTERN, SHARD):
                self.unsubscribe(client, kind, [])

    def names_of(self, client: Client, kind: int) -> list[bytes]:
        """From any thread."""
        own = client.existing_extension(Subscriptions)
        with self._mutex:
            return [] if own is None else list(own.names[kind])

    def names(self, kind: int) -> list[bytes]:
        with self._mutex:
            return list(self._subscribers[kind])

    def name_count(self, kind: int) -> int:
        return len(self._subscribers[kind])

    def subscriber_count(self, kind: int, name: bytes) -> int:
        return len(self._subscribers[kind].get(name, ()))

    def publish(self, call: Call, kind: int, channel: bytes, message: bytes) -> int:
        """Deliver once the unit commits. Returns how many subscriptions match now."""
        count = self.subscriber_count(kind, channel)
        if kind == CHANNEL and self._matchers:
            with self._mutex:
                for pattern in self._patterns_matching(channel):
                    count += len(self._subscribers[PATTERN][pattern])
        if count:
            self._held.add(call, (kind, channel, message))
        return count

    def publish_now(self, kind: int, channel: bytes, message: bytes) -> int:
        """For a message that belongs to no record. Returns how many copies were sent."""
        with self._mutex:
            return self._deliver(kind, channel, message)

    def _deliver_batch(self, batch: list[tuple[int, bytes, bytes]]) -> None:
        with self._mutex:
            for kind, channel, message in batch:
                self._deliver(kind, channel, message)

    def _deliver(self, kind: int, channel: bytes, message: bytes) -> int:
        count = 0
        clients = self._subscribers[kind].get(channel)
        if clients is not None:
            count += _send(clients, [_MESSAGES[kind], channel, message])
        if kind == CHANNEL and self._matchers:
            for pattern in self._patterns_matching(channel):
                words = [_MESSAGES[PATTERN], pattern, channel, message]
                count += _send(self._subscribers[PATTERN][pattern], words)
        return count

    def _patterns_matching(self, channel: bytes) -> list[bytes]:
        return [pattern for pattern, matches in self._matchers.items() if matches(channel)]

    def _remove(self, client: Client, own: Subscriptions, kind: int, name: bytes) -> None:
        del own.names[kind][name]
        client.subscriptions -= 1
        clients = self._subscribers[kind][name]
        del clients[client]
        if not clients:
            del self._subscribers[kind][name]
            if kind == PATTERN:
                del self._matchers[name]


def _send(clients: dict[Client, None], words: list[bytes]) -> int:
    """All outboxes share one encoding for each version of the protocol."""
    encoded: dict[int, bytes] = {}
    for client in clients:
        version = client.protocol
        if version not in encoded:
            encoded[version] = encode_reply(Push(words), version)
        client.link.push(encoded[version])
    return len(clients)
