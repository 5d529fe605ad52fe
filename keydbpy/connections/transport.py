"""A non-blocking byte stream."""

import os
import socket
from typing import Final

from mypy_extensions import mypyc_attr


@mypyc_attr(allow_interpreted_subclasses=True)
class Transport:
    """A plain socket. Reads and writes raise `OSError` when the peer is gone."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self.socket: Final = sock
        self.fd: Final = sock.fileno()

    def read(self, size: int) -> bytes | None:
        """None when there is nothing yet, and empty at the end of the stream."""
        try:
            return os.read(self.fd, size)
        except BlockingIOError:
            return None

    def write(self, data: bytes | memoryview) -> int:
        try:
            return os.write(self.fd, data)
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
