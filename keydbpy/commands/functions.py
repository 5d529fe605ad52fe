"""FUNCTION."""

from typing import Final

from keydbpy.commands.arguments import optional_last
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.persistence.rdb.payload import dump_functions, restore_functions
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.replies import OK, CommandError, Reply, SetReply, Status, to_text
from keydbpy.scripting.libraries import Library
from keydbpy.scripting.programs import FLAGS, Function
from keydbpy.scripting.run import Run
from keydbpy.scripting.service import Scripting
from keydbpy.scripting.watchdog import Watchdog

_WRITES: Final = "write noscript @scripting"
_READS: Final = "noscript @scripting"
_WHILE_BUSY: Final = "noscript allow_busy @scripting"


@command(
    "function|load",
    "[REPLACE] function-code",
    -3,
    f"{_WRITES} denyoom",
    about="Add a library of functions, and return its name.",
    uses=(Scripting,),
)
def function_load(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    options = args[2:-1]
    for option in options:
        if option.upper() != b"REPLACE":
            raise CommandError(f"ERR Unknown option given: {to_text(option)}")
    name = scripting.libraries.load(call, args[-1], replace=bool(options))
    call.count_change()
    return name


@command(
    "function|delete", "library-name", 3, _WRITES, about="Remove a library.", uses=(Scripting,)
)
def function_delete(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    scripting.libraries.delete(args[2])
    call.count_change()
    return OK


@command(
    "function|flush", "[ASYNC|SYNC]", -2, _WRITES, about="Remove all libraries.", uses=(Scripting,)
)
def function_flush(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    mode = optional_last(args, 2)
    if mode is not None and mode.upper() not in (b"SYNC", b"ASYNC"):
        raise CommandError("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
    scripting.libraries.clear()
    call.count_change()
    return OK


@command("function|dump", "", 2, _READS, about="Serialize all libraries.", uses=(Scripting,))
def function_dump(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    return dump_functions(scripting.libraries.sources())


@command(
    "function|restore",
    "serialized-value [FLUSH|APPEND|REPLACE]",
    -3,
    f"{_WRITES} denyoom",
    about="Add the libraries of a FUNCTION DUMP: all of them, or none.",
    uses=(Scripting,),
)
def function_restore(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    word = optional_last(args, 3)
    policy = b"APPEND" if word is None else word.upper()
    if policy not in (b"FLUSH", b"APPEND", b"REPLACE"):
        raise CommandError(
            "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE."
        )
    codes = restore_functions(args[2])
    libraries = scripting.libraries
    if policy == b"FLUSH":
        libraries.replace_all(call, codes)
    else:
        libraries.add_all(call, codes, replace=policy == b"REPLACE")
    call.count_change()
    return OK


@command(
    "function|list",
    "[LIBRARYNAME library-name-pattern] [WITHCODE]",
    -2,
    _READS,
    about="Describe the libraries and their functions.",
    uses=(Scripting,),
)
def function_list(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    with_code = False
    pattern = None
    words = iter(args[2:])
    for word in words:
        if word.upper() == b"WITHCODE" and not with_code:
            with_code = True
        elif word.upper() == b"LIBRARYNAME" and pattern is None:
            pattern = next(words, None)
            if pattern is None:
                raise CommandError("ERR library name argument was not given")
        else:
            raise CommandError(f"ERR Unknown argument {to_text(word)}")
    matches = matcher(b"*" if pattern is None else pattern, ignore_case=True)
    libraries = scripting.libraries.by_name.values()
    return [_describe(library, with_code) for library in libraries if matches(library.name)]


@command(
    "function|kill",
    "",
    2,
    _WHILE_BUSY,
    about="Stop the running function, unless it has written.",
    uses=(Scripting,),
)
def function_kill(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    scripting.watchdog.kill(as_function=True)
    return OK


@command(
    "function|stats",
    "",
    2,
    _WHILE_BUSY,
    about="Show the running function and count the libraries.",
    uses=(Scripting,),
)
def function_stats(scripting: Scripting, call: Call, args: list[bytes]) -> Reply:
    counts = {
        b"libraries_count": len(scripting.libraries.by_name),
        b"functions_count": len(scripting.libraries.functions),
    }
    return {
        b"running_script": _describe_run(scripting.watchdog, call.clock.monotonic()),
        b"engines": {b"LUA": counts},
    }


def _describe(library: Library, with_code: bool) -> Reply:
    functions = [
        {
            b"name": function.name,
            b"description": function.description,
            b"flags": SetReply([Status(name) for name in FLAGS if function.flags & FLAGS[name]]),
        }
        for function in library.functions
    ]
    fields = {b"library_name": library.name, b"engine": b"LUA", b"functions": functions}
    return fields | {b"library_code": library.code} if with_code else fields


def _describe_run(watchdog: Watchdog, now: float) -> Reply:
    run = next(iter(watchdog.busy or watchdog.long), None)
    if not isinstance(run, Run):
        return None
    if not isinstance(run.program, Function):
        if run.busy:
            raise CommandError(run.busy_error())
        return None
    return {
        b"name": run.program.name,
        b"command": run.request or [],
        b"duration_ms": int((now - run.started) * 1000),
    }
