"""What the Lua states of one server have in common."""

from typing import Final

from keydbpy.config.config import Config
from keydbpy.config.settings.scripting import LUA_MEMORY_LIMIT, SCRIPT_CACHE_LIMIT
from keydbpy.scripting.chance import Rand48
from keydbpy.scripting.interpreter import Interpreter


class States:
    """Any thread may make one. Only the holder of every lock touches those of other threads."""

    def __init__(self, config: Config) -> None:
        self.for_scripts: Final[list[Interpreter]] = []
        self.for_functions: Final[list[Interpreter]] = []
        self._config: Final = config
        self._chance: Final = Rand48()
        self._shared: Interpreter | None = None
        config.watch(LUA_MEMORY_LIMIT, self._set_memory_limit)
        config.watch(SCRIPT_CACHE_LIMIT, self._set_cache_limit)

    def new(self, for_functions: bool) -> Interpreter:
        limits = self._config[LUA_MEMORY_LIMIT], self._config[SCRIPT_CACHE_LIMIT]
        state = Interpreter(self._chance, *limits, for_functions)
        (self.for_functions if for_functions else self.for_scripts).append(state)
        return state

    def shared(self) -> Interpreter:
        """It has every library, and the script lock guards it.

        Functions that are not confined run here, so their variables are the same on every worker.
        """
        if self._shared is None:
            self._shared = self.new(for_functions=True)
        return self._shared

    def _set_cache_limit(self, limit: int) -> None:
        for state in self.for_scripts:
            state.set_cache_limit(limit)

    def _set_memory_limit(self, limit: int) -> None:
        for state in self.for_scripts + self.for_functions:
            state.set_memory_limit(limit)
