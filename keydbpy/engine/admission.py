"""Whether a request may run now, is queued in a transaction, or is refused."""

from typing import Final

from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client, Transaction
from keydbpy.engine.command import Command
from keydbpy.engine.stats import REJECTED
from keydbpy.protocol.parser import ARGUMENT_OVERHEAD
from keydbpy.protocol.replies import ErrorReply, Reply, Status

QUEUED: Final = Status(b"QUEUED")
_NO_AUTH: Final = ErrorReply("NOAUTH Authentication required.")
_NO_MULTI: Final = ErrorReply("ERR Command not allowed inside a transaction")


def admit(call: Call, client: Client, command: Command, args: list[bytes]) -> Reply:
    """None if the command is to run now; otherwise what the client gets instead."""
    if not client.replaying:
        if not client.authenticated or not client.user.unrestricted or client.subscriptions:
            error = _client_refusal(client, command, args)
            if error is not None:
                return reject(call, client, command, error)
        if call.hooks.before_request.active:
            for listener in call.hooks.before_request.listeners:
                not_yet = listener(call, command)
                if not_yet is not None:
                    return not_yet
        if call.gates.any_closed:
            verdict = _gates_verdict(call, client, command, args)
            if isinstance(verdict, ErrorReply):
                return reject(call, client, command, verdict)
            if verdict is not None:
                return verdict
    transaction = client.transaction if client.in_transaction else None
    if transaction is None or command.flags & flag.UNQUEUED:
        return None
    if command.flags & flag.NO_MULTI:
        return reject(call, client, command, _NO_MULTI)
    return _queue(transaction, command, args)


def nested_refusal(
    call: Call, client: Client, command: Command, args: list[bytes], flags: int
) -> ErrorReply | None:
    """For a command inside a script or a job, where it is too late to postpone anything."""
    if client.replaying:
        return None
    error = None if client.user.unrestricted else client.user.refusal(client, command, args)
    if error is None and call.gates.any_closed:
        verdict = call.gates.verdict(call, client, flags | flag.ALLOW_BUSY)
        if isinstance(verdict, ErrorReply):
            error = verdict
    if error is not None:
        call.stats.count_error(error, command.index, REJECTED)
    return error


def reject(call: Call, client: Client, command: Command | None, error: ErrorReply) -> ErrorReply:
    """Count a refusal, and doom the transaction that it was meant for."""
    transaction = client.transaction
    if transaction is not None:
        transaction.doomed = True
    if command is not None and command.name == "exec":
        client.end_transaction()
        call.engine.watches.clear(client)
        reason = error.text.removeprefix(b"ERR ")
        error = ErrorReply(b"EXECABORT Transaction discarded because of: " + reason)
    call.stats.count_error(error, -1 if command is None else command.index, REJECTED)
    return error


def flags_of_call(call: Call, command: Command, args: list[bytes]) -> int:
    dynamic = command.flags_of_call
    return command.flags if dynamic is None else dynamic(call, args)


def _gates_verdict(call: Call, client: Client, command: Command, args: list[bytes]) -> Reply:
    call.client = call.origin = client
    return call.gates.verdict(call, client, flags_of_call(call, command, args))


def _client_refusal(client: Client, command: Command, args: list[bytes]) -> ErrorReply | None:
    if not command.flags & flag.NO_AUTH:
        if not client.authenticated:
            return _NO_AUTH
        error = None if client.user.unrestricted else client.user.refusal(client, command, args)
        if error is not None:
            return error
    if client.subscriptions and client.protocol == 2 and not command.flags & flag.WHILE_SUBSCRIBED:
        return ErrorReply(
            f"ERR Can't execute '{command.name}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / "
            "PING / QUIT / RESET are allowed in this context"
        )
    return None


def _queue(transaction: Transaction, command: Command, args: list[bytes]) -> Reply:
    if not transaction.doomed:
        transaction.queued.append((command, args))
        for arg in args:
            transaction.size += len(arg) + ARGUMENT_OVERHEAD
    return QUEUED
