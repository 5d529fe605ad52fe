"""CLIENT: looking at connections and steering them."""

from keydbpy.acl.users import Users
from keydbpy.commands.arguments import optional_last, switch, whole_timeout
from keydbpy.config.settings.observation import IMPORT_MODE
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import MUTED, Client
from keydbpy.engine.clients import Clients
from keydbpy.engine.command import BY_INDEX, command
from keydbpy.observe import client_filters
from keydbpy.observe.client_filters import Filters
from keydbpy.observe.clients import Describer, Preferences, checked_label
from keydbpy.observe.pause import Pauses
from keydbpy.observe.redirects import Redirects
from keydbpy.protocol.numbers import integer, try_integer
from keydbpy.protocol.replies import (
    OK,
    CommandError,
    ErrorReply,
    Reply,
    Verbatim,
    to_text,
)

OWN = "noscript loading stale @connection"
_ADMIN = f"admin {OWN}"
_PURPOSE = "client"


@command("client|id", "", 2, OWN, about="Return the connection's id.")
def client_id(call: Call, args: list[bytes]) -> Reply:
    return call.client.id


@command("client|getname", "", 2, OWN, about="Return the connection's name.")
def client_getname(call: Call, args: list[bytes]) -> Reply:
    return call.client.name or None


@command("client|setname", "connection-name", 3, OWN, about="Name the connection.")
def client_setname(call: Call, args: list[bytes]) -> Reply:
    call.client.name = checked_label(args[2])
    return OK


@command(
    "client|setinfo",
    "<LIB-NAME libname | LIB-VER libver>",
    4,
    OWN,
    about="Say which client library the connection uses.",
)
def client_setinfo(call: Call, args: list[bytes]) -> Reply:
    option = to_text(args[2])
    if option.lower() not in ("lib-name", "lib-ver"):
        raise CommandError(f"ERR Unrecognized option '{option}'")
    label = checked_label(
        args[3], f"ERR {option} cannot contain spaces, newlines or special characters."
    )
    preferences = call.client.extension(Preferences)
    if option.lower() == "lib-name":
        preferences.library = label
    else:
        preferences.library_version = label
    return OK


@command("client|info", "", 2, OWN, about="Describe the connection.", uses=(Describer,))
def client_info(describer: Describer, call: Call, args: list[bytes]) -> Reply:
    return Verbatim(describer.lines([call.client]))


@command(
    "client|list", client_filters.SYNTAX, -2, _ADMIN,
    about="Describe the connections that pass every filter. Most filters have a NOT- form.",
    uses=(Clients, Describer, Users),
)  # fmt: skip
def client_list(
    clients: Clients, describer: Describer, users: Users, call: Call, args: list[bytes]
) -> Reply:
    if len(args) > 3 and args[2].upper() == b"ID" and None not in map(try_integer, args[4:]):
        # Ids alone are Redis's form, which keeps their order and needs no walk.
        found = [clients.find(integer(arg, "ERR Invalid client ID")) for arg in args[3:]]
        chosen = [client for client in found if client is not None]
    else:
        chosen = Filters(users, describer, call, args[2:]).choose(clients.all())
    return Verbatim(describer.lines(chosen))


@command(
    "client|kill", f"<ip:port | {client_filters.SYNTAX}>", -3, _ADMIN,
    about="Close the connections that pass every filter. Most filters have a NOT- form.",
    uses=(Clients, Describer, Users),
)  # fmt: skip
def client_kill(
    clients: Clients, describer: Describer, users: Users, call: Call, args: list[bytes]
) -> Reply:
    words = [b"ADDR", args[2]] if len(args) == 3 else [b"SKIPME", b"YES", *args[2:]]
    doomed = Filters(users, describer, call, words).choose(clients.all())
    for client in doomed:
        client.link.hang_up(drain=client is call.client)
    if len(args) > 3:
        return len(doomed)
    if not doomed:
        raise CommandError("ERR No such client")
    return OK


@command(
    "client|unblock",
    "client-id [TIMEOUT | ERROR]",
    -3,
    _ADMIN,
    about="End another connection's blocking command.",
    uses=(Clients,),
)
def client_unblock(clients: Clients, call: Call, args: list[bytes]) -> Reply:
    word = optional_last(args, 3)
    reason = b"TIMEOUT" if word is None else word.upper()
    if reason not in (b"TIMEOUT", b"ERROR"):
        raise CommandError("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
    client = clients.find(integer(args[2]))
    pending = client.pending if client else None
    if client is None or pending is None or not _waits_by_choice(client):
        return 0
    if reason == b"TIMEOUT":
        return int(pending.time_out())
    error = ErrorReply("UNBLOCKED client unblocked via CLIENT UNBLOCK")
    if not pending.resolve(error):
        return 0
    call.stats.count_error(error, client.last_command)
    return 1


@command(
    "client|pause",
    "timeout [WRITE | ALL]",
    -3,
    f"{_ADMIN} exclusive",
    about="Hold back clients and jobs for some milliseconds.",
    uses=(Pauses,),
)
def client_pause(pauses: Pauses, call: Call, args: list[bytes]) -> Reply:
    word = optional_last(args, 3)
    mode = b"ALL" if word is None else word.upper()
    if mode not in (b"WRITE", b"ALL"):
        raise CommandError("ERR CLIENT PAUSE mode must be WRITE or ALL")
    milliseconds = whole_timeout(call, args[2])
    if milliseconds:
        pauses.begin(_PURPOSE, mode == b"WRITE", milliseconds / 1000)
    return OK


@command("client|unpause", "", 2, _ADMIN, about="End CLIENT PAUSE.", uses=(Pauses,))
def client_unpause(pauses: Pauses, call: Call, args: list[bytes]) -> Reply:
    pauses.end(_PURPOSE)
    return OK


@command("client|reply", "<ON | OFF | SKIP>", 3, OWN, about="Turn replies off, or on again.")
def client_reply(call: Call, args: list[bytes]) -> Reply:
    client = call.client
    if args[2].upper() != b"SKIP":
        client.replies_skipped = 0 if switch(args[2]) else MUTED
    elif client.replies_skipped != MUTED:
        # This command's own reply, and the next one.
        client.replies_skipped = 2
    return OK


@command(
    "client|no-touch", "<ON | OFF>", 3, OWN, about="Use keys without making them count as used."
)
def client_no_touch(call: Call, args: list[bytes]) -> Reply:
    call.client.no_touch = switch(args[2])
    return OK


@command(
    "client|no-evict", "<ON | OFF>", 3, _ADMIN, about="Keep the connection when memory is short."
)
def client_no_evict(call: Call, args: list[bytes]) -> Reply:
    call.client.extension(Preferences).no_evict = switch(args[2])
    return OK


@command(
    "client|capa", "capability [capability ...]", -3, f"{OWN} allow_busy",
    about="Say what the connection can handle. Only `redirect` has a meaning.",
    uses=(Redirects,), locks_of_call=lambda redirects, call, args: redirects.locks_to_offer(),
)  # fmt: skip
def client_capa(redirects: Redirects, call: Call, args: list[bytes]) -> Reply:
    if b"redirect" in map(bytes.lower, args[2:]):
        redirects.offer(call.client)
    return OK


@command(
    "client|import-source", "<ON | OFF>", 3, f"{OWN} exclusive",
    about="In import mode, let the connection see and change what is past its deadline.",
)  # fmt: skip
def client_import_source(call: Call, args: list[bytes]) -> Reply:
    if args[2].upper() != b"OFF" and not call.config[IMPORT_MODE]:
        raise CommandError("ERR Server is not in import mode")
    call.client.importing = switch(args[2])
    return OK


def _waits_by_choice(client: Client) -> bool:
    """A client that waits for SAVE or SHUTDOWN has no timeout to cut short."""
    waiting_in = BY_INDEX[client.last_command]
    return bool(waiting_in.flags & flag.WAITS_FOR_DATA) or waiting_in.name in ("wait", "waitaof")
