"""The handshake, and other commands about the connection itself."""

from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import OK, CommandError, Reply, Status

PONG = Status(b"PONG")
_ALWAYS = "noscript loading stale fast no_auth allow_busy @connection"


@command("ping", "[message]", -1, "fast while_subscribed @connection", about="Test the connection.")
def ping(call: Call, args: list[bytes]) -> Reply:
    if len(args) > 2:
        raise CommandError(wrong_arity("ping"))
    if call.client.subscriptions and call.client.protocol == 2:
        return [b"pong", args[1] if len(args) == 2 else b""]
    return args[1] if len(args) == 2 else PONG


@command("echo", "message", 2, "loading stale fast @connection", about="Return the message.")
def echo(call: Call, args: list[bytes]) -> Reply:
    return args[1]


@command("quit", "", -1, f"{_ALWAYS} unqueued while_subscribed", about="Close the connection.")
def quit_(call: Call, args: list[bytes]) -> Reply:
    call.client.link.hang_up(drain=True)
    return OK


@command("hello", "[protover]", -1, _ALWAYS, about="Choose the protocol and describe the server.")
def hello(call: Call, args: list[bytes]) -> Reply:
    client = call.client
    if len(args) > 1:
        version = integer(args[1], "ERR Protocol version is not an integer or out of range")
        if version not in (2, 3):
            raise CommandError("NOPROTO unsupported protocol version")
        if len(args) > 2:
            raise CommandError("ERR Syntax error in HELLO option")
        client.protocol = version
    return {
        "server": "redis",
        "version": "7.2.4",
        "proto": client.protocol,
        "id": client.id,
        "mode": "standalone",
        "role": "master",
        "modules": [],
    }
