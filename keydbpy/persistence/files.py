"""Files that are written or read from start to end."""

from contextlib import suppress

from keydbpy.persistence.disk import Disk, File

# Syncing as it goes keeps a large file from holding up the AOF's own syncs at its end.
_SYNC_EVERY = 8 * 2**20


class NewFile:
    """It counts for nothing until it is finished and renamed, or named in a manifest."""

    def __init__(self, disk: Disk, path: str) -> None:
        self.path = path
        self.size = 0
        self._disk = disk
        self._file = disk.create(path)
        self._synced = 0

    def write(self, data: bytes) -> None:
        self._file.write(self.size, data)
        self.size += len(data)
        if self.size - self._synced >= _SYNC_EVERY:
            self._file.sync()
            self._synced = self.size

    def finish(self) -> None:
        self._file.sync()
        self._file.close()

    def discard(self) -> None:
        self._file.close()
        remove_quietly(self._disk, self.path)


class FileReader:
    def __init__(self, file: File) -> None:
        self._file = file
        self._offset = 0

    def offset(self) -> int:
        return self._offset

    def read(self, count: int) -> bytes:
        data = self._file.read(self._offset, count)
        self._offset += len(data)
        return data


def remove_quietly(disk: Disk, path: str) -> None:
    """For a file that nothing refers to. If it stays, a later start removes it."""
    with suppress(OSError):
        disk.remove(path)
