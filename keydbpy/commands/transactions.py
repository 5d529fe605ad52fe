"""MULTI, EXEC and WATCH."""

from typing import Final

from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client, Transaction
from keydbpy.engine.command import Command, command
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.keyspec import INSPECT, Keys
from keydbpy.protocol.encoder import encode_reply
from keydbpy.protocol.replies import NULL_ARRAY, OK, CommandError, Encoded, ErrorReply, Reply

_CONTROL: Final = "noscript loading stale fast @transaction"
# EXEC is admitted as a write if any of its commands is, and while loading only if all are.
_FROM_ANY: Final = flag.WRITE | flag.DENYOOM | flag.MAY_REPLICATE
_FROM_ALL: Final = flag.LOADING | flag.STALE


@command("multi", "", 1, f"{_CONTROL} allow_busy unqueued", about="Start a transaction.")
def multi(call: Call, args: list[bytes]) -> Reply:
    if call.client.transaction is not None:
        raise CommandError("ERR MULTI calls can not be nested")
    call.client.begin_transaction()
    return OK


@command("discard", "", 1, f"{_CONTROL} allow_busy unqueued", about="Abandon a transaction.")
def discard(call: Call, args: list[bytes]) -> Reply:
    if call.client.transaction is None:
        raise CommandError("ERR DISCARD without MULTI")
    call.client.end_transaction()
    call.watches.clear(call.client)
    return OK


@command(
    "watch",
    "key [key ...]",
    -2,
    f"{_CONTROL} allow_busy unqueued",
    Keys(INSPECT, 1, -1),
    about="Make the next transaction fail if any of the keys changes.",
)
def watch(call: Call, args: list[bytes]) -> Reply:
    if call.client.transaction is not None:
        raise CommandError("ERR WATCH inside MULTI is not allowed")
    for key in args[1:]:
        call.watches.add(call.client, call.db, key, call.find(key) is not None)
    return OK


@command("unwatch", "", 1, f"{_CONTROL} allow_busy", about="Forget all watched keys.")
def unwatch(call: Call, args: list[bytes]) -> Reply:
    call.watches.clear(call.client)
    return OK


def _flags_of_exec(dispatcher: Dispatcher, call: Call, args: list[bytes]) -> int:
    flags = flag.NOSCRIPT | _FROM_ALL
    transaction = call.client.transaction
    for queued, queued_args in transaction.queued if transaction else ():
        queued_flags = dispatcher.handlers.flags_of(call, queued, queued_args)
        flags = (flags | queued_flags & _FROM_ANY) & (queued_flags | ~_FROM_ALL)
    return flags


@command(
    "exec",
    "",
    1,
    "noscript loading stale skip_slowlog runs_queued unqueued @transaction",
    about="Run the queued commands as one.",
    uses=(Dispatcher,),
    flags_of_call=_flags_of_exec,
)
def exec_(dispatcher: Dispatcher, call: Call, args: list[bytes]) -> Reply:
    client = call.client
    transaction = client.transaction
    if transaction is None:
        raise CommandError("ERR EXEC without MULTI")
    try:
        if transaction.doomed:
            raise CommandError("EXECABORT Transaction discarded because of previous errors.")
        if client.watched and _watch_failed(call, client):
            return NULL_ARRAY
        return _run_queued(dispatcher, client, transaction)
    finally:
        client.end_transaction()
        call.watches.clear(client)


def _watch_failed(call: Call, client: Client) -> bool:
    for (db, key), existed in client.watched.items():
        call.db = db
        if call.find(key) is None and existed:
            return True
    return client.watch_broken


def _run_queued(dispatcher: Dispatcher, client: Client, transaction: Transaction) -> Reply:
    replies: list[Reply] = []
    for queued, args in transaction.queued:
        version = client.protocol
        refusal = _lost_right(client, queued, args)
        reply = dispatcher.run(client, queued, args) if refusal is None else refusal
        if client.protocol != version:
            replies = [Encoded(encode_reply(earlier, version)) for earlier in replies]
        replies.append(reply)
    return replies


def _lost_right(client: Client, queued: Command, args: list[bytes]) -> ErrorReply | None:
    if client.replaying or client.user.unrestricted:
        return None
    error = client.user.refusal(client, queued, args)
    if error is None:
        return None
    return ErrorReply(
        b"NOPERM ACLs rules changed between the moment the transaction was accumulated and the "
        b"EXEC call. This command is no longer allowed for the following reason: "
        + error.text.removeprefix(b"NOPERM ")
    )
