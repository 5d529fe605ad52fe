"""Scripting, as commands and jobs use it."""

from collections.abc import Sequence
from typing import Final

from keydbpy.config.settings.scripting import (
    BUSY_REPLY_THRESHOLD,
    LUA_MEMORY_LIMIT,
    SCRIPT_CACHE_LIMIT,
)
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client, User
from keydbpy.engine.engine import Engine
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply
from keydbpy.scripting.cache import ScriptCache
from keydbpy.scripting.chance import Rand48
from keydbpy.scripting.interpreter import Interpreter
from keydbpy.scripting.libraries import Libraries
from keydbpy.scripting.programs import (
    NO_WRITES,
    UNDECLARED,
    Function,
    Program,
    Script,
    gate_flags,
    script_of,
    sha1_hex,
)
from keydbpy.scripting.run import JobContext, Run, Watchdog

NO_SCRIPT: Final = "NOSCRIPT No matching script. Please use EVAL."
_LOAD_TIMEOUT_MS: Final = 500
_TIMED_OUT: Final = b"ERR Script timed out after {} ms"
_LIBRARY_CODE: Final = Program(b"FUNCTION LOAD", NO_WRITES)
_NESTED: Final = ErrorReply("ERR A script cannot be run from inside a script")
_MAY_WRITE: Final = ErrorReply("ERR Can not execute a script with write flag using *_ro command.")


class Scripting:
    """Every method needs the script lock, unless it says otherwise.

    Each thread has a Lua state for scripts. Functions all live in one more, so that the
    variables of a library are the same whichever worker calls it.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine: Final = engine
        self.watchdog: Final = Watchdog(engine)
        self.cache: Final = ScriptCache()
        self.libraries: Final = Libraries(self._register, self._release)
        self._scripts: Final = self.cache.scripts
        # Changed under the watchdog's mutex as well, which lets `running` read it.
        self._running: Run | None = None
        # Whether the last run failed because a gate refused it before its first write.
        self.refused = False
        self._client: Final = engine.new_client("script")
        self._chance: Final = Rand48()
        self._for_scripts: Final[dict[Call | None, Interpreter]] = {}
        self._for_functions: Interpreter | None = None
        engine.config.watch(BUSY_REPLY_THRESHOLD, self.watchdog.set_threshold)
        engine.config.watch(LUA_MEMORY_LIMIT, self._set_memory_limit)
        engine.config.watch(SCRIPT_CACHE_LIMIT, self._set_cache_limit)

    def compile(self, call: Call, source: bytes) -> Script:
        """Raises the error that EVAL gives. The script is not added to the cache."""
        script = self._scripts.get(sha1_hex(source))
        if script is None or script.source != source:
            script = script_of(source)
            # A script that makes a job is using this thread's state, so a spare one checks.
            self._script_state(call if self._running is None else None).slot_of(script)
        return script

    def by_sha(self, sha: bytes) -> Script:
        script = self._scripts.get(sha) or self._scripts.get(sha[:41].lower())
        if script is None:
            raise CommandError(NO_SCRIPT)
        return script

    def function(self, name: bytes) -> Function:
        function = self.libraries.functions.get(name.lower())
        if function is None:
            raise CommandError("ERR Function not found")
        return function

    def run(
        self,
        call: Call,
        client: Client,
        program: Script | Function,
        keys: Sequence[bytes],
        args: Sequence[bytes],
        job: JobContext | None = None,
        timeout_ms: int = 0,
        read_only: bool = False,
        request: list[bytes] | None = None,
    ) -> Reply:
        """Run a script or a function in the current unit, with the rights of `client`."""
        self.refused = False
        flags = program.flags
        error = self._refusal(call, client, flags, read_only)
        if error is not None:
            return error
        try:
            if isinstance(program, Function):
                interpreter, slot = self._function_state(), program.slot
            else:
                interpreter = self._script_state(call)
                slot = interpreter.slot_of(program)
        except CommandError as failure:
            return failure.reply()
        run = Run(self.watchdog, call, self._client_like(client), program)
        run.request = request
        run.read_only = read_only or flags & NO_WRITES != 0
        # A program that declares its flags has met the memory limit as a whole.
        run.ignores_oom = flags & UNDECLARED == 0
        if timeout_ms:
            run.limit_time(timeout_ms, _TIMED_OUT)
        depth = call.depth
        # Commands block only at the first level, and a job has no command around it.
        call.depth = max(depth, 1)
        self._set_running(run)
        try:
            reply = interpreter.execute(run, slot, keys, args, job)
        finally:
            self._set_running(None)
            call.depth = depth
            run.end()
        self.refused = run.met_closed_gate and not run.wrote and isinstance(reply, ErrorReply)
        return reply

    def run_job(
        self,
        call: Call,
        client: Client,
        user: User,
        program: Script | Function,
        keys: Sequence[bytes],
        args: Sequence[bytes],
        name: bytes,
        due: int,
        attempt: int,
        timeout_ms: int,
    ) -> Reply:
        """`run`, with `client` standing for the job, in the database of `call`."""
        client.stand_for(name, call.db, user)
        job = JobContext(name, due, attempt)
        return self.run(call, client, program, keys, args, job, timeout_ms)

    def running(self) -> Run | None:
        """Needs no lock, nor does the next."""
        with self.watchdog.mutex:
            return self._running

    def kill(self, as_function: bool) -> None:
        run = self.running()
        if run is None:
            raise CommandError("NOTBUSY No scripts in execution right now.")
        run.kill(as_function)

    def flush_scripts(self) -> None:
        self.cache.clear()
        for interpreter in self._for_scripts.values():
            interpreter.forget_scripts()

    def memory_of_scripts(self) -> int:
        """Of their Lua states. Needs no lock, nor does the next."""
        return sum([state.memory_used() for state in list(self._for_scripts.values())])

    def memory_of_functions(self) -> int:
        return 0 if self._for_functions is None else self._for_functions.memory_used()

    def _set_running(self, run: Run | None) -> None:
        self.watchdog.mutex.acquire()
        self._running = run
        self.watchdog.mutex.release()

    def _refusal(
        self, call: Call, client: Client, flags: int, read_only: bool
    ) -> ErrorReply | None:
        if self._running is not None:
            return _NESTED
        if read_only and not flags & (UNDECLARED | NO_WRITES):
            return _MAY_WRITE
        gates = call.gates
        if gates.any_closed and not client.replaying:
            verdict = gates.verdict(call, client, gate_flags(flags, read_only) | flag.ALLOW_BUSY)
            if isinstance(verdict, ErrorReply):
                self.refused = True
                return verdict
        return None

    def _client_like(self, caller: Client) -> Client:
        client = self._client
        client.stand_for(caller.name, caller.db, caller.user)
        client.replaying = caller.replaying
        client.protocol = 2
        return client

    def _script_state(self, call: Call | None) -> Interpreter:
        interpreter = self._for_scripts.get(call)
        if interpreter is None:
            interpreter = self._for_scripts[call] = self._new_state(for_functions=False)
        return interpreter

    def _function_state(self) -> Interpreter:
        if self._for_functions is None:
            self._for_functions = self._new_state(for_functions=True)
        return self._for_functions

    def _new_state(self, for_functions: bool) -> Interpreter:
        return Interpreter(self._chance, self._engine.config[LUA_MEMORY_LIMIT], for_functions)

    def _register(self, call: Call, code: bytes) -> list[Function]:
        run = Run(self.watchdog, call, self._client_like(call.client), _LIBRARY_CODE)
        # What comes from a file or a primary has loaded once, and must not fail by chance.
        if call.depth and not call.client.replaying:
            run.limit_time(_LOAD_TIMEOUT_MS, b"ERR FUNCTION LOAD timeout")
        try:
            return self._function_state().load_library(run, code)
        finally:
            run.end()

    def _release(self, function: Function) -> None:
        self._function_state().forget(function.slot)

    def _set_memory_limit(self, limit: int) -> None:
        for interpreter in [*self._for_scripts.values(), self._for_functions]:
            if interpreter is not None:
                interpreter.set_memory_limit(limit)

    def _set_cache_limit(self, limit: int) -> None:
        self.cache.limit = limit
