"""The one ordered log of effects, which the AOF and the replicas both read."""

from collections.abc import Callable
from typing import Final

from keydbpy.engine.position import Position
from keydbpy.protocol.encoder import encode_command
from keydbpy.protocol.numbers import format_integer
from keydbpy.protocol.wire import Buffer
from shards.native import Lock

_NO_DATABASE: Final = -1
# Replicas want these, but they change no data, so on their own they are not stored.
_MESSAGES: Final = frozenset([b"PUBLISH", b"SPUBLISH", b"publish", b"spublish"])


class Journal:
    """Records are appended with their unit's locks held, so their order is a serial order.

    The store (the AOF) gets this server's effects. The follower gets the replication stream:
    on a primary the same bytes plus messages, and on a replica the bytes that its primary
    sent. While there is a follower, each stored batch ends with the stream's position.

    `_append_lock` guards the buffers, `appended`, the position and the selected database;
    nothing else is taken while it is held. `_commit_lock` keeps batches in order on their way
    out, and guards `_refused` and `_unsent`. It is taken after any shard lock and before
    `_append_lock`.

    The buffers hold one turn's writes at most, because every thread that appends commits
    before it sends or sleeps, and the owner of a failed store stops further writes.
    """

    def __init__(self) -> None:
        # Whether anyone reads the journal. While no one does, nothing is appended.
        self.active = False
        # Offsets: all that was appended, the end of the batch that the store is being given,
        # and all that it has taken. They also count bytes that only the follower gets.
        self.appended = 0
        self.storing = 0
        self.committed = 0
        # The end of the latest record that other clients hear of, by a message or a late reply.
        self.news_through = 0
        # Told, with every lock held, where the data that was loaded at start stands.
        self.on_recovery: Callable[[Position | None], None] | None = None
        self._store: Callable[[bytes], bool] | None = None
        self._follower: Callable[[bytes], None] | None = None
        # Whether there is a follower, for those who hold neither lock.
        self._streaming = False
        self._append_lock: Final = Lock()
        self._commit_lock: Final = Lock()
        self._buffer: Final = Buffer()
        self._selected = _NO_DATABASE
        # What came before `_buffer`, once the two readers' bytes have differed.
        self._for_store: Final[list[bytes]] = []
        self._for_follower: Final[list[bytes]] = []
        self._refused = b""
        self._unsent = b""
        self._history = b""
        # On a primary, the stream's offset is `appended` plus this.
        self._shift = 0
        self._relaying = False
        self._relayed_offset = 0
        self._relayed_db = 0
        self._between_units = True

    def set_store(self, store: Callable[[bytes], bool] | None) -> None:
        """Set the AOF's writer, with every lock held.

        It returns whether the bytes are as safe as its policy asks. If not, it keeps none of
        them, and is offered them again at the next commit.
        """
        self.commit()
        with self._commit_lock:
            self._store = store
        self._readers_changed()

    def set_follower(self, follower: Callable[[bytes], None] | None, start: Position) -> None:
        """Set who gets the stream from `start` on, once it is stored. With every lock held."""
        self.commit()
        with self._commit_lock, self._append_lock:
            self._move_to(start)
            self._for_follower.clear()
            self._unsent = b""
            self._follower = follower
            self._streaming = follower is not None
        self._readers_changed()

    def has_follower(self) -> bool:
        return self._streaming

    def append(self, databases: list[int], effects: list[list[bytes]], has_news: bool) -> int:
        """Add one unit's effects as one record. Returns the offset after it."""
        count = len(effects)
        if self._streaming and count == 1 and effects[0][0] in _MESSAGES:
            return self.announce(effects[0])
        self._append_lock.acquire()
        try:
            buffer = self._buffer
            before = buffer.size()
            self._select(databases[0])
            if count == 1:
                buffer.command(effects[0])
            else:
                buffer.command([b"MULTI"])
                for index in range(count):
                    self._select(databases[index])
                    buffer.command(effects[index])
                buffer.command([b"EXEC"])
            self.appended += buffer.size() - before
            if has_news:
                self.news_through = self.appended
            return self.appended
        finally:
            self._append_lock.release()

    def announce(self, args: list[bytes]) -> int:
        """Add a command to a primary's stream alone. It needs no lock and no database."""
        data = encode_command(args)
        with self._append_lock:
            if self._streaming and not self._relaying:
                self._add_to_stream(data)
            return self.appended

    def commit(self) -> bool:
        """Hand all appended records to the readers. False if the store could not take them."""
        target = self.appended
        if self.committed >= target:
            return True
        with self._commit_lock:
            if self.committed >= target:
                return True
            data = self._take_batch()
            store = self._store
            if store is not None and data and not store(data):
                self._refused = data
                return False
            self._refused = b""
            follower = self._follower
            if follower is not None and self._unsent:
                stream = self._unsent
                self._unsent = b""
                follower(stream)
            self.committed = self.storing
            return True

    def forget_selection(self) -> None:
        """Make the next record name its database, for a reader that starts there."""
        with self._append_lock:
            self._selected = _NO_DATABASE

    # The stream's position.

    def position(self) -> Position | None:
        """For a snapshot, with every lock held. None while there is no stream to resume."""
        with self._append_lock:
            return self._position()

    def recovered(self, position: Position | None) -> None:
        """The load at start is over: call this with every lock held, before any write."""
        if self.on_recovery is not None:
            self.on_recovery(position)

    def stream_offset(self) -> int:
        with self._append_lock:
            return self._stream_offset()

    def stream_db(self) -> int:
        return self._relayed_db if self._relaying else max(self._selected, 0)

    def in_stream(self, offset: int) -> int:
        """Where one of the journal's offsets falls in a primary's stream."""
        return offset + self._shift

    def rename_history(self, history: bytes) -> None:
        """With every lock held. An empty id keeps positions from being recorded."""
        with self._append_lock:
            self._history = history

    def set_relaying(self, relaying: bool) -> None:
        """Whether the stream is another server's from here on. With every lock held."""
        with self._append_lock:
            self._move_to(Position(self._history, self._stream_offset(), self.stream_db()))
            self._relaying = relaying

    def begin_relay(self) -> None:
        """A replica is about to apply records: until `relay`, its data is at no position."""
        with self._append_lock:
            self._between_units = False

    def relay(self, data: bytes, db: int) -> None:
        """The primary's bytes that were applied since `begin_relay`, under one script lock."""
        with self._append_lock:
            self._add_to_stream(data)
            self._relayed_offset += len(data)
            self._relayed_db = db
            self._between_units = True

    def _take_batch(self) -> bytes:
        """Returns the store's bytes, and leaves the follower's in `_unsent`."""
        with self._append_lock:
            self.storing = self.appended
            if not self._streaming and not self._for_store:
                return self._refused + self._buffer.take()
            self._split_buffer()
            position = None if self._store is None else self._position()
            # A refused batch is offered again and again, and must not grow by a mark each time.
            if position is not None and (self._for_store or self._for_follower):
                self._for_store.append(position.mark())
            data = b"".join(self._for_store)
            self._unsent += b"".join(self._for_follower)
            self._for_store.clear()
            self._for_follower.clear()
        return self._refused + data

    def _add_to_stream(self, data: bytes) -> None:
        self._split_buffer()
        self._for_follower.append(data)
        self.appended += len(data)

    def _split_buffer(self) -> None:
        if self._buffer.size():
            data = self._buffer.take()
            self._for_store.append(data)
            if self._streaming and not self._relaying:
                self._for_follower.append(data)

    def _move_to(self, start: Position) -> None:
        self._split_buffer()
        self._history = start.history
        self._shift = start.offset - self.appended
        self._relayed_offset = start.offset
        self._relayed_db = start.db
        self._between_units = True
        self._selected = _NO_DATABASE

    def _stream_offset(self) -> int:
        return self._relayed_offset if self._relaying else self.appended + self._shift

    def _position(self) -> Position | None:
        if not self._streaming or not self._history or not self._between_units:
            return None
        return Position(self._history, self._stream_offset(), self.stream_db())

    def _select(self, db: int) -> None:
        if db != self._selected:
            self._selected = db
            self._buffer.command([b"SELECT", format_integer(db)])

    def _readers_changed(self) -> None:
        self.active = self._store is not None or self._streaming
        self.forget_selection()
