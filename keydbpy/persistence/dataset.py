"""The live data as a whole: its keys, its jobs and its function libraries."""

from keydbpy.config.settings.cron import CRON_IMPORT
from keydbpy.config.settings.persistence import RDB_STREAM_DELETIONS
from keydbpy.datatypes.job_import import import_note
from keydbpy.engine import databases
from keydbpy.engine.call import Call
from keydbpy.engine.engine import Engine
from keydbpy.keyspace.table import Table
from keydbpy.log import log, shown
from keydbpy.persistence.rdb.format import Audience, RdbError
from keydbpy.persistence.rdb.reader import Contents, read_rdb
from keydbpy.persistence.rdb.source import Source
from keydbpy.persistence.snapshot import Snapshot
from keydbpy.protocol.replies import CommandError
from keydbpy.scripting.libraries import Libraries


class Dataset:
    def __init__(self, engine: Engine, libraries: Libraries) -> None:
        self._engine = engine
        self._libraries = libraries

    def changes(self) -> int:
        """Since the server started."""
        return sum(stats.changes for stats in self._engine.stats)

    def functions(self) -> list[bytes]:
        return self._libraries.sources()

    def snapshot(self, aux: dict[bytes, bytes], audience: Audience | None = None) -> Snapshot:
        """With every lock held and the unit committed. By default it is for a file."""
        engine = self._engine
        if audience is None and engine.config[RDB_STREAM_DELETIONS]:
            audience = Audience.EVERY_SERVER_IF_HARMLESS
        position = engine.journal.position()
        if position is not None:
            aux = position.aux_fields() | aux
        databases = range(engine.keyspace.databases)
        return Snapshot(engine, audience or Audience.EVERY_SERVER, databases, self.functions(), aux)

    def snapshot_without_keys(self, with_functions: bool) -> Snapshot:
        """It has no position, because a replica that started from it could not resume there."""
        functions = self.functions() if with_functions else []
        return Snapshot(self._engine, Audience.REPLICA, range(0), functions, {})

    def read(self, source: Source) -> Contents:
        """Needs no lock, and changes nothing."""
        engine = self._engine
        contents = Contents(engine.keyspace.databases)
        read_rdb(source, contents, engine.clock.now_ms(), engine.config[CRON_IMPORT])
        return contents

    def install_functions(self, call: Call, codes: list[bytes]) -> None:
        """All or nothing: raises `RdbError`."""
        try:
            self._libraries.replace_all(call, codes)
        except CommandError as error:
            raise RdbError(
                f"a function library does not load: {shown(error.reply().text)}"
            ) from None

    def install_keys(self, call: Call, contents: Contents) -> None:
        """With every lock held: replace every database."""
        keyspace = self._engine.keyspace
        numbers = list(range(keyspace.databases))
        tables: list[Table] = []
        for db in numbers:
            if db in contents.tables or keyspace.size(db):
                tables += contents.tables_of(db)
        databases.install(call, tables, numbers)
        for db, letter in contents.dead_letters:
            self._engine.dead_letters.add(db, letter)
        for slot, hold in contents.slot_holds.items():
            self._engine.slot_holds.put(slot, hold)
        for key, job in contents.imported:
            log.info("Imported job %s %s", shown(key), import_note(job))
