"""EVAL, FCALL and their kin, and SCRIPT."""

from collections.abc import Callable
from typing import Final

from keydbpy.engine.call import Call
from keydbpy.engine.command import Handler, command
from keydbpy.engine.keyspec import READ, READ_UPDATE, CountedKeys
from keydbpy.protocol.numbers import NOT_AN_INTEGER, integer
from keydbpy.protocol.replies import OK, CommandError, Reply
from keydbpy.protocol.wire import small_number
from keydbpy.scripting.programs import UNDECLARED, Function, Script, declared_flags, gate_flags
from keydbpy.scripting.service import NO_SCRIPT, Scripting

_RUNS: Final = "noscript stale skip_monitor no_mandatory_keys exclusive @scripting"
_SHA_LENGTH: Final = 40


def _flags_in_source(call: Call, source: bytes) -> int:
    return declared_flags(source)


def _flags_by_sha(call: Call, sha: bytes) -> int:
    return call.service(Scripting).by_sha(sha).flags


def _flags_by_name(call: Call, name: bytes) -> int:
    return call.service(Scripting).function(name).flags


def _runner(
    name: str, operand: str, flags_of: Callable[[Call, bytes], int], about: str
) -> Callable[[Handler], Handler]:
    """Declare a command that runs a program, whose own flags decide which gates it meets."""
    read_only = name.endswith("_ro")

    def flags_of_call(call: Call, args: list[bytes]) -> int:
        try:
            return gate_flags(flags_of(call, args[1]), read_only)
        except CommandError:
            return gate_flags(UNDECLARED, read_only)

    return command(
        name,
        f"{operand} numkeys [key [key ...]] [arg [arg ...]]",
        -3,
        f"{_RUNS} {'readonly' if read_only else 'may_replicate'}",
        CountedKeys(READ if read_only else READ_UPDATE, 2),
        about=about,
        flags_of_call=flags_of_call,
    )


@_runner("eval", "script", _flags_in_source, "Run a Lua script.")
def eval_(call: Call, args: list[bytes]) -> Reply:
    return _eval(call, args, False)


@_runner("eval_ro", "script", _flags_in_source, "Run a Lua script that may not write.")
def eval_ro(call: Call, args: list[bytes]) -> Reply:
    return _eval(call, args, True)


@_runner("evalsha", "sha1", _flags_by_sha, "Run a cached script.")
def evalsha(call: Call, args: list[bytes]) -> Reply:
    return _evalsha(call, args, False)


@_runner("evalsha_ro", "sha1", _flags_by_sha, "Run a cached script that may not write.")
def evalsha_ro(call: Call, args: list[bytes]) -> Reply:
    return _evalsha(call, args, True)


@_runner("fcall", "function", _flags_by_name, "Call a function.")
def fcall(call: Call, args: list[bytes]) -> Reply:
    return _fcall(call, args, False)


@_runner("fcall_ro", "function", _flags_by_name, "Call a function that is flagged no-writes.")
def fcall_ro(call: Call, args: list[bytes]) -> Reply:
    return _fcall(call, args, True)


def _eval(call: Call, args: list[bytes], read_only: bool) -> Reply:
    scripting = call.service(Scripting)
    count = _key_count(args, NOT_AN_INTEGER)
    script = scripting.compile(call, args[1])
    scripting.cache.offer(script)
    return _run(scripting, call, script, args, count, read_only)


def _evalsha(call: Call, args: list[bytes], read_only: bool) -> Reply:
    if len(args[1]) != _SHA_LENGTH:
        raise CommandError(NO_SCRIPT)
    scripting = call.service(Scripting)
    count = _key_count(args, NOT_AN_INTEGER)
    return _run(scripting, call, scripting.by_sha(args[1]), args, count, read_only)


def _fcall(call: Call, args: list[bytes], read_only: bool) -> Reply:
    scripting = call.service(Scripting)
    function = scripting.function(args[1])
    count = _key_count(args, "ERR Bad number of keys provided")
    return _run(scripting, call, function, args, count, read_only)


def _key_count(args: list[bytes], error: str) -> int:
    count = small_number(args[2])
    if count < 0:
        count = integer(args[2], error)
    if count > len(args) - 3:
        raise CommandError("ERR Number of keys can't be greater than number of args")
    if count < 0:
        raise CommandError("ERR Number of keys can't be negative")
    return count


def _run(
    scripting: Scripting,
    call: Call,
    program: Script | Function,
    args: list[bytes],
    key_count: int,
    read_only: bool,
) -> Reply:
    keys = args[3 : 3 + key_count]
    rest = args[3 + key_count :]
    return scripting.run(call, call.client, program, keys, rest, None, 0, read_only, args)


@command(
    "script|load",
    "script",
    3,
    "noscript stale exclusive @scripting",
    about="Add a script to the cache, and return its SHA-1.",
)
def script_load(call: Call, args: list[bytes]) -> Reply:
    scripting = call.service(Scripting)
    script = scripting.compile(call, args[2])
    scripting.cache.pin(script)
    return script.sha


@command(
    "script|exists",
    "sha1 [sha1 ...]",
    -3,
    "noscript exclusive @scripting",
    about="Tell which scripts are in the cache.",
)
def script_exists(call: Call, args: list[bytes]) -> Reply:
    cached = call.service(Scripting).cache.scripts
    return [int(sha.lower() in cached) for sha in args[2:]]


@command(
    "script|flush",
    "[ASYNC|SYNC]",
    -2,
    "noscript exclusive @scripting",
    about="Empty the script cache.",
)
def script_flush(call: Call, args: list[bytes]) -> Reply:
    if [word.upper() for word in args[2:]] not in ([], [b"SYNC"], [b"ASYNC"]):
        raise CommandError("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
    call.service(Scripting).flush_scripts()
    return OK


@command(
    "script|kill",
    "",
    2,
    "noscript allow_busy @scripting",
    about="Stop the running script, unless it has written.",
)
def script_kill(call: Call, args: list[bytes]) -> Reply:
    call.service(Scripting).kill(as_function=False)
    return OK


@command(
    "script|debug",
    "YES|SYNC|NO",
    3,
    "noscript @scripting",
    about="Only NO is accepted: there is no Lua debugger.",
)
def script_debug(call: Call, args: list[bytes]) -> Reply:
    mode = args[2].upper()
    if mode in (b"YES", b"SYNC"):
        raise CommandError("ERR This server has no Lua debugger")
    if mode != b"NO":
        raise CommandError("ERR Use SCRIPT DEBUG YES/SYNC/NO")
    return OK
