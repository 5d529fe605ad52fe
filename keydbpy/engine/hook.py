"""A list of listeners. One that has none costs one test of a flag."""

from typing import Final, Generic, TypeVar

from shards.native import Lock

F = TypeVar("F")


class Switch:
    def __init__(self) -> None:
        self.active = False


class Hook(Switch, Generic[F]):
    """`listeners` is replaced, never changed, so it is read without `_mutex`."""

    def __init__(self) -> None:
        super().__init__()
        self.listeners: list[F] = []
        self._mutex: Final = Lock()

    def listen(self, listener: F, wanted: bool = True) -> None:
        """Add a listener, or remove it. Doing either twice is harmless."""
        with self._mutex:
            others = [other for other in self.listeners if other != listener]
            self.listeners = others + [listener] if wanted else others
            self.active = len(self.listeners) > 0
