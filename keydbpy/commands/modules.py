"""MODULE. Modules are loaded at start, and stay."""

from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.modules.roster import listed
from keydbpy.protocol.replies import CommandError, Reply

_CHANGES_MODULES = "admin noscript no_async_loading"


@command("module|list", "", 2, "admin noscript", about="List the modules that are loaded.")
def module_list(call: Call, args: list[bytes]) -> Reply:
    return listed()


@command("module|load", "path [arg ...]", -3, _CHANGES_MODULES, about="Refused.")
@command("module|loadex", "path [arg ...]", -3, _CHANGES_MODULES, about="Refused.")
@command("module|unload", "name", 3, _CHANGES_MODULES, about="Refused.")
def change_modules(call: Call, args: list[bytes]) -> Reply:
    raise CommandError(
        "ERR MODULE command not allowed. Modules change only at start: "
        "edit the loadmodule lines of the configuration, and restart."
    )
