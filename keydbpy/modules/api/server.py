"""A module's own name and options, the log, the time and the server's state."""

import secrets
from ctypes import memmove
from typing import Final

from keydbpy import REDIS_VERSION
from keydbpy.config.settings.memory import MAXMEMORY, MAXMEMORY_POLICY
from keydbpy.config.settings.persistence import APPENDONLY, SAVE
from keydbpy.engine.gates import Cause
from keydbpy.engine.status import Hold
from keydbpy.log import LEVELS, log
from keydbpy.modules import native, turns
from keydbpy.modules.binding import Int, Rest, Word, api
from keydbpy.modules.context import Context
from keydbpy.modules.faults import FaultError, RefusedError
from keydbpy.modules.host import HOST, current_dispatcher
from keydbpy.modules.roster import LOADED, Module
from keydbpy.modules.values import Stream
from keydbpy.protocol.replies import one_line, to_text

_MAX_LOG_LINE: Final = 1024
_ALL_OPTIONS: Final = (1 << 4) - 1
_ALL_CONTEXT_FLAGS: Final = (1 << 25) - 1

# The functions that modules offer each other.
_shared: Final[dict[bytes, int]] = {}


@api("IsModuleNameBusy")
def is_module_name_busy(name: bytes) -> bool:
    is_busy = any(module.name == to_text(name) for module in LOADED)
    if is_busy:
        log.warning("A module called %r is loaded already", to_text(name))
    return is_busy


@api("SetModuleAttribs")
def set_module_attribs(context: Context, name: bytes, version: Int, api_version: Int) -> None:
    if not context.module.name:
        context.module.name, context.module.version = to_text(name), version


@api("SetModuleOptions")
def set_module_options(context: Context, options: Int) -> None:
    context.module.options = options


@api("GetModuleOptionsAll")
def get_module_options_all() -> int:
    return _ALL_OPTIONS


@api("ExportSharedAPI")
def export_shared_api(context: Context, name: bytes, function: Word) -> None:
    if _shared.setdefault(name, function) != function:
        raise RefusedError


@api("GetSharedAPI")
def get_shared_api(context: Context, name: bytes) -> int:
    return _shared.get(name, 0)


@api("Log")
def write_log(context: Context | None, level: bytes, pattern: bytes, rest: Rest) -> None:
    _log(None if context is None else context.module, level, rest.formatted(pattern))


@api("LogIOError")
def log_io_error(stream: Stream, level: bytes, pattern: bytes, rest: Rest) -> None:
    _log(stream.context.module, level, rest.formatted(pattern))


@api("_Assert")
def failed_assertion(condition: bytes, file: bytes, line: Int) -> None:
    """The module ends the process next."""
    _log(None, b"warning", b"%b:%d: the assertion '%b' failed" % (file, line, condition))


def _log(module: Module | None, level: bytes, text: bytes) -> None:
    name = "module" if module is None else module.name
    line = to_text(one_line(text[:_MAX_LOG_LINE]))
    log.log(LEVELS.get(to_text(level).lower(), LEVELS["verbose"]), "<%s> %s", name, line)


@api("Milliseconds")
def milliseconds() -> int:
    return HOST.engine.clock.now_ms()


@api("Microseconds")
def microseconds() -> int:
    return HOST.engine.clock.now_us()


@api("CachedMicroseconds")
def cached_microseconds() -> int:
    dispatcher = current_dispatcher()
    return microseconds() if dispatcher is None else dispatcher.unit.now_us


@api("MonotonicMicroseconds")
def monotonic_microseconds() -> int:
    return int(HOST.engine.clock.monotonic() * 1e6)


@api("GetRandomBytes")
def get_random_bytes(address: Word, size: Word) -> None:
    memmove(address, secrets.token_bytes(size), size)


@api("GetRandomHexChars")
def get_random_hex_chars(address: Word, size: Word) -> None:
    memmove(address, secrets.token_hex(size).encode(), size)


@api("GetServerVersion")
def get_server_version() -> int:
    return int.from_bytes(map(int, REDIS_VERSION.split(".")))


@api("GetCurrentCommandName")
def get_current_command_name(context: Context) -> int:
    return native.address_of(context.command) if context.command else 0


@api("AvoidReplicaTraffic")
def avoid_replica_traffic() -> bool:
    return Hold.PAUSE in HOST.engine.status.holds()


@api("GetContextFlags")
def get_context_flags(context: Context | None) -> int:
    engine, dispatcher = HOST.engine, current_dispatcher()
    config, gates = engine.config, engine.gates
    client = None if context is None else context.client
    is_replica = engine.status.is_replica
    by_bit = {
        0: turns.is_in_script(),
        1: dispatcher is not None and dispatcher.call.origin.in_transaction,
        2: not is_replica,
        3: is_replica,
        4: gates.is_closed(Cause.READ_ONLY),
        5: engine.routes is not None,
        6: config[APPENDONLY],
        7: len(config[SAVE]) > 0,
        8: config[MAXMEMORY] > 0,
        9: config[MAXMEMORY] > 0 and config[MAXMEMORY_POLICY] != "noeviction",
        10: gates.is_closed(Cause.OUT_OF_MEMORY),
        12: client is not None and client.kind == "master",
        13: Hold.LOADING in engine.status.holds(),
        19: client is not None and client.watch_broken,
        21: client is not None and dispatcher is not None and not dispatcher.call.may_block(),
        22: client is not None and client.protocol == 3,
        24: context is not None and context.module.is_loading,
    }
    return sum([1 << bit for bit, holds in by_bit.items() if holds])


@api("GetContextFlagsAll")
def get_context_flags_all() -> int:
    return _ALL_CONTEXT_FLAGS


@api(
    "GetClusterNodesList", "GetClusterSize", "GetMyClusterID", "RegisterClusterMessageReceiver",
    "SetClusterFlags",
)  # fmt: skip
def about_no_cluster() -> int:
    """Outside a cluster these have nothing to do or to give."""
    if HOST.engine.routes is not None:
        raise FaultError("is not available in a cluster")
    return 0


@api("SendClusterMessage", "GetClusterNodeInfo")
def to_no_cluster() -> None:
    about_no_cluster()
    raise RefusedError
