"""Lets the commands that stop a job through while its own long run holds their locks."""

from keydbpy.config.settings.cron import CRON_ENABLED
from keydbpy.engine.call import Call
from keydbpy.engine.command import Command
from keydbpy.protocol.replies import OK, Reply
from keydbpy.scripting.watchdog import Watchdog

_DISABLE = [CRON_ENABLED.name.encode(), b"no"]


def intercede(watchdog: Watchdog, call: Call, command: Command, args: list[bytes]) -> Reply:
    """No lock is held, so nothing here may touch a key."""
    if command.name in ("job|kill", "job|pause"):
        at_once = command.name == "job|kill"
        return OK if watchdog.stop_job(call.client.db, args[2], at_once) else None
    if command.name == "config|set" and [word.lower() for word in args[2:]] == _DISABLE:
        # All that this setting's watcher does is to set a flag.
        call.config.set(CRON_ENABLED, False)
        return OK
    return None
