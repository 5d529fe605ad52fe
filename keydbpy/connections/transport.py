"""A non-blocking byte stream."""

import os
import socket
from typing import Final

from shards.native import read_some, write_some


class Transport:
    """A plain socket. Reads and writes raise `OSError` when the peer is gone."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self.socket: Final = sock
        self.fd: Final = sock.fileno()

    def read(self, size: int) -> bytes | None:
        """None when there is nothing yet, and empty at the end of the stream."""
        return read_some(self.fd, size)

    def write(self, data: bytes | bytearray | memoryview) -> int:
        return write_some(self.fd, data)

    def write_pieces(self, pieces: list[bytes | memoryview]) -> int:
        """As `write` of them all joined, but without a copy."""
        try:
            return os.writev(self.fd, pieces)
        except BlockingIOError:
            return 0

    def has_ended(self) -> bool:
        """Whether the next read would find the end. Safe from any thread."""
        try:
            return not socket.socket.recv(self.socket, 1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except OSError:
            return True

    def close(self) -> None:
        self.socket.close()
