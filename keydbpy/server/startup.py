"""From the command line to a running server."""

import os

import trio

from keydbpy.config.config import Config, ConfigError
from keydbpy.config.flags import apply_flags
from keydbpy.config.settings.general import DIR, LOGFILE, LOGLEVEL
from keydbpy.log import open_log, set_log_level
from keydbpy.server.assembly import assemble
from keydbpy.server.directory import enter_directory
from keydbpy.server.lifecycle import serve


def start(arguments: list[str]) -> None:
    config = Config()
    apply_flags(config, arguments)
    enter_directory(config[DIR])
    config.set(DIR, os.getcwd())
    try:
        open_log(config[LOGFILE])
    except OSError as error:
        raise ConfigError(f"cannot open the log {config[LOGFILE]!r}: {error.strerror}") from None
    config.watch(LOGLEVEL, set_log_level)
    trio.run(serve, assemble(config))
