"""The live data as a whole: its keys, its jobs and its function libraries."""

from keydbpy.config.settings.cron import CRON_IMPORT
from keydbpy.datatypes.job import import_note
from keydbpy.engine import databases
from keydbpy.engine.call import Call
from keydbpy.engine.engine import Engine
from keydbpy.keyspace.table import Table
from keydbpy.log import log, shown
from keydbpy.persistence.rdb.format import RdbError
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

    def snapshot(self, aux: dict[bytes, bytes]) -> Snapshot:
        """With every lock held and the unit committed."""
        return Snapshot(self._engine, self.functions(), aux)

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
        for key, job in contents.imported:
            log.info("Imported job %s %s", shown(key), import_note(job))
