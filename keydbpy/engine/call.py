"""What a command's handler works with: the data, the time and its client."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, TypeVar

from keydbpy.datatypes.value import NO_DEADLINE, Stored, Value
from keydbpy.engine import events
from keydbpy.engine.blocking import Waiter
from keydbpy.engine.command import Command
from keydbpy.engine.pending import Pending
from keydbpy.keyspace.entries import KEEP_DEADLINE
from keydbpy.keyspace.keyspace import Stripe
from keydbpy.keyspace.table import Table
from keydbpy.protocol.replies import WRONG_TYPE, CommandError, Reply
from shards.native import item
from shards.routing import STRIPES, stripe_of

if TYPE_CHECKING:
    from keydbpy.engine.dispatcher import Dispatcher

T = TypeVar("T")
V = TypeVar("V", bound=Value)


class StillBlocked:
    """What a waiter's command returns when it is run again and finds nothing."""


STILL_BLOCKED: Final = StillBlocked()


class Call:
    """One thread's current command, within its current unit of work.

    A unit is what the journal records as one: a command, a transaction, a script or a job's
    run. The dispatcher fills this object in and reuses it, so a handler must not keep it.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        engine = dispatcher.engine
        client = dispatcher.own_client
        self.dispatcher: Final = dispatcher
        self.engine: Final = engine
        self.holder: Final = dispatcher.holder
        self.stats: Final = dispatcher.stats
        self._shards: Final = engine.keyspace.stripes
        self.hooks: Final = engine.hooks
        self.gates: Final = engine.gates
        self._journal: Final = engine.journal
        self._watches: Final = engine.watches
        self._blocking: Final = engine.blocking
        self._services: Final = engine.services
        self._clock: Final = engine.clock

        # The command. Inside a script `client` is the script's, and `origin` the sender.
        self.client = client
        self.origin = client
        # A handler may set `db` to reach another database; that ends with the command.
        self.db = 0
        self.depth = 0
        self.writing = False
        self.retrying = False
        self.changes = 0
        self.recorded = False
        self.unix_second = 0
        # The key whose shard the dispatcher has locked, which need not be routed again.
        self.locked_key = b""
        self.locked_shard = -1

        # The unit.
        self.frozen_now = 0
        self.owes = False
        self.effects: list[list[bytes]] = []
        self.effect_databases: list[int] = []
        self.held_back: list[Callable[[], None]] = []

    def now(self) -> int:
        """Unix ms. It stands still for the whole unit."""
        if self.frozen_now == 0:
            self.frozen_now = self._clock.now_ms()
        return self.frozen_now

    def service(self, kind: type[T]) -> T:
        found: T = self._services[kind]
        return found

    # Reading. A key that is past its deadline is gone.

    def get(self, key: bytes) -> Stored | None:
        """In a write command the value may be changed in place, followed by `changed`."""
        table = self.table(key)
        value = self._look_up(table, key)
        if value is not None:
            self._touch(table, key)
        if not self.writing:
            self._count_read(key, value)
        return value

    def string(self, key: bytes) -> bytes | None:
        value = self.get(key)
        if value is None or isinstance(value, bytes):
            return value
        if isinstance(value, bytearray):
            return bytes(value)
        raise CommandError(WRONG_TYPE)

    def typed(self, key: bytes, kind: type[V]) -> V | None:
        value = self.get(key)
        if value is None or isinstance(value, kind):
            return value
        raise CommandError(WRONG_TYPE)

    def peek(self, key: bytes) -> Stored | None:
        """Like `get`, but it does not count as a use of the key."""
        value = self.find(key)
        if not self.writing:
            self._count_read(key, value)
        return value

    def find(self, key: bytes) -> Stored | None:
        """Like `peek`, but it counts neither a hit nor a miss."""
        return self._look_up(self.table(key), key)

    def deadline(self, key: bytes) -> int:
        """Of a key that was just found: Unix ms, or NO_DEADLINE."""
        return self.table(key).deadline(key)

    # Writing.

    def put(self, key: bytes, value: Stored, keep_deadline: bool = False) -> None:
        self.put_until(key, value, KEEP_DEADLINE if keep_deadline else NO_DEADLINE)

    def put_until(self, key: bytes, value: Stored, deadline: int) -> None:
        table = self.table(key)
        if table.deadline_count:
            self._has_expired(table, key)
        if table.put(key, value, deadline) and self.hooks.key_event.active:
            self.notify(key, events.NEW_KEY, b"new")
        self._touch(table, key)

    def remove(self, key: bytes) -> bool:
        table = self.table(key)
        return self._look_up(table, key) is not None and table.remove(key)

    def set_deadline(self, key: bytes, when: int) -> None:
        self.table(key).set_deadline(key, max(when, 0))

    def clear_deadline(self, key: bytes) -> bool:
        return self.table(key).clear_deadline(key)

    def is_past(self, when: int) -> bool:
        """Whether a deadline that a command brings should delete the key at once."""
        return when <= self.now() and not self.client.replaying

    def changed(self, key: bytes, event_class: int, event: bytes) -> None:
        """Report a change: to the journal, watchers, waiters, caches and subscribers."""
        self.changes += 1
        self.signal(key)
        self.notify(key, event_class, event)

    def shrunk(self, key: bytes, value: Value, event_class: int, event: bytes) -> None:
        """`changed`, for a collection that is to be deleted if it is now empty."""
        empty = value.length() == 0
        if empty:
            self.table(key).remove(key)
        self.changed(key, event_class, event)
        if empty:
            self.notify(key, events.GENERIC, b"del")

    def count_change(self, count: int = 1) -> None:
        """The part of `changed` that gets the command journaled."""
        self.changes += count

    def signal(self, key: bytes) -> None:
        """The part of `changed` that tells watchers, waiters and caches."""
        if self._watches.count:
            self._watches.touch(self.db, key)
        self._signal_gone_or_changed(key)

    def notify(self, key: bytes, event_class: int, event: bytes) -> None:
        """The part of `changed` that sends a keyspace event."""
        if self.hooks.key_event.active:
            for listener in self.hooks.key_event.listeners:
                listener(self, event_class, event, key)

    # The journal. A command that changed something is recorded as it was sent, unless it
    # calls `record`, which it must if it depends on the time or on chance.

    def record(self, effect: list[bytes]) -> None:
        """Journal this in place of the command. It may be called several times."""
        self.recorded = True
        self.add_effect(self.db, effect)

    def add_effect(self, db: int, effect: list[bytes]) -> None:
        """Journal this as well as whatever the command records."""
        if self._journal.active:
            self.effects.append(effect)
            self.effect_databases.append(db)
            self.owes = True

    def after_commit(self, task: Callable[[], None]) -> None:
        """Run `task` once the unit's record is appended, with its locks still held."""
        self.held_back.append(task)
        self.owes = True

    # Waiting.

    def may_block(self) -> bool:
        """False inside a transaction or a script, and for a replayed record."""
        return self.depth == 1 and not self.client.replaying

    def block_on(
        self,
        keys: list[bytes],
        kind: type,
        timeout_ms: int,
        timeout_reply: Reply,
        args: list[bytes],
        wake_on_removal: bool = False,
    ) -> Reply:
        """Return this to have `args` run again when one of `keys` holds a `kind`."""
        if self.retrying:
            return STILL_BLOCKED
        if not self.may_block():
            return timeout_reply
        for key in keys:
            self.stripe(key)
        command: Command = self.dispatcher.commands[self.client.last_command]
        pending = Pending(self.client, timeout_ms, lambda: timeout_reply)
        self._blocking.add(Waiter(pending, command, args, keys, kind, wake_on_removal))
        return pending

    # Shards. Only an exclusive command may reach a key that it did not declare.

    def stripe(self, key: bytes) -> Stripe:
        if key is self.locked_key and self.locked_shard >= 0:
            return self._shards[self.locked_shard]
        index = stripe_of(key)
        self.holder.take_shard(index)
        return self._shards[index]

    def table(self, key: bytes) -> Table:
        return item(self.stripe(key).tables, self.db)

    def table_in(self, shard_index: int) -> Table:
        self.holder.take_shard(shard_index)
        return item(self._shards[shard_index].tables, self.db)

    def lock_everything(self) -> None:
        for index in range(STRIPES):
            self.holder.take_shard(index)

    # The server's own writes, which no command is around.

    def visit(self, table: Table, key: bytes, now: int) -> Stored | None:
        """Under the script lock: start a unit at time `now` that may change this key's value."""
        self.holder.take_shard(table.stripe)
        self.db = table.db
        self.writing = True
        self.frozen_now = now
        return self._look_up(table, key)

    def changed_by_server(self, key: bytes, count: int = 1) -> None:
        """Like `changed`, for a caller that sees to the journal and the event itself."""
        self.stats.changes += count
        self.signal(key)

    def expire(self, table: Table, key: bytes) -> None:
        self.stats.expired += 1
        self.discard(table, key, events.EXPIRED, b"expired")

    def discard(self, table: Table, key: bytes, event_class: int, event: bytes) -> None:
        """Delete a key on the server's own account: it expired or was evicted."""
        table.remove(key)
        self.add_effect(table.db, [b"DEL", key])
        self.stats.changes += 1
        self._signal_gone_or_changed(key)
        self.notify(key, event_class, event)

    def _look_up(self, table: Table, key: bytes) -> Stored | None:
        value = table.get(key)
        if value is None:
            return None
        if table.deadline_count and self._has_expired(table, key):
            return None
        if isinstance(value, bytes):
            return value
        if self.writing:
            table.before_change(key)
        if isinstance(value, Value) and value.member_deadline != NO_DEADLINE:
            members_due = self.hooks.members_due
            if members_due is not None and self.is_past(value.member_deadline):
                return members_due(self, key, value)
        return value

    def _has_expired(self, table: Table, key: bytes) -> bool:
        if not table.is_past(key, self.now()) or self.client.replaying:
            return False
        if self.writing or not self.engine.expiry_holds:
            self.expire(table, key)
        return True

    def _touch(self, table: Table, key: bytes) -> None:
        if self.origin.no_touch:
            return
        if self.hooks.key_used.active:
            # A key has room for how often it is used, or for when.
            for listener in self.hooks.key_used.listeners:
                listener(self, key)
        else:
            table.touch(key, self.unix_second)

    def _count_read(self, key: bytes, value: Stored | None) -> None:
        if value is None:
            self.stats.misses += 1
            if self.hooks.key_event.active:
                self.notify(key, events.KEY_MISS, b"keymiss")
        else:
            self.stats.hits += 1

    def _signal_gone_or_changed(self, key: bytes) -> None:
        if self._blocking.count:
            self._blocking.signal(self.db, key)
        if self.hooks.key_changed.active:
            for listener in self.hooks.key_changed.listeners:
                listener(self, key)
