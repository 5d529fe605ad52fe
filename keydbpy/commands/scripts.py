"""EVAL, FCALL and their kin, and SCRIPT."""

from collections.abc import Callable
from typing import Final

from keydbpy.engine.call import Call
from keydbpy.engine.command import Handler, command
from keydbpy.engine.keyspec import READ, READ_UPDATE, CountedKeys
from keydbpy.protocol.numbers import NOT_AN_INTEGER, integer
from keydbpy.protocol.replies import OK, CommandError, Reply
from keydbpy.protocol.wire import small_number
from keydbpy.scripting.programs import UNDECLARED, Program, gate_flags
from keydbpy.scripting.runner import NO_SCRIPT, ScriptRunner
from keydbpy.scripting.service import Scripting

_RUNS: Final = "noscript stale skip_monitor no_mandatory_keys @scripting"
_SHA_LENGTH: Final = 40
_BY_SOURCE: Final = 0
_BY_SHA: Final = 1
_BY_NAME: Final = 2


def _runner(name: str, operand: str, naming: int, about: str) -> Callable[[Handler], Handler]:
    """Declare a command that runs a program, which decides the gates and locks that it meets."""
    read_only = name.endswith("_ro")

    def flags_of_call(runner: ScriptRunner, call: Call, args: list[bytes]) -> int:
        program = _named(runner, naming, args[1])
        return gate_flags(UNDECLARED if program is None else program.flags, read_only)

    def locks_of_call(runner: ScriptRunner, call: Call, args: list[bytes]) -> int:
        return _locks_of(runner, call, naming, args)

    return command(
        name,
        f"{operand} numkeys [key [key ...]] [arg [arg ...]]",
        -3,
        f"{_RUNS} {'readonly' if read_only else 'may_replicate'}",
        CountedKeys(READ if read_only else READ_UPDATE, 2),
        about=about,
        uses=(ScriptRunner,),
        flags_of_call=flags_of_call,
        locks_of_call=locks_of_call,
    )


def _locks_of(runner: ScriptRunner, call: Call, naming: int, args: list[bytes]) -> int:
    return runner.locks_for(_named(runner, naming, args[1]), call.client)


def _named(runner: ScriptRunner, naming: int, operand: bytes) -> Program | None:
    """None if there is no such program now. By the time that the command runs, there may be."""
    try:
        if naming == _BY_SHA:
            return runner.by_sha(operand)
        return runner.by_source(operand) if naming == _BY_SOURCE else runner.function(operand)
    except CommandError:
        return None


@_runner("eval", "script", _BY_SOURCE, "Run a Lua script.")
def eval_(runner: ScriptRunner, call: Call, args: list[bytes]) -> Reply:
    return _eval(runner, call, args, False)


@_runner("eval_ro", "script", _BY_SOURCE, "Run a Lua script that may not write.")
def eval_ro(runner: ScriptRunner, call: Call, args: list[bytes]) -> Reply:
    return _eval(runner, call, args, True)


@_runner("evalsha", "sha1", _BY_SHA, "Run a cached script.")
def evalsha(runner: ScriptRunner, call: Call, args: list[bytes]) -> Reply:
    return _evalsha(runner, call, args, False)


@_runner("evalsha_ro", "sha1", _BY_SHA, "Run a cached script that may not write.")
def evalsha_ro(runner: ScriptRunner, call: Call, args: list[bytes]) -> Reply:
    return _evalsha(runner, call, args, True)


@_runner("fcall", "function", _BY_NAME, "Call a function.")
def fcall(runner: ScriptRunner, call: Call, args: list[bytes]) -> Reply:
    return _fcall(runner, call, args, False)


@_runner("fcall_ro", "function", _BY_NAME, "Call a function that is flagged no-writes.")
def fcall_ro(runner: ScriptRunner, call: Call, args: list[bytes]) -> Reply:
    return _fcall(runner, call, args, True)


def _eval(runner: ScriptRunner, call: Call, args: list[bytes], read_only: bool) -> Reply:
    count = _key_count(args, NOT_AN_INTEGER)
    script = runner.compile(args[1])
    runner.cache.offer(script)
    return _run(runner, call, script, args, count, read_only)


def _evalsha(runner: ScriptRunner, call: Call, args: list[bytes], read_only: bool) -> Reply:
    if len(args[1]) != _SHA_LENGTH:
        raise CommandError(NO_SCRIPT)
    count = _key_count(args, NOT_AN_INTEGER)
    return _run(runner, call, runner.by_sha(args[1]), args, count, read_only)


def _fcall(runner: ScriptRunner, call: Call, args: list[bytes], read_only: bool) -> Reply:
    function = runner.function(args[1])
    count = _key_count(args, "ERR Bad number of keys provided")
    return _run(runner, call, function, args, count, read_only)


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
    runner: ScriptRunner,
    call: Call,
    program: Program,
    args: list[bytes],
    key_count: int,
    read_only: bool,
) -> Reply:
    keys = args[3 : 3 + key_count]
    rest = args[3 + key_count :]
    return runner.run(call.client, program, keys, rest, None, 0, read_only, args)


@command(
    "script|load",
    "script",
    3,
    "noscript stale @scripting",
    about="Add a script to the cache, and return its SHA-1.",
    uses=(ScriptRunner,),
    locks_of_call=lambda runner, call, args: call.unit.seat,
)
def script_load(runner: ScriptRunner, call: Call, args: list[bytes]) -> Reply:
    script = runner.compile(args[2])
    runner.cache.pin(script)
    return script.sha


@command(
    "script|exists",
    "sha1 [sha1 ...]",
    -3,
    "noscript @scripting",
    about="Tell which scripts are in the cache.",
    uses=(Scripting,),
)
def script_exists(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    cached = scripting.cache.scripts
    return [int(sha.lower() in cached) for sha in args[2:]]


@command(
    "script|show", "sha1", 3, "noscript stale @scripting",
    about="Return the source of a script in the cache.", uses=(Scripting,),
)  # fmt: skip
def script_show(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    script = scripting.cache.scripts.get(args[2].lower())
    if script is None:
        raise CommandError("NOSCRIPT No matching script.")
    return script.source


@command(
    "script|flush",
    "[ASYNC|SYNC]",
    -2,
    "noscript exclusive @scripting",
    about="Empty the script cache.",
    uses=(Scripting,),
)
def script_flush(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    if [word.upper() for word in args[2:]] not in ([], [b"SYNC"], [b"ASYNC"]):
        raise CommandError("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
    scripting.flush_scripts()
    return OK


@command(
    "script|kill",
    "",
    2,
    "noscript allow_busy @scripting",
    about="Stop the running script, unless it has written.",
    uses=(Scripting,),
)
def script_kill(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    scripting.watchdog.kill(as_function=False)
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
