"""Runs one thread's scripts and functions."""

from collections.abc import Sequence
from typing import Final

from keydbpy.engine import flags as flag
from keydbpy.engine.client import Client
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.hook import Switch
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply
from keydbpy.scripting import programs
from keydbpy.scripting.cache import ScriptCache
from keydbpy.scripting.confinement import is_confined_library, is_confined_script
from keydbpy.scripting.interpreter import Interpreter
from keydbpy.scripting.libraries import Libraries
from keydbpy.scripting.programs import Function, Program, Script, gate_flags, script_of, sha1_hex
from keydbpy.scripting.run import JobContext, Run
from keydbpy.scripting.states import States
from keydbpy.scripting.watchdog import Watchdog
from shards import locks

NO_SCRIPT: Final = "NOSCRIPT No matching script. Please use EVAL."
LIBRARY_CODE: Final = Program(b"FUNCTION LOAD", programs.NO_WRITES)
_TIMED_OUT: Final = b"ERR Script timed out after {} ms"
_NESTED: Final = ErrorReply("ERR A script cannot be run from inside a script")
_MAY_WRITE: Final = ErrorReply("ERR Can not execute a script with write flag using *_ro command.")
_NOT_IN_CLUSTER: Final = ErrorReply("ERR Can not run script on cluster, 'no-cluster' flag is set.")
# Named here so that compiled code can hold them as C numbers.
_NO_WRITES: Final = programs.NO_WRITES
_UNDECLARED: Final = programs.UNDECLARED
_DECLARED_KEYS: Final = programs.DECLARED_KEYS
_NO_CLUSTER: Final = programs.NO_CLUSTER
_MAY_ROAM: Final = programs.UNDECLARED | programs.ALLOW_CROSS_SLOT
_SCRIPT_LOCK: Final = locks.SCRIPT_LOCK


class ScriptRunner:
    """Its Lua states are used with some lock held, so the holder of them all may reach in."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        cache: ScriptCache,
        libraries: Libraries,
        states: States,
        watchdog: Watchdog,
        keys_are_declared: Switch,
    ) -> None:
        # Whether the last run failed because a gate refused it before its first write.
        self.refused = False
        self.confined_runs = 0
        self.unconfined_runs = 0
        self.cache: Final = cache
        self._dispatcher: Final = dispatcher
        self._call: Final = dispatcher.call
        self._scripts: Final = cache.scripts
        self._libraries: Final = libraries
        self._states: Final = states
        self._watchdog: Final = watchdog
        self._keys_are_declared: Final = keys_are_declared
        self._client: Final = dispatcher.engine.clients.new("script")
        self._running = False
        self._for_scripts: Interpreter | None = None
        # Checks a job's script while another script, which makes that job, is using the first.
        self._spare: Interpreter | None = None
        # This thread's copies of confined functions: their slots, by library and name.
        self._for_functions: Interpreter | None = None
        self._function_slots: Final[dict[bytes, dict[bytes, int]]] = {}
        # EVAL looks its script up for its locks, and again to run it.
        self._last_source = b""
        self._last_script: Script | None = None

    def by_source(self, source: bytes) -> Script:
        """It may not compile. Raises the error of a bad first line."""
        if source is not self._last_source or self._last_script is None:
            script = self._scripts.get(sha1_hex(source))
            self._last_script = script if script and script.source == source else script_of(source)
            self._last_source = source
        return self._last_script

    def by_sha(self, sha: bytes) -> Script:
        script = self._scripts.get(sha)
        if script is None:
            script = self._scripts.get(sha[:41].lower())
        if script is None:
            raise CommandError(NO_SCRIPT)
        return script

    def function(self, name: bytes) -> Function:
        function = self._libraries.functions.get(name.lower())
        if function is None:
            raise CommandError("ERR Function not found")
        return function

    def compile(self, source: bytes) -> Script:
        """Raises the error that EVAL gives. The script is not added to the cache."""
        script = self.by_source(source)
        self._last_source, self._last_script = b"", None
        if self._scripts.get(script.sha) is not script:
            if self._running and self._spare is None:
                self._spare = self._states.new(for_functions=False)
            (self._spare if self._running and self._spare else self._script_state()).slot_of(script)
        return script

    def locks_for(self, program: Program | None, client: Client) -> int:
        """What a run needs besides its keys' stripes. None stands for any program."""
        if program is not None and (
            self._is_proven(program)
            # It may yet send a module's command, or one that a module listens to.
            or (self._promises(program, client) and not self._dispatcher.engine.has_modules)
        ):
            return self._call.unit.seat
        return self._call.unit.seat | _SCRIPT_LOCK

    def run(
        self,
        client: Client,
        program: Program,
        keys: Sequence[bytes],
        args: Sequence[bytes],
        job: JobContext | None = None,
        timeout_ms: int = 0,
        read_only: bool = False,
        request: list[bytes] | None = None,
    ) -> Reply:
        """Run a script or a function in the current unit, with the rights of `client`."""
        call = self._call
        self.refused = False
        error = self._refusal(client, program.flags, read_only)
        if error is not None:
            return error
        router = self._dispatcher.router
        if router is not None and not client.replaying:
            if program.flags & _NO_CLUSTER:
                return _NOT_IN_CLUSTER
            if job is not None:
                router.begin_script(job.name, False)
            else:
                router.begin_script(keys[0] if keys else None, program.flags & _MAY_ROAM != 0)
        proven = self._is_proven(program)
        promised = not proven and self._promises(program, client)
        try:
            if not isinstance(program, Function):
                interpreter = self._script_state()
                slot = interpreter.slot_of(program)
            elif proven or promised:
                slot = self._own_slot_of(program)
                interpreter = self._function_state()
            else:
                interpreter, slot = self._states.shared(), program.slot
        except CommandError as failure:
            return failure.reply()
        if proven or promised:
            self.confined_runs += 1
        else:
            self.unconfined_runs += 1
        run = Run(self._watchdog, call, self._dispatcher, self._client_like(client), program)
        run.request = request
        run.job = job
        run.names_no_key = job is None and len(keys) == 0
        # JOB RUN takes the script lock in place of the job's keys.
        run.may_need_more = call.unit.holder.held & _SCRIPT_LOCK != 0
        if promised:
            run.declared_keys = frozenset(keys if job is None else (job.name, *keys))
        run.read_only = read_only or program.flags & _NO_WRITES != 0
        # A program that declares its flags has met the memory limit as a whole.
        run.ignores_oom = program.flags & _UNDECLARED == 0
        if timeout_ms:
            run.limit_time(timeout_ms, _TIMED_OUT)
        depth = call.depth
        # Commands block only at the first level, and a job has no command around it.
        call.depth = max(depth, 1)
        self._running = True
        try:
            reply = interpreter.execute(run, slot, keys, args, job)
        finally:
            self._running = False
            call.depth = depth
            run.end()
        self.refused = run.met_closed_gate and not run.wrote and isinstance(reply, ErrorReply)
        return reply

    def forget_functions(self) -> None:
        """With every lock held."""
        if self._function_slots:
            self._function_slots.clear()
            self._function_state().forget_all()

    def _is_proven(self, program: Program) -> bool:
        if not program.is_examined:
            catalog = self._dispatcher.engine.catalog
            if isinstance(program, Function):
                program.is_proven = is_confined_library(program.library_code, catalog)
            elif isinstance(program, Script):
                program.is_proven = is_confined_script(program.source, catalog)
            program.is_examined = True
        return program.is_proven

    def _promises(self, program: Program, client: Client) -> bool:
        """What a primary has run is applied whatever the setting is here."""
        if program.flags & _DECLARED_KEYS:
            return True
        return self._keys_are_declared.active and not client.replaying

    def _refusal(self, client: Client, flags: int, read_only: bool) -> ErrorReply | None:
        if self._running:
            return _NESTED
        if read_only and not flags & (_UNDECLARED | _NO_WRITES):
            return _MAY_WRITE
        gates = self._dispatcher.gates
        if gates.any_closed and not client.replaying:
            refusal = gates.refusal(client, gate_flags(flags, read_only) | flag.ALLOW_BUSY)
            if refusal is not None and refusal.error is not None:
                self.refused = True
                return refusal.error
        return None

    def _client_like(self, caller: Client) -> Client:
        client = self._client
        client.stand_for(caller.name, caller.db, caller.user)
        client.replaying = caller.replaying
        client.protocol = 2
        return client

    def _script_state(self) -> Interpreter:
        if self._for_scripts is None:
            self._for_scripts = self._states.new(for_functions=False)
        return self._for_scripts

    def _function_state(self) -> Interpreter:
        if self._for_functions is None:
            self._for_functions = self._states.new(for_functions=True)
        return self._for_functions

    def _own_slot_of(self, function: Function) -> int:
        code = function.library_code
        if code not in self._function_slots:
            # The last script may have left it at RESP3, which changes how Lua's values are read.
            self._client.protocol = 2
            run = Run(self._watchdog, self._call, None, self._client, LIBRARY_CODE)
            try:
                copies = self._function_state().load_library(run, code)
            finally:
                run.end()
            self._function_slots[code] = {copy.name: copy.slot for copy in copies}
        slot = self._function_slots[code].get(function.name)
        if slot is None:
            raise CommandError("ERR The library registers other functions each time that it loads")
        return slot
