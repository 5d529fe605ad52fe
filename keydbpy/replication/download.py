"""Finds the snapshot within the bytes that a primary sends."""

from collections.abc import Callable

from keydbpy.replication.handshake import SnapshotFollows


class Download:
    """Reads like a file that ends where the snapshot does. It holds one `receive` at most."""

    def __init__(self, header: SnapshotFollows, first: bytes, receive: Callable[[], bytes]) -> None:
        # What has arrived and was not read. Once `read` has ended, the start of the stream.
        self.rest = first
        self.bytes_read = 0
        self._size = header.size
        self._end_mark = header.end_mark
        self._receive = receive
        self._ended = False

    def read(self, count: int) -> bytes:
        while not (ready := self._ready()) and not self._ended:
            self.rest += self._receive()
        size = min(count, ready)
        data, self.rest = self.rest[:size], self.rest[size:]
        self.bytes_read += size
        return data

    def _ready(self) -> int:
        """How many bytes of `rest` surely belong to the snapshot. It notices the end."""
        if self._ended:
            return 0
        if not self._end_mark:
            self._ended = self.bytes_read == self._size
            return min(len(self.rest), self._size - self.bytes_read)
        found = self.rest.find(self._end_mark)
        if found == 0:
            self._ended = True
            self.rest = self.rest[len(self._end_mark) :]
        return found if found >= 0 else max(len(self.rest) - len(self._end_mark), 0)
