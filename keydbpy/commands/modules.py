"""Modules, answered as by a Redis server that has none."""

from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.protocol.replies import CommandError, Reply

_CHANGES_MODULES = "admin noscript no_async_loading"


@command("module|list", "", 2, "admin noscript", about="List the modules, of which there are none.")
def module_list(call: Call, args: list[bytes]) -> Reply:
    return []


@command("module|load", "path [arg ...]", -3, _CHANGES_MODULES, about="Refused.")
@command("module|loadex", "path [arg ...]", -3, _CHANGES_MODULES, about="Refused.")
@command("module|unload", "name", 3, _CHANGES_MODULES, about="Refused.")
def no_modules(call: Call, args: list[bytes]) -> Reply:
    raise CommandError("ERR MODULE command not allowed. This server cannot load modules.")
