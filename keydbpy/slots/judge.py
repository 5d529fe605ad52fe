"""Answers a request about a slot that is another node's, is on the move, or is down."""

from typing import Final

from keydbpy.cluster.cluster import Cluster
from keydbpy.cluster.view import Peer, View
from keydbpy.config.settings.cluster import (
    CLUSTER_ALLOW_PUBSUBSHARD_WHEN_DOWN,
    CLUSTER_ALLOW_READS_WHEN_DOWN,
    CLUSTER_PREFERRED_ENDPOINT_TYPE,
)
from keydbpy.datatypes.job import Job
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.engine.engine import Engine
from keydbpy.engine.routes import DOWN, DOWN_TO_WRITES, HELD_JOB, Request
from keydbpy.protocol.replies import ErrorReply
from keydbpy.slots.arrival import is_bringing
from keydbpy.slots.contents import table_of

_UNSERVED: Final = ErrorReply("CLUSTERDOWN Hash slot not served")
_SPLIT: Final = ErrorReply("TRYAGAIN Multiple keys request during rehashing of slot")

_ABOUT_CHANNELS: Final = ("spublish", "ssubscribe", "sunsubscribe")
_ABOUT_LETTERS: Final = ("job|forget", "job|history", "job|revive")
# The first would run on some of its keys, and the second may have a copy on the other node.
_NOT_WHILE_HELD: Final = ("job|run", "job|revive")
_ENDING_A_HOLD: Final = ("migrate", "job|resume", "job|release")


class Judge:
    """For any thread."""

    def __init__(self, engine: Engine, cluster: Cluster) -> None:
        self._config: Final = engine.config
        self._letters: Final = engine.dead_letters
        self._holds: Final = engine.slot_holds
        self._cluster: Final = cluster
        # A view, and its owners by slot. It is replaced as a whole.
        self._owners: tuple[View | None, list[Peer | None]] = (None, [])

    def error_for(self, call: Call, request: Request) -> ErrorReply | None:
        """With the slot's stripe held."""
        error = self._redirect(call, request)
        if error is None and self._holds.of(request.slot) is not None:
            return HELD_JOB if self._disturbs_a_job(call, request) else None
        return error

    def error_for_blocked(self, client: Client, command: Command, slot: int) -> ErrorReply | None:
        """For one that waits for a key. It needs no lock."""
        view = self._cluster.view
        owner = self._owner_of(view, slot)
        if not view.is_up:
            return DOWN
        if owner == view.myself or slot in view.importing:
            return None
        if owner is None:
            return _UNSERVED
        if client.reads_here and not command.writes and owner == view.primary:
            return None
        return self._send_to(owner, "MOVED", slot, client)

    def _redirect(self, call: Call, request: Request) -> ErrorReply | None:
        view, slot, client = self._cluster.view, request.slot, call.origin
        name = request.commands[0][0].name if len(request.commands) == 1 else ""
        owner = view.myself if view.own_slots >> slot & 1 else self._owner_of(view, slot)
        if owner is None:
            return _UNSERVED
        if not view.is_up and (error := self._while_down(request, name in _ABOUT_CHANNELS)):
            return error
        target = view.migrating.get(slot) if owner == view.myself else None
        if name == "migrate" and (target is not None or slot in view.importing):
            return None
        if target is not None:
            present = self._presence(call, request)
            if all(present.values()):
                return None
            return _SPLIT if any(present.values()) else self._send_to(target, "ASK", slot, client)
        if request.asking and slot in view.importing:
            present = self._presence(call, request)
            return _SPLIT if len(present) > 1 and not all(present.values()) else None
        may_read = (client.reads_here or name in _ABOUT_CHANNELS) and not request.writes
        if owner == view.myself or (may_read and owner == view.primary):
            return None
        return self._send_to(owner, "MOVED", slot, client)

    def _while_down(self, request: Request, is_about_channels: bool) -> ErrorReply | None:
        if is_about_channels:
            return None if self._config[CLUSTER_ALLOW_PUBSUBSHARD_WHEN_DOWN] else DOWN
        if not self._config[CLUSTER_ALLOW_READS_WHEN_DOWN]:
            return DOWN
        return DOWN_TO_WRITES if request.writes else None

    def _presence(self, call: Call, request: Request) -> dict[bytes, bool]:
        """Whether each key is here. A channel is none: it stays until its slot has gone."""
        table, present = table_of(call, request.slot), {}
        for command, args in request.commands:
            name = command.name
            is_about_letter = name in _ABOUT_LETTERS or (name == "job|info" and len(args) > 3)
            for key in () if name in _ABOUT_CHANNELS else command.keys(args):
                present[key] = (table.has(key) and not table.is_past(key, call.now())) or (
                    is_about_letter and self._letters.find(0, key) is not None
                )
        return present

    def _disturbs_a_job(self, call: Call, request: Request) -> bool:
        """A change to a job that may have a second copy could be undone when that is moved.

        While the slot is open, only one in transit has. Once it is closed, any may.
        """
        slot, view = request.slot, self._cluster.view
        if is_bringing(call.origin, slot):
            return False
        table, is_open = table_of(call, slot), slot in view.migrating or slot in view.importing
        for command, args in request.commands:
            if command.name in _NOT_WHILE_HELD:
                return True
            if not is_open and self._may_miss_a_job(call, slot, command, args):
                return True
            may_write = command.flags & (flag.WRITE | flag.MAY_REPLICATE)
            if may_write and command.name not in _ENDING_A_HOLD + _ABOUT_CHANNELS:
                jobs = [table.get(key) for key in command.keys(args) if table.is_job(key)]
                if any(isinstance(job, Job) and (job.in_transit or not is_open) for job in jobs):
                    return True
        return False

    def _may_miss_a_job(self, call: Call, slot: int, command: Command, args: list[bytes]) -> bool:
        """In a closed slot, a name that is not here may be that of a job on the other node."""
        name = command.name
        is_about_a_job = name.startswith("job|") or name in ("keydb.cron", "restore")
        # Not in a script, where it would cut short one that has nothing to do with jobs.
        is_deletion = name in ("del", "unlink") and call.depth == 0
        if name in _ENDING_A_HOLD or not (is_about_a_job or is_deletion):
            return False
        absent = [key for key in command.keys(args) if not table_of(call, slot).has(key)]
        may_be_letter = name in (*_ABOUT_LETTERS, "job|info")
        return any(not may_be_letter or self._letters.find(0, key) is None for key in absent)

    def _owner_of(self, view: View, slot: int) -> Peer | None:
        known, owners = self._owners
        if known is not view:
            owners = view.owners()
            self._owners = (view, owners)
        return owners[slot]

    def _send_to(self, peer: Peer, word: str, slot: int, client: Client) -> ErrorReply:
        endpoint = peer.endpoint(self._config[CLUSTER_PREFERRED_ENDPOINT_TYPE])
        return ErrorReply(f"{word} {slot} {endpoint}:{peer.client_port(client.uses_tls)}")
