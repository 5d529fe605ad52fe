"""The Python functions that Lua calls, and the Lua state's memory limit.

Only bytes, numbers, booleans and None cross, and errors cross as values.

An allocation that fails while lupa pushes a value would end the process. So text is returned
directly only while the state is far from its limit. Otherwise Lua calls `pull`, which lifts
the limit, and then `clamp`.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache
from importlib import resources
from typing import Any, Final

from keydbpy.log import LEVELS, log
from keydbpy.protocol.replies import ErrorReply, Reply, Status, to_text
from keydbpy.scripting import tokens
from keydbpy.scripting.chance import Rand48
from keydbpy.scripting.programs import sha1_hex
from keydbpy.scripting.rewriting import with_safe_varargs
from keydbpy.scripting.run import Run

# Lua passes 8,000 values at most.
CHUNK: Final = 4000
# A run can be stopped after each of this many values that it is given. Lua hashes only a sample of
# a long string, so taking in many that are nearly the same costs by the square of their number.
_PULLED_AT_ONCE: Final = 250
# What may cross under the limit. The lowest limit leaves room for several times this.
_SMALL_BYTES: Final = 2**19
_MAX_LOG_LINE: Final = 1024
_LOG_LEVELS: Final = [LEVELS[name] for name in ("debug", "verbose", "notice", "warning")]
_STOP: Final = (False, tokens.STOP)


class Host:
    """For one thread at a time."""

    def __init__(self, runtime: Any, chance: Rand48, memory_limit: int) -> None:
        self.memory_used: Final[Callable[[], int]] = runtime.get_memory_used
        self._set_limit: Final[Callable[[int], None]] = runtime.set_max_memory
        self._chance: Final = chance
        self._seeded: Rand48 | None = None
        self.memory_limit = memory_limit
        self.run: Run | None = None
        self._outgoing: list[object] = []
        self._pulled = 0
        self._arguments: list[bytes] = []

    def functions(self) -> dict[bytes, Callable[..., object]]:
        return {
            b"command": self.command,
            b"acl_check": self.acl_check,
            b"add_arguments": self.add_arguments,
            b"must_stop": self.must_stop,
            b"pull": self.pull,
            b"clamp": self.clamp,
            b"source": self.source,
            b"with_safe_varargs": self.with_safe_varargs,
            b"sha1": self.sha1,
            b"log": self.log,
            b"job_time": self.job_time,
            b"set_protocol": self.set_protocol,
            b"set_journaled": self.set_journaled,
            b"random": self.random,
            b"seed": self.seed,
            b"band": operator.and_,
            b"bor": operator.or_,
            b"bxor": operator.xor,
        }

    def has_room(self, used: int, size: int) -> bool:
        """One push can also double Lua's stack and its table of strings."""
        return size < _SMALL_BYTES and used * 3 < self.memory_limit

    def lift(self) -> None:
        self._set_limit(0)

    def clamp(self) -> int:
        self._set_limit(self.memory_limit)
        return self.memory_limit

    def stream(self, reply: Reply, version: int) -> object:
        """Hold a reply for Lua to pull."""
        self._outgoing = []
        self._pulled = 0
        tokens.flatten(self._outgoing, reply, version)
        return (isinstance(reply, ErrorReply), tokens.STREAM)

    def drop_leftovers(self) -> None:
        self._outgoing = []
        self._arguments = []

    def pull(self) -> object:
        """Whether more will follow, then some tokens."""
        start = self._pulled
        self._pulled += _PULLED_AT_ONCE
        more = self._pulled < len(self._outgoing)
        chunk = (more, *self._outgoing[start : self._pulled])
        if not more:
            self._outgoing = []
        self.lift()
        return chunk

    def add_arguments(self, first: bool, *values: object) -> None:
        """Collect a long command, for a `command` or an `acl_check` without arguments."""
        if first:
            self._arguments = []
        self._arguments.extend(_as_arguments(values))

    def command(self, *values: object) -> object:
        return self._answer(self.send(_as_arguments(values) if values else self._take_arguments()))

    def send(self, args: list[bytes]) -> Reply:
        """The command's reply, or `_STOP` if the script must end."""
        run = self.run
        assert run is not None
        try:
            reply = _STOP if run.must_stop() else run.send(args)
        except Exception:
            return _fault()
        return _STOP if run.stop_reason else reply

    def hold(self, reply: Reply) -> object:
        """For a reply that cannot cross at once: what `received` in Lua is to be told."""
        assert self.run is not None
        try:
            return reply if reply is _STOP else self.stream(reply, self.run.client.protocol)
        except Exception:
            return self.stream(_fault(), 2)

    def acl_check(self) -> object:
        assert self.run is not None
        return self.stream(self.run.may_send(self._take_arguments()), 3)

    def must_stop(self) -> bool:
        # An error between `pull` and `clamp` may have left the limit off.
        self.clamp()
        return self.run is not None and self.run.must_stop()

    def source(self, name: bytes) -> bytes:
        self.lift()
        return lua_module(name.decode())

    def with_safe_varargs(self, text: bytes) -> bytes:
        self.lift()
        return with_safe_varargs(text)

    def sha1(self, data: bytes) -> object:
        return self._answer(sha1_hex(data))

    def log(self, level: int, message: bytes) -> None:
        if log.isEnabledFor(_LOG_LEVELS[level]):
            text = to_text(message[:_MAX_LOG_LINE])
            printable = [char if char.isprintable() else ascii(char)[1:-1] for char in text]
            log.log(_LOG_LEVELS[level], "Script: %s", "".join(printable))

    def job_time(self, is_date: bool) -> object:
        job = None if self.run is None else self.run.job
        if job is None:
            return None
        return self._answer(job.date_and_time(job.due, job.zone)[not is_date])

    def random(self) -> float:
        return (self._seeded or self._chance).fraction()

    def seed(self, seed: int) -> None:
        self._seeded = Rand48(seed)

    def end_run(self) -> None:
        self.run = None
        if self._seeded is not None:
            self._chance.go_on_from(self._seeded)
            self._seeded = None

    def set_protocol(self, version: int) -> None:
        assert self.run is not None
        self.run.client.protocol = version

    def set_journaled(self, journaled: bool) -> None:
        assert self.run is not None
        self.run.journaled = journaled

    def _take_arguments(self) -> list[bytes]:
        arguments = self._arguments
        self._arguments = []
        return arguments

    def _answer(self, reply: Reply) -> object:
        """The common replies take no further crossing."""
        if isinstance(reply, bytes):
            if self.has_room(self.memory_used(), len(reply)):
                return reply
        elif isinstance(reply, int):
            if not isinstance(reply, bool) and -(2**53) < reply < 2**53:
                return reply
        elif isinstance(reply, Status):
            if self.has_room(self.memory_used(), len(reply.text)):
                return (reply.text, tokens.STATUS)
        elif reply is None:
            return False if self.run is not None and self.run.client.protocol == 2 else None
        elif isinstance(reply, list) and self.has_room(self.memory_used(), size_of(reply)):
            return (None, tokens.ARRAY, *reply)
        return self.hold(reply)


def size_of(strings: Sequence[object]) -> int:
    """The bytes in a list that can cross at once; for any other list, too many."""
    if len(strings) > CHUNK // 2:
        return _SMALL_BYTES
    size = 0
    for item in strings:
        if not isinstance(item, bytes):
            return _SMALL_BYTES
        size += len(item)
    return size


@cache
def lua_module(name: str) -> bytes:
    return (resources.files("keydbpy.scripting") / "lua" / f"{name}.lua").read_bytes()


def _fault() -> ErrorReply:
    log.exception("internal error in a script's command")
    return ErrorReply("ERR internal error in a script's command; see the server's log")


def _as_arguments(values: tuple[object, ...]) -> list[bytes]:
    return [value if type(value) is bytes else tokens.argument(value) for value in values]
