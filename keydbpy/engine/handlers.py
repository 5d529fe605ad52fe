"""One thread's commands, wired to the parts that they use."""

from collections.abc import Callable
from typing import Any, Final

from keydbpy.engine.call import Call
from keydbpy.engine.command import Command, Handler, capacity
from keydbpy.engine.wiring import Wiring
from shards import locks
from shards.native import bit, item

_EVERYTHING: Final = locks.EVERYTHING


class Handlers:
    """Functions are bound at their first use: some threads are made before the last feature."""

    def __init__(self, wiring: Wiring, dispatcher: object) -> None:
        self._wiring: Final = wiring
        self._dispatcher: Final = dispatcher
        self._handlers: Final[list[Any]] = [None] * capacity()
        self._flag_surveys: Final[list[Any]] = [None] * capacity()
        self._lock_surveys: Final[list[Any]] = [None] * capacity()

    def of(self, command: Command) -> Handler:
        bound: Handler | None = item(self._handlers, command.index)
        if bound is not None:
            return bound
        assert command.handler is not None
        return self._bound(self._handlers, command, command.handler)

    def flags_of(self, call: Call, command: Command, args: list[bytes]) -> int:
        """Those that one call is admitted by."""
        if command.flags_of_call is None:
            return command.flags
        flags: int = self._bound(self._flag_surveys, command, command.flags_of_call)(call, args)
        return flags

    def locks_of(self, call: Call, command: Command, args: list[bytes]) -> int:
        """Those that one call must hold."""
        if command.sole_key:
            return bit(call.route(item(args, command.sole_key)))
        if command.exclusive:
            return _EVERYTHING
        if command.runs_queued:
            return self._locks_of_transaction(call)
        needs = command.locks(args)
        if command.locks_of_call is not None:
            more = self._bound(self._lock_surveys, command, command.locks_of_call)(call, args)
            needs |= more
        return needs

    def keys_of(self, call: Call, command: Command, args: list[bytes]) -> list[bytes]:
        """All that one call names."""
        transaction = call.client.transaction
        if not command.runs_queued or transaction is None:
            return command.keys(args)
        keys = [key for _, key in call.client.watched]
        for queued, queued_args in transaction.queued:
            keys += queued.keys(queued_args)
        return keys

    def _locks_of_transaction(self, call: Call) -> int:
        transaction = call.client.transaction
        needs = 0
        if transaction is not None and not transaction.doomed:
            for _, key in call.client.watched:
                needs |= bit(call.route(key))
            for index in range(len(transaction.queued)):
                queued, args = item(transaction.queued, index)
                needs |= self.locks_of(call, queued, args)
        return needs

    def _bound(
        self, known: list[Any], command: Command, function: Callable[..., Any]
    ) -> Callable[..., Any]:
        bound: Callable[..., Any] | None = item(known, command.index)
        if bound is None:
            bound = known[command.index] = self._wiring.bind(function, command, self._dispatcher)
        return bound
