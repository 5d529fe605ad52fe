"""Client-side caching: who has read which key, and telling them when it changes."""

from collections import OrderedDict
from dataclasses import dataclass, field

from keydbpy.engine import events
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.engine.engine import Engine
from keydbpy.protocol.replies import Push, Reply
from keydbpy.pubsub.holding import Holding
from shards.native import Lock

# After the limit is lowered, the table shrinks by this many keys at a time.
_EVICTIONS_PER_STEP = 1000


@dataclass(eq=False)
class Tracker:
    """One client's choices. Its own worker changes them."""

    client: Client
    redirect: int = 0
    broadcast: bool = False
    opt_in: bool = False
    opt_out: bool = False
    no_loop: bool = False
    # By CLIENT CACHING, for the next command.
    default_reversed: bool = False
    redirect_broken: bool = False
    prefixes: list[bytes] = field(default_factory=list)

    def wants_reads(self) -> bool:
        if self.broadcast:
            return False
        return (
            self.default_reversed if self.opt_in else not (self.opt_out and self.default_reversed)
        )


@dataclass
class _Change:
    # None stands for every key.
    key: bytes | None
    readers: set[int]
    writer: int


class Tracking:
    """`_mutex` guards the tables, and only a hook's own mutex is taken while it is held.

    A read is noted with the key's stripe held, so no change can slip in before it. Keys are
    tracked by name, whatever their database. `tracking-table-max-keys` bounds `_readers`.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._mutex = Lock()
        self._max_keys = 0
        self._trackers: dict[int, Tracker] = {}
        self._readers: OrderedDict[bytes, set[int]] = OrderedDict()
        self._item_count = 0
        self._by_prefix: dict[bytes, set[int]] = {}
        self._prefix_lengths: set[int] = set()
        self._held: Holding[_Change] = Holding(self._announce)

    def tracker_of(self, client: Client) -> Tracker | None:
        return self._trackers.get(client.id)

    def start(self, tracker: Tracker) -> None:
        """It takes the place of the client's earlier tracker, whose prefixes it must include."""
        with self._mutex:
            self._trackers[tracker.client.id] = tracker
            for prefix in tracker.prefixes:
                self._by_prefix.setdefault(prefix, set()).add(tracker.client.id)
                self._prefix_lengths.add(len(prefix))
            self._listen(True)

    def stop(self, client: Client) -> None:
        if client.id not in self._trackers:
            return
        with self._mutex:
            prefixes = self._trackers.pop(client.id).prefixes
            for prefix in prefixes:
                self._by_prefix[prefix].discard(client.id)
                if not self._by_prefix[prefix]:
                    del self._by_prefix[prefix]
            if prefixes:
                self._prefix_lengths = {len(prefix) for prefix in self._by_prefix}
            if not self._trackers:
                self._listen(False)
                self._forget_keys()

    def set_limit(self, max_keys: int) -> None:
        self._max_keys = max_keys
        self.shrink()

    def shrink(self) -> None:
        """Forget the oldest keys that are over the limit, and tell their readers to as well."""
        for _ in range(_EVICTIONS_PER_STEP):
            with self._mutex:
                if not 0 < self._max_keys < len(self._readers):
                    return
                key, readers = self._readers.popitem(last=False)
                self._item_count -= len(readers)
            self._tell_readers(_Change(key, readers, writer=0))

    def client_count(self) -> int:
        return len(self._trackers)

    def info(self) -> dict[str, object]:
        return {
            "tracking_total_keys": len(self._readers),
            "tracking_total_items": self._item_count,
            "tracking_total_prefixes": len(self._by_prefix),
        }

    def _listen(self, wanted: bool) -> None:
        hooks = self._engine.hooks
        hooks.after_command.listen(self._after_command, wanted)
        hooks.key_changed.listen(self._key_changed, wanted)
        hooks.key_event.listen(self._key_event, wanted)
        hooks.flushed.listen(self._flushed, wanted)

    def _after_command(self, call: Call, command: Command, args: list[bytes], reply: Reply) -> None:
        if command.name == "swapdb" and call.changes:
            self._flushed(call, [])
        tracker = self._trackers.get(call.origin.id)
        if tracker is None:
            return
        # A script's own commands are tracked, not the keys that it declares.
        reads = command.flags & flag.READONLY and "scripting" not in command.categories
        if reads and tracker.wants_reads():
            for key in command.keys(args):
                self._note_read(tracker.client.id, key)
        outermost = call.depth == 1 and call.origin.transaction is None
        if outermost and not command.name.startswith("client|"):
            tracker.default_reversed = False

    def _note_read(self, client_id: int, key: bytes) -> None:
        with self._mutex:
            readers = self._readers.setdefault(key, set())
            before = len(readers)
            if before > 2 * len(self._trackers):
                readers.intersection_update(self._trackers)
            readers.add(client_id)
            self._item_count += len(readers) - before
        if 0 < self._max_keys < len(self._readers):
            self.shrink()

    def _key_changed(self, call: Call, key: bytes) -> None:
        with self._mutex:
            readers = self._readers.pop(key, set())
            self._item_count -= len(readers)
        if readers or self._by_prefix:
            self._held.add(call, _Change(key, readers, call.origin.id))

    def _key_event(self, call: Call, event_class: int, event: bytes, key: bytes) -> None:
        """NOLOOP must not hide an expiry from the client whose command happened to cause it."""
        if event_class & (events.EXPIRED | events.EVICTED):
            change = self._held.latest(call)
            if change is not None and change.key == key:
                change.writer = 0

    def _flushed(self, call: Call, databases: list[int]) -> None:
        with self._mutex:
            self._forget_keys()
            everyone = set(self._trackers)
        self._held.add(call, _Change(None, everyone, writer=0))

    def _forget_keys(self) -> None:
        self._readers = OrderedDict()
        self._item_count = 0

    def _announce(self, changes: list[_Change]) -> None:
        for change in changes:
            self._tell_readers(change)
        if self._by_prefix:
            for (tracker, _), keys in self._broadcasts(changes).items():
                self._send(tracker, list(keys))

    def _tell_readers(self, change: _Change) -> None:
        for client_id in change.readers:
            tracker = self._trackers.get(client_id)
            if tracker is None:
                continue
            if change.key is None:
                self._send(tracker, None)
            elif not tracker.broadcast and _is_news(change, tracker):
                self._send(tracker, [change.key])

    def _broadcasts(self, changes: list[_Change]) -> dict[tuple[Tracker, bytes], dict[bytes, None]]:
        """A unit's keys, as one message for each client and prefix."""
        messages: dict[tuple[Tracker, bytes], dict[bytes, None]] = {}
        with self._mutex:
            for change in changes:
                if change.key is None:
                    continue
                for prefix in {change.key[:length] for length in self._prefix_lengths}:
                    for client_id in self._by_prefix.get(prefix, ()):
                        tracker = self._trackers[client_id]
                        if _is_news(change, tracker):
                            messages.setdefault((tracker, prefix), {})[change.key] = None
        return messages

    def _send(self, tracker: Tracker, keys: list[bytes] | None) -> None:
        client = tracker.client
        target = self._engine.clients.find(tracker.redirect) if tracker.redirect else client
        if target is None or (tracker.redirect and target.link.has_left()):
            tracker.redirect_broken = True
            if client.protocol == 3:
                client.push(Push([b"tracking-redir-broken", tracker.redirect]))
        elif target.protocol == 3:
            target.push(Push([b"invalidate", keys]))
        elif tracker.redirect and target.subscriptions:
            target.push(Push([b"message", b"__redis__:invalidate", keys]))


def _is_news(change: _Change, tracker: Tracker) -> bool:
    return not (tracker.no_loop and change.writer == tracker.client.id)
