"""Puts a server together. This is the only place that knows all the parts."""

import importlib

from keydbpy import commands
from keydbpy.config.config import Config
from keydbpy.connections import listeners
from keydbpy.engine.engine import Engine
from keydbpy.runtime import housekeeping
from keydbpy.runtime.node import Node
from keydbpy.runtime.shutdown import Shutdown
from shards.clock import Clock

FEATURES = (
    "acl", "members", "pubsub", "observe", "memory", "scripting", "cron", "persistence",
    "replication", "metrics",
)  # fmt: skip


def assemble_engine(config: Config) -> Node:
    """The engine and its workers alone, with no listener, file or feature."""
    commands.declare_all()
    return Node(Engine(config, Clock()))


def assemble(config: Config) -> Node:
    node = assemble_engine(config)
    node.engine.provide(Shutdown(node))
    listeners.install(node)
    housekeeping.install(node)
    for feature in FEATURES:
        try:
            module = importlib.import_module(f"keydbpy.{feature}.wiring")
        except ModuleNotFoundError as error:
            if error.name not in (f"keydbpy.{feature}", f"keydbpy.{feature}.wiring"):
                raise
        else:
            module.install(node)
    return node
