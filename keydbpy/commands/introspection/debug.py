"""DEBUG: the few aids that tests of clients and of the server lean on."""

import time
from collections.abc import Callable
from typing import NamedTuple

from keydbpy.commands.arguments import misused
from keydbpy.config.settings.general import ACTIVE_EXPIRE
from keydbpy.config.settings.observation import ENABLE_DEBUG_COMMAND
from keydbpy.connections.addresses import is_local
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.protocol.encoder import encode_reply
from keydbpy.protocol.numbers import double, integer
from keydbpy.protocol.replies import (
    OK,
    BigNumber,
    ByVersion,
    CommandError,
    Encoded,
    ErrorReply,
    Push,
    Reply,
    SetReply,
    Status,
    Verbatim,
    one_line,
)

MAX_SLEEP_SECONDS = 3600

_AFTER_ATTRIBUTE = b"Some real reply following the attribute"
_ATTRIBUTE = b"|" + encode_reply({"key-popularity": ["key:123", 90]}, 3)[1:]
# The values are Redis's, because client libraries' tests expect them.
_SAMPLES: dict[bytes, Reply] = {
    b"string": b"Hello World",
    b"integer": 12345,
    b"double": 3.141,
    b"bignum": BigNumber(b"1234567999999999999999999999999999999"),
    b"null": None,
    b"array": [0, 1, 2],
    b"set": SetReply([0, 1, 2]),
    b"map": {0: False, 1: True, 2: False},
    b"attrib": ByVersion(_AFTER_ATTRIBUTE, Encoded(_ATTRIBUTE + encode_reply(_AFTER_ATTRIBUTE, 3))),
    b"push": b"Some real reply following the push reply",
    b"verbatim": Verbatim(b"This is a verbatim\nstring"),
    b"true": True,
    b"false": False,
}


@command(
    "debug",
    "subcommand [argument]",
    -2,
    "admin noscript loading stale exclusive",
    about="Aids for tests, if enable-debug-command allows them.",
)
def debug(call: Call, args: list[bytes]) -> Reply:
    _check_allowed(call)
    word = args[1].upper()
    if word == b"HELP" and len(args) == 2:
        lines = ["DEBUG <subcommand> <argument>. Subcommands are:"]
        for name, aid in _AIDS.items():
            lines += [f"{name.decode()} {aid.argument}", f"    {aid.about}"]
        return [Status(line.encode()) for line in lines]
    if word not in _AIDS or len(args) != 3:
        raise misused(args)
    return _AIDS[word].run(call, args[2])


def _check_allowed(call: Call) -> None:
    allowed = call.config[ENABLE_DEBUG_COMMAND]
    if allowed == "no" or (allowed == "local" and not is_local(call.origin)):
        raise CommandError(
            'ERR DEBUG command not allowed. If the enable-debug-command option is set to "local", '
            "you can run it from a local connection, otherwise you need to set this option in "
            "the configuration file, and then restart the server."
        )


def _sleep(call: Call, argument: bytes) -> Reply:
    seconds = double(argument)
    if not 0 <= seconds <= MAX_SLEEP_SECONDS:
        raise CommandError(f"ERR the time must be from 0 to {MAX_SLEEP_SECONDS} seconds")
    time.sleep(seconds)
    # Keys are to expire across the sleep, even inside a transaction.
    call.unit.begin()
    return OK


def _set_active_expire(call: Call, argument: bytes) -> Reply:
    enabled = integer(argument) != 0
    call.config.set(ACTIVE_EXPIRE, enabled)
    return OK


def _error(call: Call, argument: bytes) -> Reply:
    return ErrorReply(one_line(argument))


def _protocol(call: Call, argument: bytes) -> Reply:
    kind = argument.lower()
    if kind not in _SAMPLES:
        names = b"|".join(_SAMPLES).decode()
        raise CommandError(
            f"ERR Wrong protocol type name. Please use one of the following: {names}"
        )
    if kind == b"push":
        if call.client.protocol == 2:
            raise CommandError("ERR RESP2 is not supported by this command")
        call.client.push(Push([b"server-cpu-usage", 42]))
    return _SAMPLES[kind]


class _Aid(NamedTuple):
    run: Callable[[Call, bytes], Reply]
    argument: str
    about: str


_AIDS = {
    b"SLEEP": _Aid(_sleep, "seconds", "Hold every lock for that long."),
    b"SET-ACTIVE-EXPIRE": _Aid(_set_active_expire, "<0 | 1>", "Set active-expire-enabled."),
    b"ERROR": _Aid(_error, "text", "Return that text as an error."),
    b"PROTOCOL": _Aid(_protocol, "type", "Return a sample of one of RESP3's types."),
}
