"""The state that all threads share."""

from typing import Any, Final, TypeVar

from keydbpy.config.config import Config
from keydbpy.config.settings.general import DATABASES, SERVER_THREADS
from keydbpy.engine.blocking import Blocking
from keydbpy.engine.catalog import Catalog
from keydbpy.engine.client import Client, Link, User
from keydbpy.engine.gates import Gates
from keydbpy.engine.hooks import Hooks
from keydbpy.engine.journal import Journal
from keydbpy.engine.stats import Stats
from keydbpy.engine.watches import Watches
from keydbpy.keyspace.keyspace import Keyspace
from shards.clock import Clock
from shards.locks import Locks
from shards.native import Lock
from shards.routing import STRIPES

T = TypeVar("T")


class Engine:
    """It has no threads, sockets or files, so a test can run several on a manual clock.

    Every command must be declared before one is made.
    """

    def __init__(self, config: Config, clock: Clock) -> None:
        self.config: Final = config
        self.clock: Final = clock
        self.workers: Final = config[SERVER_THREADS]
        self.keyspace: Final = Keyspace(config[DATABASES])
        self.locks: Final = Locks(STRIPES)
        self.catalog: Final = Catalog()
        # Records keep a command's own name, whatever it was renamed to.
        self.unrenamed_catalog: Final = Catalog()
        self.journal: Final = Journal()
        self.gates: Final = Gates()
        self.hooks: Final = Hooks()
        self.blocking: Final = Blocking()
        self.watches: Final = Watches()
        # One for each dispatcher.
        self.stats: Final[list[Stats]] = []
        # While it holds a reason ("replica", "pause"), expired keys are hidden but not deleted.
        self.expiry_holds: Final[set[str]] = set()
        self.default_user = User(b"default")
        # Guards _clients and _last_client_id. Nothing else is taken while it is held.
        self._clients_mutex: Final = Lock()
        self._clients: Final[dict[int, Client]] = {}
        self._last_client_id = 0
        self.services: Final[dict[type, Any]] = {}

    def provide(self, service: object) -> None:
        """Make a feature's object available to its commands, by its class."""
        self.services[type(service)] = service

    def service(self, kind: type[T]) -> T:
        found: T = self.services[kind]
        return found

    def new_client(self, kind: str = "normal") -> Client:
        """A client that `CLIENT LIST` does not show until it is registered."""
        with self._clients_mutex:
            self._last_client_id += 1
            client = Client(self._last_client_id, self.default_user, Link())
        client.kind = kind
        client.created = client.last_active = self.clock.monotonic()
        return client

    def register(self, client: Client) -> None:
        with self._clients_mutex:
            self._clients[client.id] = client

    def unregister(self, client: Client) -> None:
        with self._clients_mutex:
            self._clients.pop(client.id, None)

    def client(self, client_id: int) -> Client | None:
        return self._clients.get(client_id)

    def clients(self) -> list[Client]:
        with self._clients_mutex:
            return list(self._clients.values())

    def client_count(self) -> int:
        return len(self._clients)

    def retire(self, client: Client) -> None:
        """Undo all that refers to a client that has gone. On the client's own thread."""
        self.unregister(client)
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
