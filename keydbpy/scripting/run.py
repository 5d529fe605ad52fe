"""One run of a script: the commands that it may send, and when it must stop."""

from collections.abc import Callable
from typing import Final

from keydbpy.acl.users import AclUser
from keydbpy.engine import flags as flag
from keydbpy.engine.admission import nested_refusal
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.engine.engine import Engine
from keydbpy.engine.stats import REJECTED
from keydbpy.log import log, shown
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply
from keydbpy.scripting.programs import Function, Program
from shards.native import Lock

_NEVER: Final = float("inf")
_SERVE_EVERY_SECONDS: Final = 0.001
# Named here so that compiled code can hold them as C numbers.
_WRITE: Final = flag.WRITE
_DENYOOM: Final = flag.DENYOOM
_NOSCRIPT: Final = flag.NOSCRIPT
_MAY_REPLICATE: Final = flag.MAY_REPLICATE

_UNKNOWN: Final = ErrorReply("ERR Unknown Redis command called from script")
_ARITY: Final = ErrorReply("ERR Wrong number of args calling Redis command from script")
_NOT_ALLOWED: Final = ErrorReply("ERR This Redis command is not allowed from script")
_READ_ONLY: Final = ErrorReply("ERR Write commands are not allowed from read-only scripts.")
_STALE: Final = ErrorReply("ERR Can not execute the command on a stale replica")
_UNKILLABLE: Final = (
    "UNKILLABLE Sorry the script already executed write commands against the dataset. You can "
    "either wait the script termination or kill the server in a hard way using the SHUTDOWN "
    "NOSAVE command."
)


class JobContext:
    """What a job's script sees as `redis.job`."""

    def __init__(self, name: bytes, due: int, attempt: int) -> None:
        self.name: Final = name
        self.due: Final = due
        self.attempt: Final = attempt


class Watchdog:
    """What the runs of one server share."""

    def __init__(self, engine: Engine) -> None:
        self.engine: Final = engine
        self.clock: Final = engine.clock
        self.busy_after_seconds = _NEVER
        # Called as the server turns busy, so that requests that wait for a lock get BUSY.
        self.on_busy: Final[list[Callable[[], None]]] = []
        # Guards which run is current, and makes a kill and a run's first write exclude each other.
        # Nothing is taken under it.
        self.mutex: Final = Lock()

    def set_threshold(self, milliseconds: int) -> None:
        self.busy_after_seconds = milliseconds / 1000 if milliseconds else _NEVER


class Run:
    """Lives on the thread that holds the script lock. Others may read it, and `kill` it."""

    def __init__(self, watchdog: Watchdog, call: Call, client: Client, program: Program) -> None:
        self._watchdog: Final = watchdog
        self._call: Final = call
        self._dispatcher: Final = call.dispatcher
        self.client: Final = client
        self.program: Final = program
        self.request: list[bytes] | None = None
        self.started: Final = self._watchdog.clock.monotonic()
        self.read_only = False
        self.ignores_oom = False
        self.journaled = True
        self.wrote = False
        self.met_closed_gate = False
        # Once it is set, the script ends with this error.
        self.stop_reason = b""
        self.busy = False
        self._attention_at = self.started + watchdog.busy_after_seconds
        self._limit_ms = 0
        self._deadline = _NEVER
        self._timeout_reason = b""

    def limit_time(self, milliseconds: int, reason: bytes) -> None:
        """`{}` in `reason` stands for the limit."""
        self._limit_ms = milliseconds
        self._deadline = self.started + milliseconds / 1000
        self._timeout_reason = reason

    def must_stop(self) -> bool:
        """Asked often while the script runs. Past the threshold it serves other clients."""
        now = self._watchdog.clock.monotonic()
        if now >= self._deadline and not self.stop_reason:
            self.stop_reason = self._timeout_reason.replace(b"{}", b"%d" % self._limit_ms)
        if now >= self._attention_at:
            self._attend_to_others()
        return len(self.stop_reason) > 0

    def send(self, args: list[bytes]) -> Reply:
        """Run a command for the script."""
        command = self._dispatcher.find(self.client, args)
        if command is None:
            return self._rejected(_UNKNOWN, -1)
        error = self._refusal(command, args)
        if error is not None:
            return error
        if command.flags & _WRITE and not self.wrote and not self._start_writing():
            return ErrorReply(self.stop_reason)
        self.client.last_command = command.index
        if self.journaled:
            return self._dispatcher.run(self.client, command, args)
        return self._run_unjournaled(command, args)

    def may_send(self, args: list[bytes]) -> Reply:
        """Whether the ACLs allow a command."""
        command = self._watchdog.engine.catalog.find(args)
        if command is None:
            return ErrorReply("ERR Invalid command passed to redis.acl_check_cmd()")
        user = self.client.user
        if isinstance(user, AclUser):
            # Unlike `refusal`, this leaves no entry in the ACL log.
            return user.denial(command, args) is None
        return user.refusal(self.client, command, args) is None

    def kill(self, as_function: bool) -> None:
        if self.client.replaying:
            raise CommandError(
                "UNKILLABLE The busy script was sent by a master instance in the context of "
                "replication and cannot be killed."
            )
        with self._watchdog.mutex:
            if self.wrote:
                raise CommandError(_UNKILLABLE)
            if as_function != isinstance(self.program, Function):
                raise CommandError(self.busy_error())
            self.stop_reason = b"ERR Script killed by user with SCRIPT KILL..."

    def end(self) -> None:
        if self.busy:
            self._call.gates.open("busy")

    def _refusal(self, command: Command, args: list[bytes]) -> ErrorReply | None:
        flags = command.flags
        if not command.accepts(len(args)):
            return self._rejected(_ARITY, command.index)
        if flags & _NOSCRIPT:
            return self._rejected(_NOT_ALLOWED, command.index)
        if self.read_only and flags & (_WRITE | _MAY_REPLICATE):
            return self._rejected(_READ_ONLY, command.index)
        if self.wrote:
            # To refuse a write now would leave the script half done.
            flags &= ~(_WRITE | _DENYOOM)
        elif self.ignores_oom:
            flags &= ~_DENYOOM
        error = nested_refusal(self._call, self.client, command, args, flags)
        if error is None:
            return None
        if error.text.startswith(b"NOPERM "):
            return ErrorReply(b"ERR ACL failure in script: " + error.text.removeprefix(b"NOPERM "))
        self.met_closed_gate = True
        return _STALE if error.text.startswith(b"MASTERDOWN ") else error

    def _rejected(self, error: ErrorReply, command_index: int) -> ErrorReply:
        self._call.stats.count_error(error, command_index, REJECTED)
        return error

    def _start_writing(self) -> bool:
        self._watchdog.mutex.acquire()
        self.wrote = not self.stop_reason
        self._watchdog.mutex.release()
        return self.wrote

    def _run_unjournaled(self, command: Command, args: list[bytes]) -> Reply:
        call = self._call
        kept = len(call.effects)
        reply = self._dispatcher.run(self.client, command, args)
        del call.effects[kept:]
        del call.effect_databases[kept:]
        return reply

    def _attend_to_others(self) -> None:
        if not self.busy:
            self.busy = True
            log.warning("The script %s is slow: clients get BUSY", shown(self.program.name))
            self._call.gates.refuse("busy", self.busy_error(), unless=flag.ALLOW_BUSY)
            for listener in self._watchdog.on_busy:
                listener()
        serve_others = self._dispatcher.serve_others
        if serve_others is not None:
            serve_others()
        self._attention_at = self._watchdog.clock.monotonic() + _SERVE_EVERY_SECONDS

    def busy_error(self) -> str:
        family = "FUNCTION" if isinstance(self.program, Function) else "SCRIPT"
        return (
            f"BUSY Redis is busy running a script. You can only call {family} KILL or "
            "SHUTDOWN NOSAVE."
        )
