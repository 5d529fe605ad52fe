"""What a command's handler works with: the data, the time and its client."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Final, TypeVar

from keydbpy.config.config import Config
from keydbpy.datatypes.value import NO_DEADLINE, Stored, Value
from keydbpy.engine import events
from keydbpy.engine.blocking import Blocking, LineName, Waiter
from keydbpy.engine.client import Client
from keydbpy.engine.command import BY_INDEX
from keydbpy.engine.hook import Hook
from keydbpy.engine.pending import Pending
from keydbpy.engine.stats import Stats
from keydbpy.engine.status import ServerStatus
from keydbpy.engine.unit import Unit
from keydbpy.engine.watches import Watches
from keydbpy.keyspace.entries import KEEP_DEADLINE
from keydbpy.keyspace.keyspace import Keyspace, Stripe
from keydbpy.keyspace.table import Table
from keydbpy.protocol.replies import WRONG_TYPE, CommandError, Reply
from shards.clock import Clock
from shards.native import bit, item
from shards.routing import STRIPES, key_slot

V = TypeVar("V", bound=Value)
_LONGEST_REMEMBERED: Final = 1024
_LAST_STRIPE: Final = STRIPES - 1


class StillBlocked:
    """What a waiter's command returns when it is run again and finds nothing."""


STILL_BLOCKED: Final = StillBlocked()


class KeyHooks:
    """Listeners run with the key's stripe held, and `call.db` is its database."""

    def __init__(self) -> None:
        self.key_used: Final[Hook[Callable[[Call, bytes], None]]] = Hook()
        # Written, deleted, expired or evicted.
        self.key_changed: Final[Hook[Callable[[Call, bytes], None]]] = Hook()
        # (call, class of event, event, key)
        self.key_event: Final[Hook[Callable[[Call, int, bytes, bytes], None]]] = Hook()
        # Around a flush of the listed databases, but not a load. The second time it says True.
        self.emptying: Final[Hook[Callable[[Call, list[int], bool], None]]] = Hook()
        # A flush or a load has replaced their contents.
        self.flushed: Final[Hook[Callable[[Call, list[int]], None]]] = Hook()
        # Two databases were swapped.
        self.swapped: Final[Hook[Callable[[int, int], None]]] = Hook()
        # A job's key is about to be deleted for its deadline.
        self.job_expiring: Final[Hook[Callable[[Table, bytes], None]]] = Hook()
        # Drops a value's members that are past their deadline. Returns what is left to see.
        self.members_due: Final[Hook[Callable[[Call, bytes, Value], Value | None]]] = Hook()


class Call:
    """A thread's current command. All its locks are held, so a handler never waits.

    The dispatcher fills this object in and reuses it, so a handler must not keep it.
    """

    def __init__(
        self,
        unit: Unit,
        client: Client,
        stats: Stats,
        keyspace: Keyspace,
        config: Config,
        clock: Clock,
        status: ServerStatus,
        hooks: KeyHooks,
        watches: Watches,
        blocking: Blocking,
    ) -> None:
        self.unit: Final = unit
        self.stats: Final = stats
        self.keyspace: Final = keyspace
        self.config: Final = config
        self.clock: Final = clock
        self.status: Final = status
        self.hooks: Final = hooks
        self.watches: Final = watches
        self.blocking: Final = blocking
        self._stripes: Final = keyspace.stripes
        self._own_client: Final = client
        # Inside a script `client` is the script's, and `origin` the sender.
        self.client = client
        self.origin = client
        # A handler may set `db` to reach another database; that ends with the command.
        self.db = 0
        self.depth = 0
        self.writing = False
        self.retrying = False
        self.changes = 0
        self.recorded = False
        # While it is off, what the command itself does is left out of the journal.
        self.journaled = True
        self._routed_key = b""
        self._routed_slot = key_slot(b"")

    def now(self) -> int:
        """Unix ms. It stands still for the whole unit."""
        return self.unit.now

    # Reading. A key that is past its deadline is gone.

    def get(self, key: bytes) -> Stored | None:
        """In a write command the value may be changed in place, followed by `changed`."""
        table = self.table(key)
        value = self._look_up(table, key, self._time_of_use())
        if value is not None and self.hooks.key_used.active:
            self._count_use(key)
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
        return self._look_up(self.table(key), key, 0)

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
        if table.put(key, value, deadline, self._time_of_use()) and self.hooks.key_event.active:
            self.notify(key, events.NEW_KEY, b"new")
        if self.hooks.key_used.active:
            self._count_use(key)

    def remove(self, key: bytes) -> bool:
        table = self.table(key)
        return self._look_up(table, key, 0) is not None and table.remove(key)

    def set_deadline(self, key: bytes, when: int) -> None:
        self.table(key).set_deadline(key, max(when, 0))

    def clear_deadline(self, key: bytes) -> bool:
        return self.table(key).clear_deadline(key)

    def is_past(self, when: int) -> bool:
        """Whether a deadline that a command brings should delete the key at once."""
        return when <= self.now() and not (self.client.replaying or self.origin.importing)

    def changed(self, key: bytes, event_class: int, event: bytes) -> None:
        """Report a change: to the journal, watchers, waiters, caches and subscribers."""
        self.changes += 1
        if self.watches.count or self.blocking.count or self.hooks.key_changed.active:
            self.signal(key)
        if self.hooks.key_event.active:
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
        if self.watches.count:
            self.watches.touch(self.db, key)
        self._signal_gone_or_changed(key)

    def notify(self, key: bytes, event_class: int, event: bytes) -> None:
        """The part of `changed` that sends a keyspace event."""
        if self.hooks.key_event.active:
            for listener in self.hooks.key_event.listeners:
                listener(self, event_class, event, key)

    # The journal. A command that changed something is recorded as it was sent, unless it
    # calls `record`, which it must if it depends on the time or on chance.

    def is_recording(self) -> bool:
        """If not, a handler can spare itself the making of a record."""
        return self.unit.has_journal()

    def record(self, effect: list[bytes]) -> None:
        """Journal this in place of the command. It may be called several times."""
        self.recorded = True
        if self.journaled:
            self.unit.add_effect(self.db, effect)

    def add_effect(self, db: int, effect: list[bytes]) -> None:
        """Journal this as well as whatever the command records."""
        self.unit.add_effect(db, effect)

    def after_commit(self, task: Callable[[], None]) -> None:
        """Run `task` once the unit's record is appended, with its locks still held."""
        self.unit.after_commit(task)

    # Waiting.

    def may_block(self) -> bool:
        """False inside a transaction or a script, and for a replayed record."""
        return self.depth == 1 and not self.client.replaying

    def suspend(self, timeout_ms: int, on_timeout: Callable[[], Reply]) -> Pending:
        """Return this, and resolve it later from any thread. A timeout of 0 is none."""
        return self.blocking.suspend(self.client, timeout_ms, on_timeout)

    def block_on(
        self,
        keys: list[bytes],
        kind: type,
        timeout_ms: int,
        timeout_reply: Reply,
        args: list[bytes],
        wants: Sequence[Hashable] = (),
        wake_on_removal: bool = False,
    ) -> Reply:
        """Return this to have `args` run again when one of `keys` holds a `kind`.

        If waiters differ in what can serve them, `wants` says for each key what this one needs.
        """
        if self.retrying:
            return STILL_BLOCKED
        if not self.may_block():
            return timeout_reply
        wanted: dict[bytes, tuple[Hashable, ...]] = dict.fromkeys(keys, ())
        for key, want in zip(keys, wants, strict=False):
            wanted[key] += (want,)
        lines: dict[bytes, LineName] = {key: (self.db, kind, wanted[key]) for key in wanted}
        waiter = Waiter(
            self.client, BY_INDEX[self.client.last_command], args, lines, wake_on_removal
        )
        return self.blocking.add(waiter, timeout_ms, timeout_reply)

    def wake_waiters(self, key: bytes) -> None:
        """The part of `signal` that has blocked clients look again, once the unit commits."""
        if self.blocking.count and self.blocking.is_awaited(key):
            self.unit.note_ready(self.db, key)

    # Stripes. Only an exclusive command may reach a key that it did not declare.

    def route(self, key: bytes) -> int:
        """Its stripe."""
        return self.slot_of(key) & _LAST_STRIPE

    def slot_of(self, key: bytes) -> int:
        """A command asks for the same key several times in a row."""
        if key is not self._routed_key:
            if len(key) > _LONGEST_REMEMBERED:
                return key_slot(key)
            self._routed_slot = key_slot(key)
            self._routed_key = key
        return self._routed_slot

    def stripe(self, index: int) -> Stripe:
        if not self.unit.holder.held & bit(index):
            raise RuntimeError(f"stripe {index} was touched without its lock")
        return self._stripes[index]

    def table(self, key: bytes) -> Table:
        return self.table_in(self.route(key))

    def table_in(self, stripe: int) -> Table:
        return item(self.stripe(stripe).tables, self.db)

    # The server's own writes, which no command is around.

    def as_server(self, db: int = 0, writing: bool = False) -> None:
        self.client = self.origin = self._own_client
        self.db = db
        self.writing = writing
        self.depth = 0

    def commit(self) -> None:
        """End one record and start the next, with the same locks and time."""
        self.unit.commit(self.origin)

    def changed_by_server(self, key: bytes, count: int = 1) -> None:
        """Like `changed`, for a caller that sees to the journal and the event itself."""
        self.stats.changes += count
        self.signal(key)

    def expire(self, table: Table, key: bytes) -> None:
        self.stats.expired += 1
        if table.is_job(key):
            for listener in self.hooks.job_expiring.listeners:
                listener(table, key)
        self.discard(table, key, events.EXPIRED, b"expired")

    def discard(self, table: Table, key: bytes, event_class: int, event: bytes) -> None:
        """Delete a key on the server's own account: it expired or was evicted."""
        table.remove(key)
        self.add_effect(table.db, [b"DEL", key])
        self.stats.changes += 1
        self._signal_gone_or_changed(key)
        self.notify(key, event_class, event)

    def _look_up(self, table: Table, key: bytes, used_at: int) -> Stored | None:
        value = table.stored(key, used_at)
        if value is None:
            return None
        if table.deadline_count and self._has_expired(table, key):
            return None
        if isinstance(value, bytes):
            return value
        if self.writing:
            table.before_change(key)
        if not table.member_deadline_count:
            return value
        if isinstance(value, Value) and value.member_deadline != NO_DEADLINE:
            for members_due in self.hooks.members_due.listeners:
                if self.is_past(value.member_deadline):
                    return members_due(self, key, value)
        return value

    def _has_expired(self, table: Table, key: bytes) -> bool:
        if not table.is_past(key, self.now()) or self.client.replaying or self.origin.importing:
            return False
        if self.writing or not self.status.is_held:
            self.expire(table, key)
        return True

    def _time_of_use(self) -> int:
        """0 if none is to be noted. A key has room for when it was used, or for how often."""
        return 0 if self.origin.no_touch or self.hooks.key_used.active else self.unit.now // 1000

    def _count_use(self, key: bytes) -> None:
        if not self.origin.no_touch:
            for listener in self.hooks.key_used.listeners:
                listener(self, key)

    def _count_read(self, key: bytes, value: Stored | None) -> None:
        if value is None:
            self.stats.misses += 1
            if self.hooks.key_event.active:
                self.notify(key, events.KEY_MISS, b"keymiss")
        else:
            self.stats.hits += 1

    def _signal_gone_or_changed(self, key: bytes) -> None:
        self.wake_waiters(key)
        if self.hooks.key_changed.active:
            for listener in self.hooks.key_changed.listeners:
                listener(self, key)
