"""In a cluster: whether a request is this node's to serve."""

from typing import Final

from keydbpy.engine import flags as flag
from keydbpy.engine import routes as routing
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.engine.entrance import Entrance
from keydbpy.engine.gates import PARKED
from keydbpy.engine.handlers import Handlers
from keydbpy.engine.routes import CROSS_SLOT, DOWN, DOWN_TO_WRITES, HELD_JOB, Request, Routes
from keydbpy.engine.stats import REJECTED
from keydbpy.protocol.replies import ErrorReply, Reply
from shards.native import item
from shards.routing import STRIPES, key_slot

# Named here so that compiled code can hold them as C numbers.
_NO_SLOT: Final = routing.NO_SLOT
_SEVERAL_SLOTS: Final = routing.SEVERAL_SLOTS
_READONLY: Final = flag.READONLY

_CROSS_SLOT: Final = ErrorReply(CROSS_SLOT)
_OTHER_SLOT: Final = ErrorReply(
    "ERR Script attempted to access keys that do not hash to the same slot"
)
_NOT_LOCAL: Final = ErrorReply("ERR Script attempted to access a non local key in a cluster node")
_IN_SCRIPT: Final = {
    DOWN.text: ErrorReply("ERR Script attempted to execute a command while the cluster is down"),
    DOWN_TO_WRITES.text: ErrorReply(
        "ERR Script attempted to execute a write command while the cluster is down and readonly"
    ),
    HELD_JOB.text: HELD_JOB,
}


class Router:
    """For one thread."""

    def __init__(self, routes: Routes, call: Call, handlers: Handlers, entrance: Entrance) -> None:
        self.routes: Final = routes
        self._call: Final = call
        self._handlers: Final = handlers
        self._entrance: Final = entrance
        # Whether the request that is running came after ASKING.
        self._asking = False
        self._script_slot = _NO_SLOT
        self._script_may_roam = False

    def verdict(self, client: Client, command: Command, args: list[bytes]) -> Reply:
        """With the request's locks held, as the last step before it runs. None lets it."""
        if client.replaying:
            return None
        self._asking = client.asking
        if client.asking and not _keeps_asking(client, command):
            client.asking = False
        slot = self._slot_of_request(client, command, args)
        if self._is_evident(client, command, slot):
            return None
        return self._turn_away(client, command, self._error(command, args, slot, self._asking))

    def early_verdict(self, client: Client, command: Command, args: list[bytes]) -> Reply:
        """For a request that holds no lock: one that is to be queued, or that a gate stops."""
        slot = self._slot_of_request(client, command, args)
        if self._is_evident(client, command, slot):
            return None
        if slot >= 0 and self._entrance.enter(1 << slot % STRIPES) is PARKED:
            return PARKED
        error = self._error(command, args, slot, client.asking)
        if error is not None and not _keeps_asking(client, command):
            client.asking = False
        return self._turn_away(client, command, error)

    def begin_script(self, key: bytes | None, may_roam: bool) -> None:
        """Unless it may roam, it keeps to the slot of `key`, or else to the first that it uses."""
        self._script_slot = _NO_SLOT if key is None else self._call.slot_of(key)
        self._script_may_roam = may_roam

    def script_refusal(self, command: Command, args: list[bytes]) -> ErrorReply | None:
        """With the command's locks held."""
        slot = self._slot_of(command, args, _NO_SLOT)
        if slot == _NO_SLOT:
            return None
        if not self._is_evident(self._call.origin, command, slot):
            error = self._error(command, args, slot, self._asking)
            if error is not None:
                return _IN_SCRIPT.get(error.text, _NOT_LOCAL)
        if self._script_slot == _NO_SLOT:
            self._script_slot = slot
        return None if slot == self._script_slot or self._script_may_roam else _OTHER_SLOT

    def _is_evident(self, client: Client, command: Command, slot: int) -> bool:
        if slot < 0:
            return slot == _NO_SLOT
        return self.routes.settled.has(slot) or (
            client.reads_here and command.flags & _READONLY != 0 and self.routes.mirrored.has(slot)
        )

    def _slot_of_request(self, client: Client, command: Command, args: list[bytes]) -> int:
        if not command.runs_queued:
            return self._slot_of(command, args, _NO_SLOT)
        slot, transaction = _NO_SLOT, client.transaction
        if transaction is not None and not transaction.doomed:
            for index in range(len(transaction.queued)):
                queued, queued_args = item(transaction.queued, index)
                slot = self._slot_of(queued, queued_args, slot)
        return slot

    def _slot_of(self, command: Command, args: list[bytes], slot: int) -> int:
        """Of its keys, and of those that have given `slot`."""
        if command.sole_key:
            return _joined(slot, self._call.slot_of(item(args, command.sole_key)))
        span = command.span
        if span is not None and len(command.key_specs) == 1:
            position, end = span.first, span.end(args)
            while position < end:
                slot = _joined(slot, key_slot(item(args, position)))
                position += span.step
        elif len(command.key_specs) > 0:
            for key in command.keys(args):
                slot = _joined(slot, key_slot(key))
        return slot

    def _error(
        self, command: Command, args: list[bytes], slot: int, asking: bool
    ) -> ErrorReply | None:
        if slot == _SEVERAL_SLOTS:
            return _CROSS_SLOT
        call = self._call
        transaction = call.origin.transaction if command.runs_queued else None
        commands = [(command, args)] if transaction is None else transaction.queued
        writes = self._handlers.flags_of(call, command, args) & flag.WRITE != 0
        asking = asking or command.flags & flag.ASKING != 0
        error: ErrorReply | None = self.routes.judge(call, Request(slot, commands, writes, asking))
        return error

    def _turn_away(self, client: Client, command: Command, error: ErrorReply | None) -> Reply:
        """Clients look for the redirect itself, so that of an EXEC is not made an EXECABORT."""
        if error is None:
            return None
        transaction = client.transaction
        if command.runs_queued:
            client.end_transaction()
            self._call.watches.clear(client)
        elif transaction is not None:
            transaction.doomed = True
        self._call.stats.count_error(error, command.index, REJECTED)
        return error


def _joined(slot: int, other: int) -> int:
    if slot == _NO_SLOT:
        return other
    return slot if slot == other else _SEVERAL_SLOTS


def _keeps_asking(client: Client, command: Command) -> bool:
    """ASKING is for one command, or for the whole of a transaction."""
    if client.in_transaction:
        return command.name not in ("exec", "discard", "reset")
    return command.name == "multi"
