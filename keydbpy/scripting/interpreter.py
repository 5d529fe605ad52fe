"""One sandboxed Lua state."""

from collections.abc import Sequence
from typing import Any, Final, NoReturn

from lupa import lua51

from keydbpy import REDIS_VERSION
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply, to_text
from keydbpy.scripting import direct, tokens
from keydbpy.scripting.cache import footprint
from keydbpy.scripting.chance import Rand48
from keydbpy.scripting.host import CHUNK, Host, lua_module, size_of
from keydbpy.scripting.programs import FLAGS, Function, Program, Script
from keydbpy.scripting.run import JobContext, Run
from keydbpy.scripting.source import lua_text

# Past either bound, or `script-cache-limit`, all compiled scripts are dropped, and compiled again
# when they next run.
_MAX_COMPILED: Final = 100_000
_COMPILED_SHARE_OF_MEMORY: Final = 64
_NO_LIMIT: Final = 2**40
_MIN_GARBAGE: Final = 4 * 2**20
_OUT_OF_MEMORY: Final = b"ERR The script needs more memory than lua-memory-limit allows"


class Interpreter:
    """For one thread at a time, and kept until the process ends.

    It holds either scripts or function libraries, each in a numbered slot.
    """

    def __init__(
        self, chance: Rand48, memory_limit: int, cache_limit: int, for_functions: bool
    ) -> None:
        new_runtime: Any = lua51.LuaRuntime
        runtime = new_runtime(
            encoding=None,
            register_eval=False,
            register_builtins=False,
            unpack_returned_tuples=True,
            attribute_handlers=(_deny, _deny),
            max_memory=0,
        )
        self._host: Final = Host(runtime, chance, memory_limit)
        self._chunk_name: Final = b"user_function" if for_functions else b"user_script"
        named = [item for pair in self._host.functions().items() for item in pair]
        entries = runtime.execute(
            lua_module("boot"), self._chunk_name, REDIS_VERSION.encode(), *named, name="=[boot]"
        )
        self._run: Final = entries[0]
        self._compile: Final = entries[1]
        self._load_library: Final = entries[2]
        self._take: Final = entries[3]
        self._forget: Final = entries[4]
        self._collect: Final = entries[5]
        self._direct: Final = direct.connect(self._host, entries[6])
        self._slots: Final[dict[Program, int]] = {}
        self._compiled_bytes = 0
        self._cache_limit = cache_limit
        # What that limit leaves for more compiled scripts.
        self._room = cache_limit
        self._used = 0
        self._collect_above = 0
        self.collect()

    def memory_used(self) -> int:
        """From any thread."""
        return self._host.memory_used()

    def is_direct(self) -> bool:
        return self._direct is not None

    def set_memory_limit(self, limit: int) -> None:
        self._host.memory_limit = limit
        self.collect()

    def set_cache_limit(self, limit: int) -> None:
        self._room += limit - self._cache_limit
        self._cache_limit = limit
        if self._room < 0:
            self.forget_all()

    def slot_of(self, script: Program) -> int:
        """Compile the script, unless that was done."""
        slot = self._slots.get(script)
        if slot is not None:
            return slot
        assert isinstance(script, Script)
        budget = self._host.memory_limit // _COMPILED_SHARE_OF_MEMORY
        if len(self._slots) >= _MAX_COMPILED or self._compiled_bytes > budget or self._room < 0:
            self.forget_all()
        slot = self._compiled(script.source, "ERR Error compiling script (new function): ")
        self._slots[script] = slot
        self._compiled_bytes += len(script.source)
        self._room -= footprint(script)
        return slot

    def load_library(self, run: Run, code: bytes) -> list[Function]:
        """Run a library's code. Its functions stay until they are forgotten."""
        slot = self._compiled(code, "ERR Error compiling function: ")
        self._host.run = run
        outcome = self._enter(self._load_library, slot, b",".join(FLAGS))
        self._host.run = None
        registered: Any = self._reply(run, outcome)
        self._note_memory()
        if isinstance(registered, ErrorReply):
            text = outcome[0] if outcome[1] == tokens.FAILURE else None
            reason = to_text(run.stop_reason or text or _OUT_OF_MEMORY)
            raise CommandError(f"ERR Error registering functions: {reason}")
        return [
            Function(name, sum({FLAGS[flag] for flag in flags}), description, code, slot)
            for name, slot, description, flags in registered
        ]

    def load_stored_library(self, run: Run, code: bytes) -> list[Function]:
        """It loaded once, perhaps under a higher limit than today's."""
        limit, self._host.memory_limit = self._host.memory_limit, _NO_LIMIT
        try:
            return self.load_library(run, code)
        finally:
            self._host.memory_limit = limit
            self._host.clamp()
            if self._used * 3 > limit:
                self.collect()

    def forget(self, slot: int) -> None:
        self._enter(self._forget, slot)

    def forget_all(self) -> None:
        self._enter(self._forget)
        self._slots.clear()
        self._compiled_bytes = 0
        self._room = self._cache_limit
        self.collect()

    def collect(self) -> None:
        self._host.drop_leftovers()
        self._enter(self._collect)
        if self._direct is not None:
            self._direct.drop_spare_memory()
        self._used = self._host.memory_used()
        self._collect_above = min(
            self._used * 2 + _MIN_GARBAGE, (self._used + self._host.memory_limit) // 2
        )

    def execute(
        self,
        run: Run,
        slot: int,
        keys: Sequence[bytes],
        args: Sequence[bytes],
        job: JobContext | None,
    ) -> Reply:
        name, due, attempt = None, 0, 0
        if job is not None:
            name, due, attempt = job.name, job.due, job.attempt
        self._host.run = run
        if run.client.replaying:
            # Only KeyDB and Redis before 7 pass scripts on, and they seed each run with 0.
            self._host.seed(0)
        try:
            if self._direct is not None:
                outcome = self._direct.start(slot, name, due, attempt, keys, args)
            else:
                outcome = self._through_lupa(slot, name, due, attempt, keys, args)
        except lua51.LuaError as error:
            outcome = _failure_of(error)
        finally:
            self._host.end_run()
        reply = self._reply(run, outcome)
        self._note_memory()
        return reply

    def _through_lupa(
        self,
        slot: int,
        name: bytes | None,
        due: int,
        attempt: int,
        keys: Sequence[bytes],
        args: Sequence[bytes],
    ) -> object:
        size = size_of(keys) + size_of(args) + (0 if name is None else len(name))
        if self._host.has_room(self._used, size):
            return self._run(slot, name, due, attempt, len(keys), *keys, *args)
        self._host.stream([list(keys), list(args)], 2)
        return self._enter(self._run, slot, name, due, attempt)

    def _note_memory(self) -> None:
        """After any work: a run relies on `_used`, and an idle state keeps no big garbage."""
        self._used = (
            self._host.memory_used() if self._direct is None else self._direct.memory_used()
        )
        if self._used > self._collect_above:
            self.collect()

    def _compiled(self, source: bytes, error_prefix: str) -> int:
        outcome = self._enter(self._compile, lua_text(source))
        self._note_memory()
        if isinstance(outcome, int):
            return outcome
        raise CommandError(error_prefix + to_text(outcome[0] or b"not enough memory"))

    def _enter(self, function: Any, *values: object) -> Any:
        """Call Lua with the limit off. Lua puts it back before it runs a user's code."""
        self._host.lift()
        try:
            return function(*values)
        except lua51.LuaError as error:
            return _failure_of(error)
        finally:
            self._host.clamp()

    def _reply(self, run: Run, outcome: Any) -> Reply:
        """`outcome` is a scalar, or a payload, its kind and whatever that kind needs."""
        if not isinstance(outcome, tuple):
            return tokens.truncated(outcome) if isinstance(outcome, float) else outcome
        kind: int = outcome[1]
        if kind == tokens.FAILURE:
            return self._failure(run, outcome[0], outcome[2], outcome[3])
        if kind == tokens.ERROR and outcome[2]:
            return _error(outcome[0], counted=True)
        if kind != tokens.STREAM:
            return tokens.tagged(kind, outcome[0], run.client.protocol)
        count: int = outcome[0]
        flat = list(outcome[2:])
        while len(flat) < count:
            chunk = self._enter(self._take, len(flat) + 1, min(len(flat) + CHUNK, count))
            if chunk[0] is not True:
                return self._reply(run, chunk)
            flat.extend(chunk[1:])
        return tokens.ReplyBuilder(flat, run.client.protocol).build()

    def _failure(self, run: Run, text: bytes | None, line: int | None, counted: bool) -> Reply:
        self._host.drop_leftovers()
        place = b"" if line is None else b", on @%b:%d." % (self._chunk_name, line)
        reason = run.stop_reason or (_OUT_OF_MEMORY if text is None else text)
        message = reason + b" script: " + run.program.name + place
        return _error(message, counted)


def _failure_of(error: Exception) -> object:
    """For what fails outside the script itself: a stop or the memory limit can strike there."""
    text = None if isinstance(error, MemoryError) else b"ERR " + str(error).encode()
    return (text, tokens.FAILURE, None, False)


def _deny(*access: object) -> NoReturn:
    raise AttributeError("Python objects are closed to Lua")


def _error(text: bytes, counted: bool) -> ErrorReply:
    """A command's error is in the statistics before the script passes it on."""
    error = ErrorReply(text)
    error.counted = counted
    return error
