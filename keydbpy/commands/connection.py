"""The handshake, and other commands about the connection itself."""

from typing import Final

from keydbpy import REDIS_VERSION
from keydbpy.acl.users import Users
from keydbpy.cluster.cluster import NO_CLUSTER
from keydbpy.config.settings.cluster import CLUSTER_ENABLED
from keydbpy.config.settings.observation import AVAILABILITY_ZONE
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.engine.hooks import Hooks
from keydbpy.modules.roster import listed
from keydbpy.observe.clients import Preferences, checked_label
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import NO_REPLY, OK, CommandError, Reply, Status, to_text

PONG: Final = Status(b"PONG")
_ALWAYS: Final = "noscript loading stale fast no_auth allow_busy @connection"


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


@command(
    "reset",
    "",
    1,
    f"{_ALWAYS} unqueued while_subscribed",
    about="Put the connection back as it was when it opened.",
    uses=(Hooks,),
)
def reset(hooks: Hooks, call: Call, args: list[bytes]) -> Reply:
    client = call.client
    if client.kind != "normal":
        raise CommandError("ERR can only reset normal client connections")
    client.end_transaction()
    call.watches.clear(client)
    client.db = client.replies_skipped = 0
    client.protocol = 2
    client.name = b""
    preferences = client.extension(Preferences)
    client.no_touch = client.importing = preferences.no_evict = client.reads_here = False
    for listener in hooks.client_reset.listeners:
        listener(client)
    # As a reply it would overtake messages that another worker has just left for this client.
    client.push(Status(b"RESET"))
    return NO_REPLY


@command(
    "hello",
    "[protover [AUTH username password] [SETNAME clientname]]",
    -1,
    _ALWAYS,
    about="Choose the protocol, log in, and describe the server.",
    uses=(Users,),
)
def hello(users: Users, call: Call, args: list[bytes]) -> Reply:
    client = call.client
    version = client.protocol
    if len(args) > 1:
        version = integer(args[1], "ERR Protocol version is not an integer or out of range")
        if version not in (2, 3):
            raise CommandError("NOPROTO unsupported protocol version")
    credentials, name = _hello_options(args)
    if credentials:
        users.authenticate(client, *credentials)
    if not client.authenticated:
        raise CommandError(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the "
            "HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and "
            "select the RESP protocol version at the same time"
        )
    if name is not None:
        client.name = name
    client.protocol = version
    is_replica = call.status.is_replica
    zone = call.config[AVAILABILITY_ZONE]
    return {
        "server": "redis",
        "version": REDIS_VERSION,
        "proto": version,
        "id": client.id,
        "mode": "cluster" if call.config[CLUSTER_ENABLED] else "standalone",
        "role": "replica" if is_replica else "master",
        "modules": listed(),
        **({"availability_zone": zone} if zone else {}),
    }


@command(
    "readonly", "", 1, "loading stale fast @connection",
    about="Have a replica serve this connection's reads, where it would redirect them.",
)  # fmt: skip
def readonly(call: Call, args: list[bytes]) -> Reply:
    return _read_here(call, True)


@command("readwrite", "", 1, "loading stale fast @connection", about="End READONLY.")
def readwrite(call: Call, args: list[bytes]) -> Reply:
    return _read_here(call, False)


def _read_here(call: Call, wanted: bool) -> Reply:
    if not (call.config[CLUSTER_ENABLED] or call.client.extension(Preferences).follows_redirects):
        raise CommandError(NO_CLUSTER)
    call.client.reads_here = wanted
    return OK


def _hello_options(args: list[bytes]) -> tuple[list[bytes], bytes | None]:
    credentials: list[bytes] = []
    name = None
    position = 2
    while position < len(args):
        option = args[position].upper()
        if option == b"AUTH" and position + 2 < len(args):
            credentials = args[position + 1 : position + 3]
            position += 3
        elif option == b"SETNAME" and position + 1 < len(args):
            name = checked_label(args[position + 1])
            position += 2
        else:
            raise CommandError(f"ERR Syntax error in HELLO option '{to_text(args[position])}'")
    return credentials, name
