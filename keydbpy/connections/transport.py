"""A non-blocking byte stream."""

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

    def write(self, data: bytearray | memoryview) -> int:
        return write_some(self.fd, data)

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
