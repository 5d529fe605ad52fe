"""Whether a request may run now, is queued in a transaction, or is refused."""

from typing import Final

from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client, Transaction
from keydbpy.engine.command import Command
from keydbpy.engine.gates import POSTPONED, Cause, Gates, Refusal
from keydbpy.engine.handlers import Handlers
from keydbpy.engine.router import Router
from keydbpy.engine.stats import REJECTED
from keydbpy.protocol.parser import ARGUMENT_OVERHEAD
from keydbpy.protocol.replies import ErrorReply, Reply, Status

QUEUED: Final = Status(b"QUEUED")
_NO_AUTH: Final = ErrorReply("NOAUTH Authentication required.")
_NOT_IN_MULTI: Final = ErrorReply("ERR Command not allowed inside a transaction")
# Named here so that compiled code can hold them as C numbers.
_UNQUEUED: Final = flag.UNQUEUED
_NO_MULTI: Final = flag.NO_MULTI
_ARGUMENT_OVERHEAD: Final = ARGUMENT_OVERHEAD


class Admission:
    """For one thread."""

    def __init__(self, call: Call, gates: Gates, handlers: Handlers, router: Router | None) -> None:
        self._call: Final = call
        self._gates: Final = gates
        self._handlers: Final = handlers
        self._router: Final = router

    def verdict(self, client: Client, command: Command, args: list[bytes]) -> Reply:
        """None if the command is to run now; otherwise what the client gets instead."""
        call = self._call
        if not client.replaying:
            if not client.authenticated or not client.user.unrestricted or client.subscriptions:
                error = _client_refusal(client, command, args)
                if error is not None:
                    return reject(call, client, command, error)
            if self._gates.any_closed:
                refusal = self._gates.refusal(client, self._handlers.flags_of(call, command, args))
                if refusal is not None:
                    return self._at_gate(client, command, args, refusal)
        if not client.in_transaction or command.flags & _UNQUEUED:
            return None
        if command.flags & _NO_MULTI:
            return reject(call, client, command, _NOT_IN_MULTI)
        if self._router is not None and not client.replaying:
            redirect = self._router.early_verdict(client, command, args)
            if redirect is not None:
                return redirect
        assert client.transaction is not None
        return _queue(client.transaction, command, args)

    def _at_gate(
        self, client: Client, command: Command, args: list[bytes], refusal: Refusal
    ) -> Reply:
        """This node's state does not concern a request that is another node's."""
        if self._router is not None and refusal.cause is not Cause.LOADING:
            redirect = self._router.early_verdict(client, command, args)
            if redirect is not None:
                return redirect
            again = self._gates.refusal(client, self._handlers.flags_of(self._call, command, args))
            if again is None or again.cause is not refusal.cause:
                # The slot may be this node's only since the promotion that opened the gate.
                return self.verdict(client, command, args)
        error = refusal.error
        return POSTPONED if error is None else reject(self._call, client, command, error)


def reject(call: Call, client: Client, command: Command | None, error: ErrorReply) -> ErrorReply:
    """Count a refusal, and doom the transaction that it was meant for."""
    transaction = client.transaction
    if transaction is not None:
        transaction.doomed = True
    if command is not None and command.runs_queued:
        client.end_transaction()
        call.watches.clear(client)
        reason = error.text.removeprefix(b"ERR ")
        error = ErrorReply(b"EXECABORT Transaction discarded because of: " + reason)
    call.stats.count_error(error, -1 if command is None else command.index, REJECTED)
    return error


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
            transaction.size += len(arg) + _ARGUMENT_OVERHEAD
    return QUEUED
