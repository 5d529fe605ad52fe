"""One run of a script: the commands that it may send, and when it must stop."""

from collections.abc import Callable
from typing import Final

from keydbpy.acl.users import AclUser
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.gates import Cause
from keydbpy.engine.stats import REJECTED
from keydbpy.log import log, shown
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply
from keydbpy.scripting.programs import Function, Program
from keydbpy.scripting.watchdog import Watchdog
from shards.locks import ALL_STRIPES, SCRIPT_LOCK

_NEVER: Final = float("inf")
# From then on a script can be killed, and its thread serves other connections too.
_LONG_SECONDS: Final = 0.01
_SERVE_EVERY_SECONDS: Final = 0.001
# Named here so that compiled code can hold them as C numbers.
_WRITE: Final = flag.WRITE
_DENYOOM: Final = flag.DENYOOM
_NOSCRIPT: Final = flag.NOSCRIPT
_MAY_REPLICATE: Final = flag.MAY_REPLICATE

KILLED: Final = b"ERR The run was ended by JOB KILL"
_UNKNOWN: Final = ErrorReply("ERR Unknown Redis command called from script")
_ARITY: Final = ErrorReply("ERR Wrong number of args calling Redis command from script")
_NOT_ALLOWED: Final = ErrorReply("ERR This Redis command is not allowed from script")
_READ_ONLY: Final = ErrorReply("ERR Write commands are not allowed from read-only scripts.")
_UNDECLARED_KEY: Final = ErrorReply(
    "ERR This script may only touch the keys that it declares (declared-keys, or script-keys)"
)
_STALE: Final = ErrorReply("ERR Can not execute the command on a stale replica")
_UNKILLABLE: Final = (
    "UNKILLABLE Sorry the script already executed write commands against the dataset. You can "
    "either wait the script termination or kill the server in a hard way using the SHUTDOWN "
    "NOSAVE command."
)


class JobContext:
    """What a job's script sees as `redis.job`, and what happens to the job meanwhile."""

    def __init__(
        self,
        name: bytes,
        db: int,
        due: int,
        attempt: int,
        zone: bytes,
        date_and_time: Callable[[int, bytes], tuple[bytes, bytes]],
    ) -> None:
        self.name: Final = name
        self.db: Final = db
        self.due: Final = due
        self.attempt: Final = attempt
        self.zone: Final = zone
        self.date_and_time: Final = date_and_time
        # By its time limit or by JOB KILL.
        self.is_stopped = False
        self.is_to_pause = False


class Run:
    """Lives on one thread. Once it is long, others may read it, and `kill` it."""

    def __init__(
        self,
        watchdog: Watchdog,
        call: Call,
        dispatcher: Dispatcher | None,
        client: Client,
        program: Program,
    ) -> None:
        """A library's own code sends no commands, and needs no dispatcher."""
        self._watchdog: Final = watchdog
        self._call: Final = call
        self._dispatcher: Final = dispatcher
        self.client: Final = client
        self.program: Final = program
        self.request: list[bytes] | None = None
        self.job: JobContext | None = None
        self.started: Final = call.clock.monotonic()
        self.names_no_key = False
        # For a script that has promised to keep to its keys: those.
        self.declared_keys: frozenset[bytes] | None = None
        # False if it is proven to need no more than the unit has.
        self.may_need_more = True
        self.read_only = False
        self.ignores_oom = False
        self.journaled = True
        self.wrote = False
        self.met_closed_gate = False
        # Once it is set, the script ends with this error.
        self.stop_reason = b""
        self.busy = False
        self._is_long = False
        self._slow_locks = 0
        self._attention_at = self.started + min(_LONG_SECONDS, watchdog.busy_after_seconds)
        self._limit_ms = 0
        self._deadline = _NEVER
        self._timeout_reason = b""

    def limit_time(self, milliseconds: int, reason: bytes) -> None:
        """`{}` in `reason` stands for the limit. Waiting, and serving others, do not count."""
        self._limit_ms = milliseconds
        self._deadline = self.started + milliseconds / 1000
        self._timeout_reason = reason

    def must_stop(self) -> bool:
        """Asked often while the script runs. A long one lets its thread serve others."""
        now = self._call.clock.monotonic()
        if now >= self._deadline and not self.stop_reason:
            self.stop_reason = self._timeout_reason.replace(b"{}", b"%d" % self._limit_ms)
            if self.job is not None:
                self.job.is_stopped = True
        if now >= self._attention_at:
            self._step_aside(self._call.unit.waiting.attend)
        return len(self.stop_reason) > 0

    def send(self, args: list[bytes]) -> Reply:
        """Run a command for the script."""
        dispatcher, call = self._dispatcher, self._call
        assert dispatcher is not None
        command = dispatcher.find(self.client, args)
        if command is None:
            return self._rejected(_UNKNOWN, -1)
        self.client.last_command = command.index
        error = self._refusal(dispatcher, command, args)
        if error is not None:
            return error
        if self.may_need_more and not self._get_locks(dispatcher, command, args):
            return ErrorReply(self.stop_reason)
        if dispatcher.router is not None and not self.client.replaying:
            error = dispatcher.router.script_refusal(command, args)
            if error is not None:
                return self._rejected(error, command.index)
        if command.flags & _WRITE and not self.wrote and not self._start_writing():
            return ErrorReply(self.stop_reason)
        call.journaled = self.journaled
        try:
            return dispatcher.run(self.client, command, args)
        finally:
            call.journaled = True

    def may_send(self, args: list[bytes]) -> Reply:
        """Whether the ACLs allow a command."""
        command = None if self._dispatcher is None else self._dispatcher.find(self.client, args)
        if command is None:
            return ErrorReply("ERR Invalid command passed to redis.acl_check_cmd()")
        user = self.client.user
        if isinstance(user, AclUser):
            # Unlike `refusal`, this leaves no entry in the ACL log.
            return user.denial(command, args, self.client.db) is None
        return user.refusal(self.client, command, args) is None

    def kill(self, as_function: bool) -> None:
        """With the watchdog's mutex held."""
        if self.client.replaying:
            raise CommandError(
                "UNKILLABLE The busy script was sent by a master instance in the context of "
                "replication and cannot be killed."
            )
        if self.wrote:
            raise CommandError(_UNKILLABLE)
        if as_function != isinstance(self.program, Function):
            raise CommandError(self.busy_error())
        self.stop_reason = b"ERR Script killed by user with SCRIPT KILL..."

    def is_run_of(self, db: int, name: bytes) -> bool:
        return self.job is not None and (self.job.db, self.job.name) == (db, name)

    def kill_job(self) -> None:
        """With the watchdog's mutex held. As after a timeout, its writes so far stay."""
        assert self.job is not None
        self.job.is_stopped = True
        self.stop_reason = KILLED

    def pause_job(self) -> None:
        """With the watchdog's mutex held."""
        assert self.job is not None
        self.job.is_to_pause = True

    def end(self) -> None:
        if self._is_long:
            self._call.unit.holder.locks.set_slow(self._slow_locks, 0, False)
            self._watchdog.forget(self)

    def busy_error(self) -> str:
        family = "FUNCTION" if isinstance(self.program, Function) else "SCRIPT"
        error = f"BUSY Redis is busy running a script. You can only call {family} KILL or "
        error += "SHUTDOWN NOSAVE."
        if self.job is None:
            return error
        return f"{error} It is the {self._subject()}, which JOB KILL and JOB PAUSE can stop."

    def _subject(self) -> str:
        if self.job is None:
            return f"script {shown(self.program.name)}"
        return f"job {shown(self.job.name)} in database {self.job.db}"

    def _refusal(
        self, dispatcher: Dispatcher, command: Command, args: list[bytes]
    ) -> ErrorReply | None:
        flags, client = command.flags, self.client
        if not command.accepts(len(args)):
            return self._rejected(_ARITY, command.index)
        if flags & _NOSCRIPT:
            return self._rejected(_NOT_ALLOWED, command.index)
        if self.read_only and flags & (_WRITE | _MAY_REPLICATE):
            return self._rejected(_READ_ONLY, command.index)
        if self.declared_keys is not None and self._strays(dispatcher, command, args):
            return self._rejected(_UNDECLARED_KEY, command.index)
        if client.replaying:
            return None
        error = None if client.user.unrestricted else client.user.refusal(client, command, args)
        if error is not None:
            self._rejected(error, command.index)
            return ErrorReply(b"ERR ACL failure in script: " + error.text.removeprefix(b"NOPERM "))
        return self._gates_refusal(dispatcher, command) if dispatcher.gates.any_closed else None

    def _gates_refusal(self, dispatcher: Dispatcher, command: Command) -> ErrorReply | None:
        """It is too late to postpone anything."""
        flags = command.flags | flag.ALLOW_BUSY
        if self.wrote:
            # To refuse a write now would leave the script half done.
            flags &= ~(_WRITE | _DENYOOM)
        elif self.ignores_oom:
            flags &= ~_DENYOOM
        refusal = dispatcher.gates.refusal(self.client, flags)
        if refusal is None or refusal.error is None:
            return None
        self.met_closed_gate = True
        self._rejected(refusal.error, command.index)
        return _STALE if refusal.cause is Cause.STALE else refusal.error

    def _strays(self, dispatcher: Dispatcher, command: Command, args: list[bytes]) -> bool:
        assert self.declared_keys is not None
        needs = dispatcher.handlers.locks_of(self._call, command, args)
        if dispatcher.engine.has_modules and not needs & ~(ALL_STRIPES | SCRIPT_LOCK):
            needs &= ALL_STRIPES
        return needs != command.locks(args) or not self.declared_keys.issuperset(command.keys(args))

    def _get_locks(self, dispatcher: Dispatcher, command: Command, args: list[bytes]) -> bool:
        """False if the script was stopped while it waited."""
        needs = dispatcher.handlers.locks_of(self._call, command, args)
        entrance = dispatcher.entrance
        if not (entrance.has_all(needs) or entrance.extend(needs, command.keys(args), self._pause)):
            return False
        blocking = self._call.blocking
        if blocking.spread & needs and self.declared_keys is None:
            # Now, because once the script has ended nothing could interrupt the wait.
            return entrance.extend(blocking.needs_of(command.keys(args)), [], self._pause)
        return True

    def _pause(self) -> bool:
        # It has come to name one.
        self.names_no_key = False
        self._step_aside(self._call.unit.waiting.pause)
        return not self.stop_reason

    def _rejected(self, error: ErrorReply, command_index: int) -> ErrorReply:
        self._call.stats.count_error(error, command_index, REJECTED)
        return error

    def _start_writing(self) -> bool:
        if self._is_long:
            with self._watchdog.mutex:
                self.wrote = not self.stop_reason
        else:
            self.wrote = not self.stop_reason
        return self.wrote

    def _step_aside(self, serve_others: Callable[[], None]) -> None:
        clock = self._call.clock
        before = clock.monotonic()
        if before - self.started >= min(_LONG_SECONDS, self._watchdog.busy_after_seconds):
            self._make_known(before - self.started)
        serve_others()
        after = clock.monotonic()
        self._deadline += after - before
        # The script keeps half of the thread at least.
        self._attention_at = max(
            self._attention_at, after + max(after - before, _SERVE_EVERY_SECONDS)
        )

    def _make_known(self, seconds: float) -> None:
        holder = self._call.unit.holder
        if not self._is_long:
            self._is_long = True
            self._watchdog.note_long(self)
        turns_busy = not self.busy and seconds >= self._watchdog.busy_after_seconds
        if turns_busy:
            self.busy = True
            log.warning("The %s is slow: clients that need what it holds get BUSY", self._subject())
            self._watchdog.note_busy(self)
        if turns_busy or holder.held != self._slow_locks:
            holder.locks.set_slow(self._slow_locks, holder.held, self.busy)
            self._slow_locks = holder.held
