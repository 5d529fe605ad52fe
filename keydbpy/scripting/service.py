"""What all threads share of scripting."""

from typing import Final

from keydbpy.config.settings.scripting import (
    BUSY_REPLY_THRESHOLD,
    LUA_MEMORY_LIMIT,
    SCRIPT_CACHE_LIMIT,
    SCRIPT_KEYS,
)
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.engine.hook import Switch
from keydbpy.log import log
from keydbpy.scripting.cache import ScriptCache
from keydbpy.scripting.libraries import Libraries
from keydbpy.scripting.programs import Function
from keydbpy.scripting.run import Run
from keydbpy.scripting.runner import LIBRARY_CODE, ScriptRunner
from keydbpy.scripting.states import States
from keydbpy.scripting.watchdog import Watchdog

_LOAD_TIMEOUT_MS: Final = 500


class Scripting:
    """Supplies itself, and each thread's `ScriptRunner`, to the engine's commands."""

    def __init__(self, engine: Engine) -> None:
        self.watchdog: Final = Watchdog(engine.gates, engine.status)
        self.cache: Final = ScriptCache()
        self.states: Final = States(engine.config)
        self.libraries: Final = Libraries(self._register, self._release, self._libraries_changed)
        self._loader: Final = engine.clients.new("script")
        self._gates: Final = engine.gates
        self._keys_are_declared: Final = Switch()
        self._runners: Final[dict[Dispatcher, ScriptRunner]] = {}
        engine.config.watch(BUSY_REPLY_THRESHOLD, self.watchdog.set_threshold)
        engine.config.watch(SCRIPT_CACHE_LIMIT, self._set_cache_limit)
        engine.config.watch(SCRIPT_KEYS, self._set_script_keys)
        engine.wiring.supply(self)
        engine.wiring.supply_each(ScriptRunner, self.runner_for)

    def runner_for(self, dispatcher: Dispatcher) -> ScriptRunner:
        if dispatcher not in self._runners:
            self._runners[dispatcher] = ScriptRunner(
                dispatcher, self.cache, self.libraries, self.states, self.watchdog,
                self._keys_are_declared,
            )  # fmt: skip
        return self._runners[dispatcher]

    def counters(self) -> dict[str, int]:
        runners = list(self._runners.values())
        return {
            "evicted_scripts": self.cache.evictions,
            "confined_script_runs": sum(runner.confined_runs for runner in runners),
            "unconfined_script_runs": sum(runner.unconfined_runs for runner in runners),
        }

    def reset_counters(self) -> None:
        """With every lock held."""
        self.cache.evictions = 0
        for runner in list(self._runners.values()):
            runner.confined_runs = runner.unconfined_runs = 0

    def flush_scripts(self) -> None:
        """With every lock held."""
        self.cache.clear()
        for state in self.states.for_scripts:
            state.forget_all()

    def _register(self, call: Call, code: bytes) -> list[Function]:
        self._loader.replaying = call.client.replaying
        run = Run(self.watchdog, call, None, self._loader, LIBRARY_CODE)
        state = self.states.shared()
        try:
            if call.depth and not call.client.replaying:
                run.limit_time(_LOAD_TIMEOUT_MS, b"ERR FUNCTION LOAD timeout")
                return state.load_library(run, code)
            # What comes from a file or a primary has loaded once, and must not fail now.
            had_room = state.memory_used() <= call.config[LUA_MEMORY_LIMIT]
            functions = state.load_stored_library(run, code)
            if had_room and state.memory_used() > call.config[LUA_MEMORY_LIMIT]:
                log.warning("The libraries exceed lua-memory-limit: raise it, or functions fail")
            return functions
        finally:
            run.end()

    def _release(self, function: Function) -> None:
        self.states.shared().forget(function.slot)

    def _libraries_changed(self) -> None:
        for runner in list(self._runners.values()):
            runner.forget_functions()
        # A request that has worked out its locks must do so again.
        self._gates.stir()

    def _set_script_keys(self, choice: str) -> None:
        self._keys_are_declared.active = choice == "declared"
        self._gates.stir()

    def _set_cache_limit(self, limit: int) -> None:
        self.cache.limit = limit
