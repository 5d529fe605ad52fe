"""Loads a server's modules. A server that has none does not import this."""

import importlib
import pkgutil

from keydbpy.acl.users import Users
from keydbpy.config.config import Config
from keydbpy.config.loading import refuse_unclaimed
from keydbpy.engine.command import DECLARED, reserve_room
from keydbpy.modules import api, native
from keydbpy.modules.api.commands import MAX_COMMANDS
from keydbpy.modules.api.info import add_sections
from keydbpy.modules.host import HOST
from keydbpy.modules.loading import load
from keydbpy.modules.running import serialize
from keydbpy.runtime.node import Node


def declare_api() -> None:
    for topic in pkgutil.iter_modules(api.__path__):
        importlib.import_module(f"{api.__name__}.{topic.name}")


def prepare(config: Config) -> None:
    """Before the engine is made."""
    if not native.IS_COMPILED:
        raise config.module_lines[0].error(
            "modules need the compiled build: install keydbpy where there is a C compiler"
        )
    declare_api()
    reserve_room(MAX_COMMANDS)


def install(node: Node) -> None:
    """Before the users, whose rules may name a module's commands."""
    HOST.attach(node)
    node.engine.has_modules = True
    # It runs a module's timeout callback, and must not come in the middle of a reply callback.
    serialize(DECLARED["client|unblock"])
    for line in node.config.module_lines:
        load(line)
    refuse_unclaimed(node.config)
    add_sections(node.info)


def start(node: Node, users: Users) -> None:
    HOST.users = users

    async def hide_built_in_json() -> None:
        if "withdrawn json.get" in DECLARED:
            del node.info.providers["json_core_metrics"]

    node.on_start.append(hide_built_in_json)
    node.on_start.append(HOST.start)
