"""Who watches which key."""

from typing import Final

from keydbpy.engine.client import Client
from shards.native import Lock


class Watches:
    """A watch is added, broken and checked with its key's stripe held.

    `_mutex` guards the dict and count, and nothing else is taken while it is held. Expiry
    breaks no watch: `EXEC` notices a key that existed and no longer does.
    """

    def __init__(self) -> None:
        self.count = 0
        self._mutex: Final = Lock()
        self._watchers: Final[dict[tuple[int, bytes], set[Client]]] = {}

    def add(self, client: Client, db: int, key: bytes, exists: bool) -> None:
        if (db, key) in client.watched:
            return
        client.watched[(db, key)] = exists
        with self._mutex:
            self._watchers.setdefault((db, key), set()).add(client)
            self.count += 1

    def touch(self, db: int, key: bytes) -> None:
        if (db, key) in self._watchers:
            with self._mutex:
                for client in self._watchers.get((db, key), ()):
                    client.watch_broken = True

    def keys_in(self, db: int) -> list[bytes]:
        with self._mutex:
            return [key for watched_db, key in self._watchers if watched_db == db]

    def clear(self, client: Client) -> None:
        if client.watched:
            with self._mutex:
                for place in client.watched:
                    watchers = self._watchers[place]
                    watchers.discard(client)
                    if not watchers:
                        del self._watchers[place]
                self.count -= len(client.watched)
            client.watched = {}
        client.watch_broken = False
