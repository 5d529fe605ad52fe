"""The one path that every command takes: find, admit, lock, run, journal, unlock."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeVar

from keydbpy.engine.admission import admit, reject
from keydbpy.engine.blocking import Waiter
from keydbpy.engine.call import STILL_BLOCKED, Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.client import Client
from keydbpy.engine.command import DECLARED, Command
from keydbpy.engine.engine import Engine
from keydbpy.engine.gates import PARKED
from keydbpy.engine.pending import Pending
from keydbpy.engine.stats import Stats
from keydbpy.log import Throttle, log
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply
from shards.locks import Holder
from shards.native import item, unix_microseconds
from shards.routing import STRIPES, stripe_of

T = TypeVar("T")
# A longer argument is more likely a script or a message than a key.
_LONGEST_PREFETCHED: Final = 256


class Dispatcher:
    """One thread's way into the engine.

    With `wake` it belongs to a worker: it never blocks, but answers `PARKED`, and `wake` is
    called when the script lock has come. Without, it blocks until it has its locks, unless
    `waits` is turned off.
    """

    def __init__(self, engine: Engine, wake: Callable[[], None] | None = None) -> None:
        self.engine: Final = engine
        self.holder: Final = Holder(engine.locks, wake)
        self.stats: Final = Stats()
        self.own_client: Final = engine.new_client()
        self.call: Final = Call(self)
        self.commands: Final = list(DECLARED.values())
        self.waits = wake is None
        # A worker sets these. The first serves its other connections from inside a long
        # script; the second asks for a turn at the script lock, to serve waiters.
        self.serve_others: Callable[[], None] | None = None
        self.ask_for_turn: Callable[[], None] | None = None
        self._catalog: Final = engine.catalog
        self._unrenamed_catalog: Final = engine.unrenamed_catalog
        self._last_name: bytes | None = None
        self._last_found: Command | None = None
        self._gates: Final = engine.gates
        self._hooks: Final = engine.hooks
        self._blocking: Final = engine.blocking
        self._journal: Final = engine.journal
        self._fault_lines: Final = Throttle(5, 60.0)
        engine.stats.append(self.stats)

    def dispatch(self, client: Client, args: list[bytes]) -> Reply:
        """Run one request as a unit of work. Besides a reply: a `Pending`, or a `NotYet`."""
        call = self.call
        command = self.find(client, args)
        if command is None:
            return reject(call, client, None, self._catalog.unknown(args))
        client.last_command = command.index
        if not command.accepts(len(args)):
            return reject(call, client, command, ErrorReply(wrong_arity(command.name)))
        while True:
            gates_version = self._gates.version
            verdict = admit(call, client, command, args)
            if verdict is not None:
                return verdict
            if not self._lock(client, command, args):
                return PARKED
            if gates_version == self._gates.version:
                break
            self._unlock()
        call.origin = client
        try:
            return self.run(client, command, args)
        finally:
            self.finish()

    def prefetch(self, client: Client, requests: list[list[bytes]]) -> None:
        """Ready the keys of a pipeline's next requests. Most have one as their first argument."""
        by_shard: list[list[bytes]] = [[] for _ in range(STRIPES)]
        for args in requests:
            key = item(args, 1) if len(args) > 1 else b""
            if 0 < len(key) <= _LONGEST_PREFETCHED:
                keys = item(by_shard, stripe_of(key))
                keys.append(key)
        for index in range(STRIPES):
            keys = item(by_shard, index)
            if keys and self.holder.try_shard(index):
                try:
                    self._prefetch_in(index, client, keys)
                finally:
                    self.holder.release()

    def find(self, client: Client, args: list[bytes]) -> Command | None:
        if client.replaying:
            return self._unrenamed_catalog.find(args)
        name = item(args, 0)
        if name is self._last_name:
            return self._last_found
        command = self._catalog.find(args)
        if command is not None and command.parent is None and not command.has_subcommands:
            self._last_name = name
            self._last_found = command
        return command

    def run(self, client: Client, command: Command, args: list[bytes]) -> Reply:
        """Run an admitted command in the current unit. Transactions and scripts nest here."""
        call = self.call
        outer_client, outer_db, outer_writing = call.client, call.db, call.writing
        outer_changes, outer_recorded = call.changes, call.recorded
        db = client.db
        call.client = client
        call.db = db
        call.writing = command.writes
        call.changes = 0
        call.recorded = False
        call.depth += 1
        if self._hooks.before_command.active:
            for before in self._hooks.before_command.listeners:
                before(call, command, args)

        started = unix_microseconds()
        call.unix_second = started // 1_000_000
        reply = self._invoke(command, args)
        microseconds = max(unix_microseconds() - started, 0)

        if call.changes:
            self.stats.changes += call.changes
            if not call.recorded and self._journal.active:
                call.add_effect(db, self._under_own_name(command, args))
        call.db = db
        self._account(command, args, reply, microseconds)
        call.depth -= 1
        call.client, call.db, call.writing = outer_client, outer_db, outer_writing
        call.changes, call.recorded = outer_changes, outer_recorded
        return reply

    def commit(self) -> None:
        """End the current unit but keep its locks: append its record, then let its news out."""
        call = self.call
        while call.owes:
            call.owes = False
            if call.effects:
                has_news = len(call.held_back) > 0 or self._blocking.has_ready
                call.origin.write_offset = self._journal.append(
                    call.effect_databases, call.effects, has_news
                )
                call.effects = []
                call.effect_databases = []
            if call.held_back:
                tasks = call.held_back
                call.held_back = []
                for task in tasks:
                    task()
        call.frozen_now = 0

    def finish(self) -> None:
        """End the current unit, serve the clients that it unblocked, and release its locks."""
        try:
            self.commit()
            while self._blocking.has_ready and self.holder.exclusive:
                for db, key in self._blocking.take_ready():
                    self._serve_waiters(db, key)
        finally:
            self._unlock()
        if self._blocking.has_ready and self.ask_for_turn is not None:
            self.ask_for_turn()

    def take_script_lock(self) -> bool:
        """Start an exclusive unit, which `finish` must end. False means `PARKED`."""
        if self.waits:
            return self.holder.wait_for_script_lock()
        return self.holder.try_script_lock()

    def begin(self, db: int = 0, writing: bool = False) -> Call:
        """Set the call up for the server's own work, in a unit whose locks are held."""
        call = self.call
        call.client = call.origin = self.own_client
        call.db = db
        call.writing = writing
        call.depth = 0
        call.unix_second = unix_microseconds() // 1_000_000
        return call

    def exclusively(self, work: Callable[[Call], T]) -> T:
        """Run `work` as an exclusive unit, on a dispatcher that waits or has the turn."""
        if not self.take_script_lock():
            raise RuntimeError("this dispatcher does not have the script lock")
        try:
            return work(self.begin())
        finally:
            self.finish()

    def _lock(self, client: Client, command: Command, args: list[bytes]) -> bool:
        if command.sole_key:
            key = item(args, command.sole_key)
            index = stripe_of(key)
            if self.holder.try_shard(index):
                if not (self._blocking.count and self._unblocks(client, command, [key])):
                    self.call.locked_key = key
                    self.call.locked_shard = index
                    return True
                self.holder.release()
        elif not command.exclusive:
            if not command.key_specs:
                return True
            keys = command.keys(args)
            if not keys:
                return True
            if self._lock_common_shard(client, keys):
                if not (self._blocking.count and self._unblocks(client, command, keys)):
                    return True
                self.holder.release()
        return self.take_script_lock()

    def _lock_common_shard(self, client: Client, keys: list[bytes]) -> bool:
        index = stripe_of(keys[0])
        for position in range(1, len(keys)):
            if stripe_of(keys[position]) != index:
                return False
        if not self.holder.try_shard(index):
            return False
        if len(keys) > 1:
            self._prefetch_in(index, client, keys)
        return True

    def _prefetch_in(self, held_shard: int, client: Client, keys: list[bytes]) -> None:
        self.call.db = client.db
        self.call.table_in(held_shard).prefetch(keys)

    def _unblocks(self, client: Client, command: Command, keys: list[bytes]) -> bool:
        if command.writes:
            for key in keys:
                if self._blocking.is_awaited(client.db, key):
                    return True
        return False

    def _unlock(self) -> None:
        self.call.locked_shard = -1
        self.holder.release()

    def _invoke(self, command: Command, args: list[bytes]) -> Reply:
        handler = command.handler
        try:
            if handler is None:
                raise CommandError(wrong_arity(command.name))
            return handler(self.call, args)
        except CommandError as error:
            return error.reply()
        except MemoryError:
            return ErrorReply("OOM the server could not allocate memory for this command")
        except Exception:
            if self._fault_lines.allows(self.engine.clock.monotonic()):
                log.exception("internal error in %s", command.name)
            return ErrorReply(f"ERR internal error in '{command.name}'; see the server's log")

    def _account(self, command: Command, args: list[bytes], reply: Reply, duration: int) -> None:
        call = self.call
        hooks = self._hooks
        if not call.retrying:
            self.stats.count_call(command.index, duration)
        if isinstance(reply, ErrorReply):
            self.stats.count_error(reply, command.index)
        if duration >= hooks.slow_microseconds and not (
            reply is STILL_BLOCKED or isinstance(reply, Pending)
        ):
            for on_slow in hooks.slow_command.listeners:
                on_slow(call, command, args, duration)
        if hooks.after_command.active:
            for after in hooks.after_command.listeners:
                after(call, command, args, reply)

    def _under_own_name(self, command: Command, args: list[bytes]) -> list[bytes]:
        if not self._catalog.has_renames:
            return args
        return [command.name.partition("|")[0].encode()] + args[1:]

    def _serve_waiters(self, db: int, key: bytes) -> None:
        for waiter in self._blocking.waiters(db, key):
            value = self.begin(db).find(key)
            if isinstance(value, waiter.kind) or waiter.wake_on_removal:
                self._serve(waiter)
        self.commit()

    def _serve(self, waiter: Waiter) -> None:
        """Run a blocked command again, as a unit of its own. A timeout waits for the outcome."""
        call = self.call
        pending = waiter.pending
        client = pending.client
        with pending.lock:
            if pending.done or client.link.has_left():
                return
            reply: Reply = client.user.refusal(client, waiter.command, waiter.args)
            if reply is None:
                call.origin = client
                call.retrying = True
                try:
                    reply = self.run(client, waiter.command, waiter.args)
                finally:
                    call.retrying = False
                self.commit()
            if reply is STILL_BLOCKED:
                return
            pending.done = True
        pending.deliver(reply)
