"""Keys that are on their way to another server."""

from collections.abc import Callable
from typing import Final, Protocol

from keydbpy.engine.call import Call
from shards.native import Lock


class Transit(Protocol):
    # Set, from a thread that holds no lock, once the other server has answered or has failed to.
    has_ended: bool

    def land(self, call: Call, key: bytes) -> None:
        """Make the key what that outcome asks, in the current unit."""


class Transits:
    """No command runs on such a key, in any database, until it has landed.

    A key is added and landed with its stripe held. `_mutex` guards the table and the count, and
    nothing else is taken while it is held.
    """

    def __init__(self) -> None:
        self.count = 0
        self._mutex: Final = Lock()
        self._by_key: Final[dict[bytes, Transit]] = {}

    def add(self, transit: Transit, keys: list[bytes]) -> None:
        with self._mutex:
            self._by_key.update(dict.fromkeys(keys, transit))
            self.count = len(self._by_key)

    def has_any(self, keys: list[bytes]) -> bool:
        return not self._by_key.keys().isdisjoint(keys)

    def land(self, call: Call, transit: Transit, key: bytes) -> None:
        """Unless that has been done."""
        if self._by_key.get(key) is transit:
            with self._mutex:
                del self._by_key[key]
                self.count = len(self._by_key)
            transit.land(call, key)

    def outwait(self, call: Call, keys: list[bytes], pause: Callable[[], bool]) -> bool:
        """For a unit that is under way, and so cannot step aside. False once `pause` is."""
        for key in keys:
            transit = self._by_key.get(key)
            if transit is not None:
                while not transit.has_ended:
                    if not pause():
                        return False
                self.land(call, transit, key)
        return True
