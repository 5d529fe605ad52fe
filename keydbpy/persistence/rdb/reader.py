"""Reads a whole RDB into tables of its own, so that a failure leaves the live data alone."""

import re
from typing import Final

from keydbpy.datatypes.job import Job
from keydbpy.datatypes.value import NO_DEADLINE, Stored
from keydbpy.keyspace.dead_letters import DeadLetter
from keydbpy.keyspace.slot_holds import SlotHold
from keydbpy.keyspace.table import Table
from keydbpy.log import shown
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.decoding import Decoder
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.jobs import load_dead_letter, load_slot_hold
from keydbpy.persistence.rdb.module_values import load_aux_data
from keydbpy.persistence.rdb.source import Source
from shards.native import item
from shards.routing import STRIPES, stripe_of

HEADER_SIZE: Final = 9
_HEADER: Final = re.compile(rb"REDIS([0-9]{4})|VALKEY([0-9]{3})")
_MAX_AUX_FIELDS: Final = 256
_FIRST_OPCODE: Final = 243
# Named here so that compiled code compares them natively.
_STRING: Final = rdb.STRING
_DEADLINE_MS: Final = rdb.DEADLINE_MS


class Contents:
    """What an RDB holds. Keys that are past their deadline are here too."""

    def __init__(self, databases: int) -> None:
        self.databases: Final = databases
        # By database, one table for each stripe.
        self.tables: Final[dict[int, list[Table]]] = {}
        self.aux: Final[dict[bytes, bytes]] = {}
        self.functions: Final[list[bytes]] = []
        # Each with its database.
        self.dead_letters: Final[list[tuple[int, DeadLetter]]] = []
        self.slot_holds: Final[dict[int, SlotHold]] = {}
        # The jobs that were in KeyDB's format.
        self.imported: Final[list[tuple[bytes, Job]]] = []

    def tables_of(self, db: int) -> list[Table]:
        if db >= self.databases:
            raise RdbError(f"it has keys in database {db}, but `databases` is {self.databases}")
        if db not in self.tables:
            self.tables[db] = [Table(stripe, db) for stripe in range(STRIPES)]
        return self.tables[db]

    def key_count(self) -> int:
        return sum([table.size for tables in self.tables.values() for table in tables])


def is_rdb(start: bytes) -> bool:
    return _HEADER.match(start) is not None


def read_rdb(source: Source, contents: Contents, now: int, import_mode: str) -> None:
    """Leaves `source` just after the checksum."""
    header = _HEADER.fullmatch(source.take(HEADER_SIZE)) if source.has(HEADER_SIZE) else None
    if header is None:
        raise RdbError("it does not start as an RDB file does")
    version = int(header[1] or header[2])
    reader = _Reader(source, contents, Decoder(source, version, now, import_mode))
    try:
        reader.read_entries()
        if version >= rdb.FIRST_WITH_CHECKSUM:
            _verify_checksum(source)
    except RdbError as error:
        place = "" if reader.key is None else f", in the key {shown(reader.key)}"
        raise RdbError(f"at offset {source.offset()}{place}: {error}") from None


def _verify_checksum(source: Source) -> None:
    actual = source.checksum()
    # 0 is what a server with `rdbchecksum no` writes.
    if int.from_bytes(source.take(8), "little") not in (0, actual):
        raise RdbError("the checksum does not match")


class _Reader:
    def __init__(self, source: Source, contents: Contents, decoder: Decoder) -> None:
        # The key being read, for messages.
        self.key: bytes | None = None
        self._source: Final = source
        self._contents: Final = contents
        self._decoder: Final = decoder
        self._tables = contents.tables_of(0)

    def read_entries(self) -> None:
        source = self._source
        deadline = NO_DEADLINE
        while True:
            kind = source.byte()
            if kind < _FIRST_OPCODE:
                key = source.string()
                self.key = key
                value = source.string() if kind == _STRING else self._decoded(key, kind)
                if value is not None:
                    self._store(key, value, deadline)
                self.key = None
                deadline = NO_DEADLINE
            elif kind == _DEADLINE_MS:
                deadline = max(source.signed(8), 0)
            elif kind == rdb.DEADLINE_SECONDS:
                deadline = max(source.signed(4), 0) * 1000
            elif kind == rdb.END:
                return
            else:
                self._read_opcode(kind)

    def _decoded(self, key: bytes, kind: int) -> Stored | None:
        value = self._decoder.value(kind)
        if kind == rdb.KEYDB_JOB and isinstance(value, Job):
            self._contents.imported.append((key, value))
        return value

    def _store(self, key: bytes, value: Stored, deadline: int) -> None:
        table = item(self._tables, stripe_of(key))
        if not table.put(key, value, deadline):
            raise RdbError("the key is there twice")

    def _read_opcode(self, opcode: int) -> None:
        source = self._source
        if opcode == rdb.AUX:
            name = source.string()
            self._take_aux(name, source.string())
        elif opcode == rdb.SELECT:
            self._tables = self._contents.tables_of(source.length())
        elif opcode == rdb.FUNCTION:
            self._contents.functions.append(source.string())
        elif opcode == rdb.MODULE_DATA:
            load_aux_data(source)
        elif opcode == rdb.FREQUENCY:
            source.byte()
        elif opcode == rdb.IDLE:
            source.length()
        elif opcode == rdb.SIZES or opcode == rdb.SLOT_INFO:
            for _ in range(2 if opcode == rdb.SIZES else 3):
                source.length()
        elif opcode in rdb.REFUSED_OPCODES:
            raise rdb.CannotHoldError(rdb.REFUSED_OPCODES[opcode])
        else:
            raise RdbError(f"this server does not know the opcode {opcode}")

    def _take_aux(self, name: bytes, value: bytes) -> None:
        if name == rdb.AUX_JOB:
            field = Source(value)
            key = field.string()
            self.key = key
            deadline = max(field.signed(8), NO_DEADLINE)
            self._store(key, Decoder(field, rdb.VERSION, 0, "").value(rdb.JOB), deadline)
            self.key = None
        elif name == rdb.AUX_DEAD_LETTER:
            db, letter = load_dead_letter(Source(value))
            self._contents.tables_of(db)
            self._contents.dead_letters.append((db, letter))
        elif name == rdb.AUX_SLOT_HOLD:
            self._contents.slot_holds.update([load_slot_hold(Source(value))])
        elif name == rdb.AUX_FUNCTION:
            self._contents.functions.append(value)
        elif name == rdb.AUX_EXTENSIONS and value != b"%d" % rdb.EXTENSIONS:
            raise RdbError(
                f"it is in keydbpy's format {shown(value)}; this server reads {rdb.EXTENSIONS}"
            )
        elif len(self._contents.aux) < _MAX_AUX_FIELDS:
            self._contents.aux[name] = value
