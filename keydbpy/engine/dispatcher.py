"""The one path that every command takes: find, admit, lock, run, journal, unlock."""

from collections.abc import Callable
from typing import Any, Final, TypeVar

from keydbpy.engine.admission import Admission, reject
from keydbpy.engine.call import STILL_BLOCKED, Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.engine.engine import Engine
from keydbpy.engine.entrance import Entrance
from keydbpy.engine.gates import PARKED
from keydbpy.engine.handlers import Handlers
from keydbpy.engine.pending import Pending
from keydbpy.engine.router import Router
from keydbpy.engine.stats import Stats
from keydbpy.engine.unit import Unit
from keydbpy.engine.waking import serve_waiters
from keydbpy.log import Throttle, log
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply
from shards.locks import EVERYTHING, Holder
from shards.native import item
from shards.waiting import Waiting

T = TypeVar("T")
_PLACES: Final = 256


class Dispatcher:
    """One thread's way into the engine.

    A worker's never blocks, but answers `PARKED`. Any other sleeps until it has its locks.
    """

    def __init__(self, engine: Engine, waiting: Waiting | None = None, worker: int = -1) -> None:
        waiting = waiting or Waiting()
        holder = Holder(engine.locks, waiting.wake, waiting.parks)
        seat = engine.locks.seat(worker + 1)
        self.engine: Final = engine
        self.stats: Final = Stats()
        self.unit: Final = Unit(holder, waiting, seat, engine.journal, engine.status, engine.clock)
        self.call: Final = Call(
            self.unit, engine.clients.new(), self.stats, engine.keyspace, engine.config,
            engine.clock, engine.status, engine.hooks, engine.watches, engine.blocking,
        )  # fmt: skip
        self.handlers: Final = Handlers(engine.wiring, self)
        self.entrance: Final = Entrance(self.call, engine.transits)
        self.gates: Final = engine.gates
        self.router: Final = (
            None
            if engine.routes is None
            else Router(engine.routes, self.call, self.handlers, self.entrance)
        )
        self._admission: Final = Admission(self.call, engine.gates, self.handlers, self.router)
        self._catalog: Final = engine.catalog
        self._unrenamed_catalog: Final = engine.unrenamed_catalog
        # Recent names and their commands, each in the place that `_place_of` gives it.
        self._names: Final = [b""] * _PLACES
        self._found: Final[list[Any]] = [None] * _PLACES
        self._hooks: Final = engine.hooks
        self._journal: Final = engine.journal
        self._fault_lines: Final = Throttle(5, 60.0)
        engine.stats.append(self.stats)
        engine.dispatchers[self.call] = self
        engine.wiring.supply_each(Dispatcher, lambda dispatcher: dispatcher)

    def dispatch(self, client: Client, args: list[bytes]) -> Reply:
        """Run one request as a unit of work. Besides a reply: a `Pending`, or a `NotYet`."""
        call = self.call
        command = self.find(client, args)
        if command is None:
            return reject(call, client, None, self._catalog.unknown(args))
        client.last_command = command.index
        if not command.accepts(len(args)):
            return reject(call, client, command, ErrorReply(wrong_arity(command.name)))
        if self._hooks.before_request.active and not self._prepare_for(client, command):
            return PARKED
        try:
            verdict = self._enter(client, command, args)
            if self.unit.holder.ticket is not None and verdict is not PARKED:
                self.unit.holder.end_wait()
            return self.run(client, command, args) if verdict is None else verdict
        finally:
            self.finish()

    def find(self, client: Client, args: list[bytes]) -> Command | None:
        if client.replaying and self._catalog.has_renames:
            return self._unrenamed_catalog.find(args)
        name = item(args, 0)
        place = _place_of(name)
        command: Command | None = item(self._found, place)
        known: bytes = item(self._names, place)
        if name == known:
            return command
        command = self._catalog.find(args)
        if command is not None and command.parent is None and not command.has_subcommands:
            self._names[place], self._found[place] = name, command
        return command

    def forget_names(self) -> None:
        """After a change to the catalog."""
        self._names[:], self._found[:] = [b""] * _PLACES, [None] * _PLACES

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
        try:
            if self._hooks.before_command.active:
                for before in self._hooks.before_command.listeners:
                    before(call, command, args)
            started = (
                self.unit.now_us if call.depth == 1 and not call.retrying else call.clock.now_us()
            )
            reply = self._invoke(command, args)
            microseconds = max(call.clock.now_us() - started, 0)
            if call.changes:
                self.stats.changes += call.changes
                if self._journal.active and call.journaled and not call.recorded:
                    self.unit.add_effect(db, self._under_own_name(command, args))
            call.db = db
            self._account(command, args, reply, microseconds)
            return reply
        finally:
            call.depth -= 1
            call.client, call.db, call.writing = outer_client, outer_db, outer_writing
            call.changes, call.recorded = outer_changes, outer_recorded

    def finish(self) -> None:
        """End the current unit, serve the clients that it unblocked, and release its locks."""
        unit = self.unit
        try:
            if unit.owes:
                unit.commit(self.call.origin)
            if unit.ready is not None:
                serve_waiters(self.call, self.entrance, self.run)
        finally:
            unit.release()

    def try_unit(self, needs: int, work: Callable[[Call], object]) -> bool:
        """Run the server's own work as a unit. False if it is to be parked."""
        try:
            if self.entrance.enter(needs) is PARKED:
                return False
            self.unit.holder.end_wait()
            self.call.as_server()
            work(self.call)
            return True
        finally:
            self.finish()

    def exclusively(self, work: Callable[[Call], T]) -> T:
        """Run `work` with every lock held, on a dispatcher that waits."""
        results: list[T] = []
        self.try_unit(EVERYTHING, lambda call: results.append(work(call)))
        return results[0]

    def _prepare_for(self, client: Client, command: Command) -> bool:
        if client.replaying or not client.authenticated:
            return True
        try:
            for listener in self._hooks.before_request.listeners:
                if listener(self.call, command) is PARKED:
                    return False
            return True
        finally:
            self.finish()

    def _enter(self, client: Client, command: Command, args: list[bytes]) -> Reply:
        """Admit, lock and route. None once the unit has begun."""
        call, entrance = self.call, self.entrance
        while True:
            call.client = call.origin = client
            gates_version = self.gates.version
            verdict = self._admission.verdict(client, command, args)
            if verdict is not None:
                return verdict
            verdict = entrance.enter(self.handlers.locks_of(call, command, args))
            if verdict is None and entrance.must_check_keys():
                verdict = entrance.check_keys(self.handlers.keys_of(call, command, args))
            if verdict is PARKED and entrance.needs_slow_lock() and not client.replaying:
                for listener in self._hooks.behind_script.listeners:
                    if (reply := listener(call, command, args)) is not None:
                        return reply
                if entrance.needs_overdue_lock():
                    return reject(call, client, command, call.status.busy_error)
            sleeps = verdict is PARKED and not self.unit.waiting.parks
            if not sleeps and (verdict is not None or gates_version == self.gates.version):
                if self.router is not None and verdict is None:
                    return self.router.verdict(client, command, args)
                return verdict
            self.unit.release()
            if sleeps:
                self.unit.wait()

    def _invoke(self, command: Command, args: list[bytes]) -> Reply:
        try:
            if command.handler is None:
                raise CommandError(wrong_arity(command.name))
            return self.handlers.of(command)(self.call, args)
        except CommandError as error:
            return error.reply()
        except MemoryError:
            return ErrorReply("OOM the server could not allocate memory for this command")
        except Exception:
            if self._fault_lines.allows(self.call.clock.monotonic()):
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


def _place_of(name: bytes) -> int:
    """Far cheaper than Python's hash, and it keeps most commands apart."""
    size = len(name)
    if size < 2:
        return 0
    return (name[0] * 31 + name[1] * 7 + name[size - 2] * 3 + name[size - 1] + size) & _PLACES - 1
