"""The commands, one module a family. Importing a module declares its commands."""

import importlib
import pkgutil


def declare_all() -> None:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    importlib.import_module(f"{__name__}.introspection.help").declare_help()
