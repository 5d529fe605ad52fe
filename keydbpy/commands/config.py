"""CONFIG."""

from typing import Any

from keydbpy.acl.stored import lines_for_config
from keydbpy.acl.users import Users
from keydbpy.config.config import RefusedValueError
from keydbpy.config.files import ConfigError
from keydbpy.config.rewrite import rewrite
from keydbpy.config.setting import Setting
from keydbpy.config.settings.security import ACLFILE, ENABLE_PROTECTED_CONFIGS
from keydbpy.connections.addresses import is_local
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.engine import Engine
from keydbpy.log import log
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply, to_bytes, to_text
from keydbpy.runtime.info import Info

_ADMIN = "admin noscript loading stale"
_MAX_NAME = 128
_MAX_VALUE = 64 * 1024


@command(
    "config|get",
    "parameter [parameter ...]",
    -3,
    _ADMIN,
    about="Return the settings whose names match any of the patterns.",
)
def config_get(call: Call, args: list[bytes]) -> Reply:
    config = call.config
    found: dict[bytes, bytes] = {}
    for pattern in dict.fromkeys(args[2:]):
        exact = config.settings.get(to_text(pattern.lower()))
        if exact is not None:
            found[pattern] = to_bytes(config.rendered(exact))
            continue
        matches = matcher(pattern, ignore_case=True)
        for name, setting in config.settings.items():
            if matches(name.encode()):
                found[name.encode()] = to_bytes(config.rendered(setting))
    return found


@command(
    "config|set",
    "parameter value [parameter value ...]",
    -4,
    f"{_ADMIN} exclusive",
    about="Change settings, all of them or none.",
)
def config_set(call: Call, args: list[bytes]) -> Reply:
    if len(args) % 2:
        raise CommandError(SYNTAX_ERROR)
    config = call.config
    names: dict[Setting[Any], str] = {}
    for word in args[2::2]:
        name = to_text(word[:_MAX_NAME])
        setting = _open_setting(call, name)
        if setting in names:
            raise _failure(name, "duplicate parameter")
        names[setting] = name
    values = {}
    for (setting, name), word in zip(names.items(), args[3::2], strict=True):
        if len(word) > _MAX_VALUE:
            raise _failure(name, f"argument is longer than {_MAX_VALUE} bytes")
        try:
            values[setting] = config.parsed(setting, to_text(word))
        except ValueError as error:
            raise _failure(name, str(error)) from None
    try:
        config.set_all(values)
    except RefusedValueError as error:
        raise _failure(names[error.setting], str(error)) from None
    return OK


@command(
    "config|resetstat",
    "",
    2,
    f"{_ADMIN} exclusive",
    about="Zero the counters of INFO.",
    uses=(Engine, Info),
)
def config_resetstat(engine: Engine, sections: Info, call: Call, args: list[bytes]) -> Reply:
    for stats in engine.stats:
        stats.reset()
    for reset in sections.resetters:
        reset()
    return OK


@command(
    "config|rewrite",
    "",
    2,
    f"{_ADMIN} exclusive",
    about="Make the config file match the settings and users in effect.",
    uses=(Users,),
)
def config_rewrite(users: Users, call: Call, args: list[bytes]) -> Reply:
    config = call.config
    if not config.file:
        raise CommandError("ERR The server is running without a config file")
    try:
        rewrite(
            config, lambda included: [] if config[ACLFILE] else lines_for_config(users, included)
        )
    except ConfigError as error:
        log.warning("CONFIG REWRITE failed: %s", error)
        raise CommandError(f"ERR Rewriting config file: {error}") from None
    return OK


def _open_setting(call: Call, name: str) -> Setting[Any]:
    config = call.config
    setting = config.settings.get(name.lower())
    if setting is None:
        raise CommandError(f"ERR Unknown option or number of arguments for CONFIG SET - '{name}'")
    allowed = config[ENABLE_PROTECTED_CONFIGS]
    if setting.protected and not (
        allowed == "yes" or (allowed == "local" and is_local(call.origin))
    ):
        raise _failure(name, "can't set protected config")
    if not setting.mutable:
        raise _failure(name, "can't set immutable config")
    return setting


def _failure(name: str, reason: str) -> CommandError:
    return CommandError(f"ERR CONFIG SET failed (possibly related to argument '{name}') - {reason}")
