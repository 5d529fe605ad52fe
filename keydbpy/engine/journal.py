"""The one ordered log of effects, which the AOF and the replicas both read."""

from collections.abc import Callable
from typing import Final

from librt.strings import BytesWriter
from librt.threading import Lock

from keydbpy.protocol.encoder import write_command
from keydbpy.protocol.numbers import format_integer

_NO_DATABASE: Final = -1


class Journal:
    """Records are appended with their unit's locks held, so their order is a serial order.

    `_append_lock` guards the buffer, `appended` and the selected database; nothing else is
    taken while it is held. `_commit_lock` keeps batches in order on their way out. It is
    taken after any shard lock and before `_append_lock`.

    The buffer holds one turn's writes at most, because every thread that appends commits
    before it sends or sleeps, and the owner of a failed store stops further writes.
    """

    def __init__(self) -> None:
        # Whether anyone reads the journal. While no one does, nothing is appended.
        self.active = False
        # Offsets in bytes: all that was appended, and all that the store has taken.
        self.appended = 0
        self.committed = 0
        self._store: Callable[[bytes], bool] | None = None
        self._follower: Callable[[bytes], None] | None = None
        self._append_lock: Final = Lock()
        self._commit_lock: Final = Lock()
        self._buffer = BytesWriter()
        self._refused = b""
        self._selected = _NO_DATABASE

    def set_store(self, store: Callable[[bytes], bool] | None) -> None:
        """Set the AOF's writer, with every lock held.

        It returns whether the bytes are as safe as its policy asks. If not, it keeps none of
        them, and is offered them again at the next commit.
        """
        self.commit()
        with self._commit_lock:
            self._store = store
        self._readers_changed()

    def set_follower(self, follower: Callable[[bytes], None] | None) -> None:
        """Set who gets the bytes once they are stored, with every lock held."""
        self.commit()
        with self._commit_lock:
            self._follower = follower
        self._readers_changed()

    def has_follower(self) -> bool:
        return self._follower is not None

    def append(self, databases: list[int], effects: list[list[bytes]]) -> int:
        """Add one unit's effects as one record. Returns the offset after it."""
        with self._append_lock:
            buffer = self._buffer
            before = len(buffer)
            self._select(databases[0])
            if len(effects) == 1:
                write_command(buffer, effects[0])
            else:
                write_command(buffer, [b"MULTI"])
                for index in range(len(effects)):
                    self._select(databases[index])
                    write_command(buffer, effects[index])
                write_command(buffer, [b"EXEC"])
            self.appended += len(buffer) - before
            return self.appended

    def commit(self) -> bool:
        """Hand all appended records to the readers. False if the store could not take them."""
        target = self.appended
        if self.committed >= target:
            return True
        with self._commit_lock:
            if self.committed >= target:
                return True
            with self._append_lock:
                data = self._refused + self._buffer.getvalue()
                self._buffer = BytesWriter()
            store = self._store
            if store is not None and not store(data):
                self._refused = data
                return False
            self._refused = b""
            follower = self._follower
            if follower is not None:
                follower(data)
            self.committed += len(data)
            return True

    def forget_selection(self) -> None:
        """Make the next record name its database, for a reader that starts there."""
        with self._append_lock:
            self._selected = _NO_DATABASE

    def _select(self, db: int) -> None:
        if db != self._selected:
            self._selected = db
            write_command(self._buffer, [b"SELECT", format_integer(db)])

    def _readers_changed(self) -> None:
        self.active = self._store is not None or self._follower is not None
        self.forget_selection()
