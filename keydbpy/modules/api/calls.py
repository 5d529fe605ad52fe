"""Commands that a module sends, and those that it puts in the journal."""

import errno
from ctypes import c_longlong, string_at
from typing import Final

from keydbpy.engine import flags as flag
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.client import Client, Link, User
from keydbpy.engine.command import DECLARED, Command
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.gates import Cause
from keydbpy.modules import turns
from keydbpy.modules.api.call_replies import CallReply, parse
from keydbpy.modules.binding import Rest, String, api, content_of, read, words_at
from keydbpy.modules.context import Context, locked, made_in, reach
from keydbpy.modules.faults import FaultError, RefusedError
from keydbpy.modules.handles import Text
from keydbpy.modules.host import HOST
from keydbpy.protocol.encoder import encode_reply
from keydbpy.protocol.replies import ErrorReply, Reply

_SWITCHES: Final = frozenset("!AR30CSWMED")
_ANYONE: Final = User(b"module")
# These change the state of a connection, and `Call` has none.
_NEEDS_CONNECTION: Final = flag.UNQUEUED | flag.NO_MULTI
_ALSO_NEED_ONE: Final = frozenset(
    ["subscribe", "psubscribe", "ssubscribe", "monitor", "replconf", "client|tracking"]
)


class _NotSentError(RefusedError):
    def __init__(self, number: int, text: bytes | str) -> None:
        super().__init__(number)
        self.reply: Final = ErrorReply(text)


@api("Call")
def call(context: Context, name: bytes, pattern: bytes, rest: Rest) -> CallReply | None:
    args, switches = _request(name, pattern, rest)
    client = _client_for(context, switches)
    version = client.protocol
    try:
        command = _admitted(client, args, switches)
        if "D" in switches:
            return None
        reply = _run(client, command, args, _is_journaled(switches) and "!" in switches)
    except _NotSentError as refusal:
        if not switches & {"E", "D"}:
            raise
        reply = refusal.reply
    finally:
        client.drop_extensions()
    result = made_in(context, parse(context, encode_reply(reply, version)))
    result.is_whole = True
    return result


@api("Replicate")
def replicate(context: Context, name: bytes, pattern: bytes, rest: Rest) -> None:
    args, switches = _request(name, pattern, rest)
    if HOST.engine.unrenamed_catalog.find(args) is None:
        raise RefusedError
    if _is_journaled(switches):
        _record(context.db, args)


@api("ReplicateVerbatim")
def replicate_verbatim(context: Context) -> None:
    if context.client is None or not context.request:
        raise FaultError("was called outside a command")
    _record(context.client.db, [context.command.partition(b"|")[0], *context.request[1:]])


@api("PublishMessage")
def publish_message(context: Context | None, channel: String, message: String) -> int:
    return _count_of([b"publish", channel, message])


@api("PublishMessageShard")
def publish_message_shard(context: Context | None, channel: String, message: String) -> int:
    return _count_of([b"spublish", channel, message])


@api("RandomKey")
def random_key(context: Context) -> Text | None:
    key = _run(_client_for(context, set()), DECLARED["randomkey"], [b"randomkey"], False)
    return made_in(context, Text(key)) if isinstance(key, bytes) else None


@api("Yield")
def yield_(context: Context) -> None:
    """The worker serves those of its clients that need nothing that the module holds."""
    waiting = locked().unit.waiting
    with turns.set_aside():
        waiting.attend()


def _count_of(args: list[bytes]) -> int:
    count = _run(Client(0, _ANYONE, Link()), DECLARED[args[0].decode()], args, True)
    return count if isinstance(count, int) else 0


def _record(db: int, effect: list[bytes]) -> None:
    call = locked().call
    call.stats.changes += 1
    if call.journaled:
        call.add_effect(db, effect)


def _is_journaled(switches: set[str]) -> bool:
    """The AOF and the replicas share one journal, so it is left out only if both are spared."""
    return not switches >= {"A", "R"}


def _request(name: bytes, pattern: bytes, rest: Rest) -> tuple[list[bytes], set[str]]:
    args = [name]
    letters = pattern.decode("latin-1")
    for letter in letters:
        if letter == "c":
            args.append(string_at(rest.word()))
        elif letter == "s":
            args.append(content_of(rest.word()))
        elif letter == "b":
            args.append(read(rest.word(), rest.word()))
        elif letter == "l":
            args.append(b"%d" % c_longlong(rest.word()).value)
        elif letter == "v":
            args += map(content_of, words_at(rest.word(), rest.word()))
        elif letter == "K":
            raise FaultError("cannot send a command that blocks")
        elif letter not in _SWITCHES:
            raise RefusedError(errno.EBADF)
    return args, set(letters) & _SWITCHES


def _client_for(context: Context, switches: set[str]) -> Client:
    caller = context.client
    user = context.user or (None if caller is None else caller.user)
    if "C" in switches and user is None:
        raise RefusedError(errno.ENOTSUP)
    client = Client(0, user if "C" in switches and user else _ANYONE, Link())
    client.kind = "module"
    client.db = context.db
    client.replaying = caller is not None and caller.replaying
    follows_caller = "0" in switches and caller is not None and caller.protocol == 3
    client.protocol = 3 if "3" in switches or follows_caller else 2
    return client


def _admitted(client: Client, args: list[bytes], switches: set[str]) -> Command:
    dispatcher = locked()
    command = dispatcher.find(client, args)
    if command is None:
        raise _NotSentError(errno.ENOENT, HOST.engine.catalog.unknown(args).text)
    name, flags = command.name, command.flags
    if not command.accepts(len(args)):
        raise _NotSentError(errno.EINVAL, wrong_arity(name))
    if flags & _NEEDS_CONNECTION or name in _ALSO_NEED_ONE:
        raise _NotSentError(errno.ENOTSUP, f"ERR a module cannot send the command '{name}'")
    if "S" in switches and flags & flag.NOSCRIPT:
        raise _NotSentError(errno.ESPIPE, f"ERR command '{name}' is not allowed on script mode")
    if "W" in switches and command.writes:
        text = f"ERR Write command '{name}' was called while write is not allowed."
        raise _NotSentError(errno.ENOSPC, text)
    client.last_command = command.index
    if not client.replaying:
        denial = None if client.user.unrestricted else client.user.refusal(client, command, args)
        if denial is not None:
            raise _NotSentError(errno.EACCES, denial.text)
        _pass_gates(dispatcher, client, flags, switches)
    return command


def _pass_gates(dispatcher: Dispatcher, client: Client, flags: int, switches: set[str]) -> None:
    """Only those that the module asks for."""
    flags = (flags if "M" in switches else flags & ~flag.DENYOOM) | flag.ALLOW_BUSY
    refusal = dispatcher.gates.refusal(client, flags) if switches & {"M", "S"} else None
    if refusal is None or refusal.error is None:
        return
    if refusal.cause is Cause.OUT_OF_MEMORY:
        raise _NotSentError(errno.ENOSPC, refusal.error.text)
    if "S" in switches:
        raise _NotSentError(errno.ESPIPE, refusal.error.text)


def _run(client: Client, command: Command, args: list[bytes], is_journaled: bool) -> Reply:
    dispatcher = locked()
    call = dispatcher.call
    reach(dispatcher.handlers.locks_of(call, command, args), command.keys(args))
    router = dispatcher.router
    if router is not None and not client.replaying:
        if not turns.is_in_script():
            router.begin_script(None, True)
        if router.script_refusal(command, args) is not None:
            text = "ERR Attempted to access a non local key in a cluster node"
            raise _NotSentError(errno.EPERM, text)
    was_journaled = call.journaled
    call.journaled = was_journaled and is_journaled
    try:
        with turns.set_aside():
            return dispatcher.run(client, command, args)
    finally:
        call.journaled = was_journaled
