"""The one ordered log of effects, which the AOF and the replicas both read."""

from collections.abc import Callable
from typing import Final

from keydbpy.engine.hook import Hook
from keydbpy.engine.position import Position
from keydbpy.protocol.encoder import encode_command, encoded_size
from keydbpy.protocol.numbers import format_integer
from keydbpy.protocol.wire import Buffer
from shards.native import Lock, item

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
    out, and guards `_unstored` and `_unsent`. It is taken after any stripe's lock and before
    `_append_lock`.

    The buffers hold one turn's writes at most, because every thread that appends commits
    before it sends or sleeps, and the owner of a failed store stops further writes. A record is
    in them whole or not at all. Without the memory for one, it waits as it is, nothing after it is
    committed, and `set_out_of_memory` stops further writes.
    """

    def __init__(self, set_out_of_memory: Callable[[bool], None]) -> None:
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
        self.on_recovery: Final[Hook[Callable[[Position | None], None]]] = Hook()
        self._set_out_of_memory: Final = set_out_of_memory
        self._out_of_memory = False
        # Records that there was no memory to encode, each with the database selected before it.
        self._unencoded: Final[list[tuple[int, list[int], list[list[bytes]]]]] = []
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
        # What the readers have yet to take of the batches so far.
        self._unstored: Final[list[bytes]] = []
        self._unsent: Final[list[bytes]] = []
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
            self._unsent.clear()
            self._follower = follower
            self._streaming = follower is not None
        self._readers_changed()

    def has_follower(self) -> bool:
        return self._streaming

    def append(self, databases: list[int], effects: list[list[bytes]], has_news: bool) -> int:
        """Add one unit's effects as one record. Returns the offset after it."""
        if self._streaming and len(effects) == 1 and effects[0][0] in _MESSAGES:
            return self.announce(effects[0])
        self._append_lock.acquire()
        try:
            before = self._buffer.size()
            if not self._unencoded and self._encode(self._selected, databases, effects):
                self.appended += self._buffer.size() - before
            else:
                self._unencoded.append((self._selected, databases, effects))
                self.appended += sum(map(encoded_size, _record(self._selected, databases, effects)))
            self._selected = item(databases, len(databases) - 1)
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
            try:
                stored = self._hand_over()
                out_of_memory = False
            except MemoryError:
                stored, out_of_memory = False, True
            if out_of_memory != self._out_of_memory:
                self._out_of_memory = out_of_memory
                self._set_out_of_memory(out_of_memory)
            return stored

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
        for listener in self.on_recovery.listeners:
            listener(position)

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
        """The primary's bytes that were applied since `begin_relay`, under the script lock."""
        with self._append_lock:
            self._add_to_stream(data)
            self._relayed_offset += len(data)
            self._relayed_db = db
            self._between_units = True

    def _encode(self, selected: int, databases: list[int], effects: list[list[bytes]]) -> bool:
        """False, with the buffer as it was, if there is no memory for the record."""
        buffer = self._buffer
        before = buffer.size()
        try:
            if len(effects) == 1 and item(databases, 0) == selected:
                buffer.command(item(effects, 0))
            else:
                for args in _record(selected, databases, effects):
                    buffer.command(args)
        except MemoryError:
            buffer.cut(before)
            return False
        return True

    def _hand_over(self) -> bool:
        """After a `MemoryError` nothing is lost, and the next call goes on from there."""
        self._take_batch()
        store, follower = self._store, self._follower
        if store is not None and self._unstored and not store(_joined(self._unstored)):
            return False
        self._unstored.clear()
        if follower is not None and self._unsent:
            stream = _joined(self._unsent)
            self._unsent.clear()
            follower(stream)
        self.committed = self.storing
        return True

    def _take_batch(self) -> None:
        with self._append_lock:
            while self._unencoded:
                selected, databases, effects = self._unencoded[0]
                if not self._encode(selected, databases, effects):
                    raise MemoryError
                del self._unencoded[0]
            self._split_buffer()
            position = None if self._store is None else self._position()
            # A refused batch is offered again and again, and must not grow by a mark each time.
            if position is not None and (self._for_store or self._for_follower):
                self._for_store.append(position.mark())
            self._unstored.extend(self._for_store)
            self._unsent.extend(self._for_follower)
            self._for_store.clear()
            self._for_follower.clear()
            self.storing = self.appended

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

    def _readers_changed(self) -> None:
        self.active = self._store is not None or self._streaming
        self.forget_selection()


def _record(selected: int, databases: list[int], effects: list[list[bytes]]) -> list[list[bytes]]:
    """The commands that make a unit's record, for a reader that is in database `selected`."""
    commands = []
    for index in range(len(effects)):
        db = item(databases, index)
        if db != selected:
            selected = db
            commands.append([b"SELECT", format_integer(db)])
        if index == 0 and len(effects) > 1:
            commands.append([b"MULTI"])
        commands.append(item(effects, index))
    if len(effects) > 1:
        commands.append([b"EXEC"])
    return commands


def _joined(pieces: list[bytes]) -> bytes:
    if len(pieces) > 1:
        pieces[:] = [b"".join(pieces)]
    return pieces[0]
