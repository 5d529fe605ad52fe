"""From the command line to a running server."""

import os

import trio

from keydbpy import __version__
from keydbpy.config.config import Config
from keydbpy.config.files import ConfigError, Directive
from keydbpy.config.loading import load_arguments
from keydbpy.config.settings.general import DIR, LOGFILE, LOGLEVEL
from keydbpy.engine.catalog import Catalog
from keydbpy.log import log, open_log, set_log_level, shown
from keydbpy.server import supervision
from keydbpy.server.assembly import assemble
from keydbpy.server.directory import enter_directory
from keydbpy.server.lifecycle import serve
from keydbpy.server.usage import usage


def start(arguments: list[str]) -> None:
    config = Config()
    if "--help" in arguments or arguments == ["-h"]:
        print(usage(config))
    elif "--version" in arguments or arguments == ["-v"]:
        print(f"keydbpy-server {__version__}")
    else:
        load_arguments(config, arguments)
        _run(config)


def _run(config: Config) -> None:
    detach = supervision.daemonize_if_asked(config)
    enter_directory(config[DIR])
    config.set(DIR, os.getcwd())
    try:
        open_log(config[LOGFILE])
    except OSError as error:
        raise ConfigError(f"cannot open the log {config[LOGFILE]!r}: {error.strerror}") from None
    config.watch(LOGLEVEL, set_log_level)
    node, shutdown = assemble(config)
    node.info.add("server", lambda: {"config_file": config.file})
    for line in config.rename_lines:
        _rename(node.engine.catalog, line)
    # A module may have sent commands as it loaded.
    for dispatcher in list(node.engine.dispatchers.values()):
        dispatcher.forget_names()
    for setting in config.inert_named:
        log.info("%s has no effect here: %s", setting.name, setting.about)
    supervision.install(node, detach)
    trio.run(serve, node, shutdown)


def _rename(catalog: Catalog, line: Directive) -> None:
    if len(line.words) != 2:
        raise line.error('rename-command takes a command and its new name, or ""')
    old, new = line.words
    if old.lower() not in catalog.commands():
        raise line.error(f"rename-command: there is no command {shown(old)}")
    if catalog.named(new) is not None:
        raise line.error("rename-command: the new name is taken")
    catalog.rename(old, new)
    if new and catalog.named(new) is None:
        raise line.error("rename-command: the new name is too long")
