"""An RDB of the whole data set as it was at one point in the journal, made piece by piece."""

from collections import deque
from collections.abc import Iterator
from typing import Final

from keydbpy import __version__
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.keyspace.table import Lease, Table
from keydbpy.persistence.capture import Bucket, Capture
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.encoding import write_bucket
from keydbpy.persistence.rdb.jobs import save_dead_letters, save_slot_holds
from keydbpy.persistence.rdb.module_values import AFTER_KEYS, BEFORE_KEYS, saved_aux_data
from keydbpy.persistence.rdb.output import write_aux, write_length, write_string

_CHUNK: Final = 64 * 1024


class Snapshot:
    """Make it with every lock held and the unit committed. Then one thread at a time uses it."""

    def __init__(
        self,
        engine: Engine,
        audience: rdb.Audience,
        databases: range,
        functions: list[bytes],
        aux: dict[bytes, bytes],
    ) -> None:
        self.offset: Final = engine.journal.appended
        self.keys_total = 0
        self.keys_done = 0
        self._out: Final = bytearray()
        self._audience: Final = audience
        self._checksum = 0
        self._ended = False
        # A flush replaces tables and SWAPDB renumbers them, so each part has its own header.
        self._parts: Final[deque[tuple[bytes, Lease, Capture]]] = deque()
        self._started_part = False
        # What was taken from a table and is not yet written, each with the keys that it holds.
        self._unwritten: Final[deque[tuple[Iterator[None], int]]] = deque()
        self._write_header(engine, functions, aux)
        self._out.extend(saved_aux_data(BEFORE_KEYS) if databases else b"")
        self._after_keys: Final = saved_aux_data(AFTER_KEYS) if databases else b""
        save_slot_holds(self._out, engine.slot_holds.all() if databases else {})
        letters = [(db, letter) for db, letter in engine.dead_letters.all() if db in databases]
        self._unwritten.append((save_dead_letters(self._out, letters), 0))
        for db in databases:
            tables = [table for table in engine.keyspace.tables_of(db) if table.size]
            for table in tables:
                header = _database_header(db, tables) if table is tables[0] else b""
                self._parts.append((header, engine.keyspace.lease(table), Capture(table)))
                self.keys_total += table.size

    def read(self, dispatcher: Dispatcher) -> bytes:
        """The next piece, or nothing at the end. Call it with no lock held."""
        if self._ended:
            return b""
        while (self._unwritten or self._parts) and len(self._out) < _CHUNK:
            if self._unwritten:
                self._write_some()
            else:
                self._advance(dispatcher)
        self._ended = not (self._unwritten or self._parts)
        if self._ended:
            self._out.extend(self._after_keys)
            self._out.append(rdb.END)
        chunk = bytes(self._out)
        self._out.clear()
        self._checksum = rdb.crc64(chunk, self._checksum)
        return chunk + self._checksum.to_bytes(8, "little") if self._ended else chunk

    def close(self) -> None:
        """Stop keeping keys for a snapshot that will not be read to its end."""
        self._ended = True
        self._unwritten.clear()
        while self._parts:
            _, lease, capture = self._parts.pop()
            capture.abandon()
            lease.end()

    def _write_header(
        self, engine: Engine, functions: list[bytes], aux: dict[bytes, bytes]
    ) -> None:
        out = self._out
        for_replica = self._audience is rdb.Audience.REPLICA
        out.extend(b"REDIS%04d" % (rdb.REPLICA_VERSION if for_replica else rdb.VERSION))
        write_aux(out, rdb.AUX_VERSION, __version__.encode())
        write_aux(out, rdb.AUX_EXTENSIONS, b"%d" % rdb.EXTENSIONS)
        write_aux(out, b"ctime", b"%d" % (engine.clock.now_ms() // 1000))
        for name, value in aux.items():
            write_aux(out, name, value)
        for code in functions:
            if for_replica:
                out.append(rdb.FUNCTION)
                write_string(out, code)
            else:
                write_aux(out, rdb.AUX_FUNCTION, code)

    def _write_some(self) -> None:
        pieces, keys = self._unwritten[0]
        for _ in pieces:
            if len(self._out) >= _CHUNK:
                return
        self._unwritten.popleft()
        self.keys_done = min(self.keys_done + keys, self.keys_total)

    def _advance(self, dispatcher: Dispatcher) -> None:
        header, lease, capture = self._parts[0]
        if not self._started_part:
            self._out.extend(header)
        for bucket in _take(dispatcher, lease.table, capture):
            pieces = write_bucket(self._out, bucket.entries, bucket.deadlines, self._audience)
            self._unwritten.append((pieces, len(bucket.entries)))
        self._started_part = not capture.done
        if capture.done:
            self._parts.popleft()
            lease.end()


def _take(dispatcher: Dispatcher, table: Table, capture: Capture) -> list[Bucket]:
    taken: list[Bucket] = []
    dispatcher.try_unit(1 << table.stripe, lambda call: taken.extend(capture.take(table)))
    return taken


def _database_header(db: int, tables: list[Table]) -> bytes:
    out = bytearray()
    out.append(rdb.SELECT)
    write_length(out, db)
    out.append(rdb.SIZES)
    write_length(out, sum([table.size - table.job_count for table in tables]))
    write_length(out, sum([table.deadline_count for table in tables]))
    return bytes(out)
