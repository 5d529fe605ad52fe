"""Cuts a link's bytes into packets."""

from collections.abc import Callable
from struct import Struct
from typing import Final

from keydbpy.cluster.packets import HEADER_SIZE, SIGNATURE, Kind, MalformedError

# Room for gossip about every node that there can be, and for all of them to be forgotten.
MAX_PACKET: Final = 2**20

_START: Final = Struct(">4sI4xH26x40s")
_CARRY_DATA: Final = (Kind.PUBLISH, Kind.PUBLISHSHARD, Kind.MODULE)


class Framer:
    """It grows only as bytes arrive, to one packet and one read at most."""

    def __init__(self) -> None:
        self._buffer: Final = bytearray()

    def size(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> None:
        self._buffer.extend(data)

    def next(self, longest_from: Callable[[str], int]) -> bytes | None:
        """`longest_from` gives the bound on a sender's packets that carry a user's message."""
        buffer = self._buffer
        if not SIGNATURE.startswith(buffer[: len(SIGNATURE)]):
            raise MalformedError("no packet's signature; is it a client, or TLS?")
        if len(buffer) < _START.size:
            return None
        _, size, kind, sender = _START.unpack_from(buffer)
        if size < HEADER_SIZE or (
            size > MAX_PACKET
            and (kind not in _CARRY_DATA or size > longest_from(sender.decode("latin-1")))
        ):
            raise MalformedError(f"a packet of {size} bytes")
        if len(buffer) < size:
            return None
        with memoryview(buffer) as view:
            packet = bytes(view[:size])
        del buffer[:size]
        return packet
