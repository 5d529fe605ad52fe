"""Opens a module's library and runs its `OnLoad`."""

import ctypes
import os
from array import array
from ctypes import c_void_p

from keydbpy.config.files import Directive
from keydbpy.log import log
from keydbpy.modules import turns
from keydbpy.modules.api.commands import declare_drafts
from keydbpy.modules.api.settings import require_loaded_settings
from keydbpy.modules.binding import OK, address_of_function
from keydbpy.modules.context import Context
from keydbpy.modules.host import HOST
from keydbpy.modules.roster import LOADED, Module
from keydbpy.modules.running import call_with_request
from keydbpy.protocol.replies import to_text

_ENTRY_POINTS = ("ValkeyModule_OnLoad", "RedisModule_OnLoad")


def load(line: Directive) -> None:
    """Raises `ConfigError`. A library is never closed."""
    module = Module(to_text(line.words[0]), line.words[1:])
    try:
        _start(module, _entry_point(module.path))
        require_loaded_settings()
        declare_drafts(module)
    except (OSError, ValueError) as error:
        raise line.error(f"the module {module.path!r} does not load: {error}") from None
    module.is_loading = False
    LOADED.append(module)
    log.info("Module %r loaded from %r", module.name, module.path)


def _entry_point(path: str) -> int:
    library = ctypes.CDLL(os.path.abspath(path))
    for name in _ENTRY_POINTS:
        if hasattr(library, name):
            return c_void_p.from_buffer(library[name]).value or 0
    raise ValueError(f"it exports neither {' nor '.join(_ENTRY_POINTS)}")


def _start(module: Module, on_load: int) -> None:
    # This one context is real memory: a module finds `GetApi` in its first word.
    memory = array("Q", [address_of_function("GetApi")])
    HOST.lock()
    try:
        turn = turns.current()
        with Context(module, number=memory.buffer_info()[0]) as context:
            context.request = module.arguments
            status = call_with_request(on_load, context)
    finally:
        HOST.unlock()
    if turn is not None and turn.fault is not None:
        raise ValueError(turn.fault)
    if status != OK:
        raise ValueError("its OnLoad failed; its own lines in the log may say why")
    if not module.name:
        raise ValueError("its OnLoad did not call Init")
