"""The latest part of the replication stream."""

_MIN_SIZE = 16 * 1024


class Backlog:
    """Holds the bytes from offset `start` to `end`: the last `size` at most."""

    def __init__(self, offset: int, size: int) -> None:
        self.start = self.end = offset
        self._size = max(size, _MIN_SIZE)
        # A bytearray drops bytes from its front without moving the rest.
        self._data = bytearray()

    def add(self, data: bytes) -> None:
        self.end += len(data)
        self._data += data[-self._size :]
        self._trim()

    def resize(self, size: int) -> None:
        self._size = max(size, _MIN_SIZE)
        self._trim()

    def since(self, offset: int) -> bytes | None:
        """None if that is no longer held, or has not happened yet."""
        if not self.start <= offset <= self.end:
            return None
        return bytes(self._data[offset - self.start :])

    def _trim(self) -> None:
        if len(self._data) > self._size:
            del self._data[: -self._size]
        self.start = self.end - len(self._data)
