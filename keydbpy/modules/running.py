"""Runs a module's command."""

from array import array
from collections.abc import Callable
from typing import Any, Final

from keydbpy.engine.call import Call
from keydbpy.engine.command import Command
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.modules import turns
from keydbpy.modules.binding import invoke
from keydbpy.modules.context import Context
from keydbpy.modules.host import HOST
from keydbpy.modules.replies import Replies
from keydbpy.modules.roster import Module
from keydbpy.protocol.replies import ErrorReply, Reply, Several
from shards.locks import SCRIPT_LOCK

# Each data type and each subscription asks for its commands again.
_serialized: Final[set[Command]] = set()


def run_command(
    module: Module,
    name: bytes,
    function: int,
    dispatcher: Dispatcher,
    call: Call,
    args: list[bytes],
) -> Reply:
    # A module says for itself what is to be journaled.
    call.recorded = True
    with turns.turn(dispatcher) as turn:
        HOST.catch_up(with_tasks=call.may_block())
        with Context(module, call.client, call.db) as context:
            context.command, context.request = name, args
            replies = context.replies = Replies()
            call_with_request(function, context)
        # The clients that it has made ready come before the next command.
        HOST.catch_up(with_tasks=call.may_block())
    if context.pending is not None:
        if turn.fault is not None:
            context.pending.resolve(_failure(module, turn.fault))
        return context.pending
    return answer(context, replies, turn.fault)


def call_with_request(function: int, context: Context) -> int:
    argv = array("Q", [context.text(word).number for word in context.request])
    return invoke(function, context.number, argv.buffer_info()[0], len(argv))


def answer(context: Context, replies: Replies, fault: str | None) -> Reply:
    """A client that got no reply, or half of one, would wait for ever."""
    try:
        given = replies.take()
    except ValueError as error:
        return _failure(context.module, fault or f"its reply {error}")
    if fault is not None or not given:
        return _failure(context.module, fault or "it gave no reply")
    client = context.client
    takes_one = client is not None and client.kind == "script"
    return given[0] if len(given) == 1 or takes_one else Several(given)


def _failure(module: Module, reason: str) -> ErrorReply:
    return ErrorReply(f"ERR the module '{module.name}' failed: {reason}")


def module_locks(*given: Any) -> int:
    """The seat keeps a command from starting inside its worker's long script, and waiting for it.

    `given` ends with the call and the request. A nested command leaves the seat to the outer one.
    """
    call: Call = given[-2]
    return SCRIPT_LOCK if call.depth else SCRIPT_LOCK | call.unit.seat


def serialize(command: Command) -> None:
    """Before the server starts: have one of its own commands take the script lock too."""
    if command in _serialized:
        return
    _serialized.add(command)
    others: Callable[..., Any] | None = command.locks_of_call
    command.sole_key = 0
    command.locks_of_call = (
        module_locks if others is None else (lambda *given: others(*given) | module_locks(*given))
    )
