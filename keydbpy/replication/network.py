"""The way to a primary, as objects that a test can replace. Any method may raise `OSError`."""

from collections.abc import Callable
from typing import Protocol

from keydbpy.config.settings.replication import Address


class LinkError(Exception):
    """The link to the primary cannot go on. The message is for the log."""


class Wire(Protocol):
    local_address: str

    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes | None:
        """None if nothing comes within a moment, and empty at the end of the stream."""

    def close(self) -> None:
        """Never fails."""


class Network(Protocol):
    def connect(self, address: Address, check: Callable[[], None]) -> Wire:
        """`check` is called between moments of waiting, and raises to give up."""

    def listening_port(self) -> int:
        """Where others reach this server in the same way."""
