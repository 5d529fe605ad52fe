"""Appends to one increment file."""

import threading
from contextlib import suppress
from typing import Final
from zlib import crc32

from keydbpy.persistence.aof.records import CHECKSUM_LINE
from keydbpy.persistence.disk import File

# Space is claimed ahead, so that a full disk refuses the next writes and not these.
_RESERVE: Final = 4 * 2**20
_LEAST_ROOM: Final = 1024


class Appender:
    """One thread at a time appends, while any other may sync.

    `_sync_mutex` is held for a whole sync. `_mutex` comes after it and guards `size` and
    `_unsynced`; it is not held during a sync, so appending never waits for one.
    """

    def __init__(self, file: File, size: int, checksum: int) -> None:
        self.size = size
        self.synced = size
        # The last sync failed.
        self.doubtful = False
        self._file: Final = file
        self._sync_mutex: Final = threading.Lock()
        self._mutex: Final = threading.Lock()
        # After a failed sync the kernel may drop what it could not write and still report the
        # next sync as good, so these are kept to be written again. The owner bounds them.
        self._unsynced: Final[list[tuple[int, bytes]]] = []
        self._checksum = checksum
        self._before_last = (size, checksum)
        self._reserved = size
        self._room_wanted = _LEAST_ROOM
        self._closed = False

    def append(self, data: bytes, keep_until_synced: bool) -> None:
        """Whether or not it raises, `undo` takes it back."""
        with self._mutex:
            start = self.size
            self._before_last = (start, self._checksum)
            framed = CHECKSUM_LINE % self._checksum + data if start else data
            self._file.write(start, framed)
            self.size = start + len(framed)
            self._checksum = crc32(data)
            # Room for two batches like the largest of the recent ones.
            self._room_wanted = max(2 * len(framed), self._room_wanted * 63 // 64, _LEAST_ROOM)
            if keep_until_synced:
                self._unsynced.append((start, framed))

    def undo(self) -> None:
        with self._sync_mutex, self._mutex:
            self.size, self._checksum = self._before_last
            self.synced = min(self.synced, self.size)
            if self._unsynced and self._unsynced[-1][0] == self.size:
                self._unsynced.pop()
            self._reserved = self.size
            # If this fails too, the next try writes the same bytes over what is there.
            with suppress(OSError):
                self._file.truncate(self.size)

    def has_room(self) -> bool:
        return self.size + self._room_wanted <= self._reserved

    def make_room(self) -> None:
        """Raises `OSError` if there may be none for the next batch."""
        with self._mutex:
            self._reserved = self.size
            wanted = self._room_wanted
            try:
                self._file.reserve(self.size, wanted + _RESERVE)
                self._reserved += wanted + _RESERVE
            except OSError:
                self._file.reserve(self.size, min(wanted, _RESERVE))
                self._reserved += wanted

    def sync(self) -> None:
        with self._sync_mutex:
            with self._mutex:
                size = self.size
                count = len(self._unsynced)
                if self._closed or (size == self.synced and not self.doubtful):
                    return
                if self.doubtful:
                    for offset, data in self._unsynced:
                        self._file.write(offset, data)
            try:
                self._file.sync()
            except OSError:
                self.doubtful = True
                raise
            with self._mutex:
                del self._unsynced[:count]
                self.synced = size
                self.doubtful = False

    def close(self) -> None:
        with self._sync_mutex, self._mutex:
            self._closed = True
            self._unsynced.clear()
            # Gives back the space that was claimed ahead.
            with suppress(OSError):
                self._file.truncate(self.size)
            self._file.close()
