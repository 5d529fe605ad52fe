"""The state that all threads share."""

from typing import Any, Final

from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_ENABLED
from keydbpy.config.settings.cron import CRON_DEAD_LETTERS
from keydbpy.config.settings.general import DATABASES, SERVER_THREADS
from keydbpy.engine import flags as flag
from keydbpy.engine.blocking import Blocking
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import Catalog
from keydbpy.engine.client import Client, Link
from keydbpy.engine.clients import Clients
from keydbpy.engine.gates import Cause, Gates
from keydbpy.engine.hooks import Hooks
from keydbpy.engine.journal import Journal
from keydbpy.engine.routes import Routes
from keydbpy.engine.stats import Stats
from keydbpy.engine.status import Hold, ServerStatus
from keydbpy.engine.transits import Transits
from keydbpy.engine.watches import Watches
from keydbpy.engine.wiring import Wiring
from keydbpy.keyspace.dead_letters import DeadLetters
from keydbpy.keyspace.keyspace import Keyspace
from keydbpy.keyspace.slot_holds import SlotHolds
from keydbpy.protocol.replies import ErrorReply, Reply
from shards.clock import Clock
from shards.locks import Locks

_UNRECORDED: Final = ErrorReply("OOM the server could not allocate memory to record its writes")


class Engine:
    """It has no threads, sockets or files, so a test can run several on a manual clock.

    Every command must be declared before one is made, or have had room reserved for it.
    """

    def __init__(self, config: Config, clock: Clock) -> None:
        self.config: Final = config
        self.clock: Final = clock
        self.workers: Final = config[SERVER_THREADS]
        # None outside a cluster.
        self.routes: Final = Routes() if config[CLUSTER_ENABLED] else None
        if self.routes is not None:
            config.set(DATABASES, 1)
        self.keyspace: Final = Keyspace(config[DATABASES])
        # The threads in the background share one seat.
        self.locks: Final = Locks(self.workers + 1)
        self.catalog: Final = Catalog()
        # Records keep a command's own name, whatever it was renamed to.
        self.unrenamed_catalog: Final = Catalog()
        self.journal: Final = Journal(self._set_out_of_memory)
        self.gates: Final = Gates()
        self.status: Final = ServerStatus(clock.monotonic())
        self.hooks: Final = Hooks()
        self.clients: Final = Clients(clock)
        self.blocking: Final = Blocking()
        self.watches: Final = Watches()
        self.transits: Final = Transits()
        self.dead_letters: Final = DeadLetters(by_slot=self.routes is not None)
        config.watch(CRON_DEAD_LETTERS, self.dead_letters.set_limit)
        self.hooks.flushed.listen(lambda call, databases: self.dead_letters.clear(databases))
        self.hooks.swapped.listen(self.dead_letters.swap)
        self.slot_holds: Final = SlotHolds(in_cluster=self.routes is not None)
        self.hooks.flushed.listen(lambda call, databases: self.slot_holds.clear(databases))
        # One for each dispatcher.
        self.stats: Final[list[Stats]] = []
        # Each dispatcher by its call, for a listener that sends commands of its own.
        self.dispatchers: Final[dict[Call, Any]] = {}
        # Whether a C module is loaded, whose commands a script may call.
        self.has_modules = False
        self.wiring: Final = Wiring()
        self.wiring.supply(self, self.catalog, self.journal, self.clients, self.hooks)
        self.wiring.supply(self.dead_letters, self.slot_holds)

    def retire(self, client: Client) -> None:
        """Undo all that refers to a client that has gone. On the client's own thread."""
        self.clients.unregister(client)
        pending = client.pending
        if pending is not None:
            pending.abandon()
        self.watches.clear(client)
        client.end_transaction()
        for listener in self.hooks.client_closed.listeners:
            listener(client)
        # The cycle collector is off.
        client.drop_extensions()
        client.link = Link()

    def _set_out_of_memory(self, out_of_memory: bool) -> None:
        """While the journal cannot take a record, data is hidden as it is when the disk is full."""
        self.status.set(Hold.DISK, out_of_memory, "journal")
        if out_of_memory:
            self.gates.close(Cause.DISK, _refuse_unrecorded, "journal")
        else:
            self.gates.open(Cause.DISK, "journal")


def _refuse_unrecorded(client: Client, flags: int) -> Reply:
    return _UNRECORDED if flags & flag.WRITE or not flags & flag.LOADING else None
