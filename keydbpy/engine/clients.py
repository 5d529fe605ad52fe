"""A server's clients."""

from typing import Final

from keydbpy.engine.client import Client, Link, User
from shards.clock import Clock
from shards.native import Lock


class Clients:
    """For any thread. `_mutex` guards the list and the ids; nothing is taken under it."""

    def __init__(self, clock: Clock) -> None:
        self.default_user = User(b"default")
        # Those whose request a gate holds back, and the replicas. Each is changed by its worker.
        self.postponed: Final[set[Client]] = set()
        self.replicas: Final[set[Client]] = set()
        self._clock: Final = clock
        self._mutex: Final = Lock()
        self._by_id: Final[dict[int, Client]] = {}
        self._expected: Final[set[int]] = set()
        self._last_id = 0

    def expect(self) -> int:
        """The id for a client that is about to be registered. It is counted from now on."""
        with self._mutex:
            self._last_id += 1
            self._expected.add(self._last_id)
            return self._last_id

    def new(self, kind: str = "normal", expected_id: int = 0) -> Client:
        """A client that `CLIENT LIST` does not show until it is registered."""
        with self._mutex:
            self._last_id += not expected_id
            client = Client(expected_id or self._last_id, self.default_user, Link())
        client.kind = kind
        client.created = client.last_active = self._clock.monotonic()
        return client

    def register(self, client: Client) -> None:
        with self._mutex:
            self._by_id[client.id] = client
            self._expected.discard(client.id)

    def unregister(self, client: Client) -> None:
        with self._mutex:
            self._by_id.pop(client.id, None)
        self.postponed.discard(client)
        self.replicas.discard(client)

    def make_replica(self, client: Client) -> None:
        client.kind = "replica"
        self.replicas.add(client)

    def find(self, client_id: int) -> Client | None:
        return self._by_id.get(client_id)

    def all(self) -> list[Client]:
        with self._mutex:
            return list(self._by_id.values())

    def count(self) -> int:
        with self._mutex:
            return len(self._by_id) + len(self._expected)
