"""A full sync on the replica's side: another server's RDB takes the place of all the data."""

from collections.abc import Callable

from keydbpy.config.settings.persistence import APPENDONLY
from keydbpy.engine.call import Call
from keydbpy.persistence.aof.log import AppendLog, Generation
from keydbpy.persistence.aof.rewriter import Rewriter
from keydbpy.persistence.dataset import Dataset
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.reader import Contents
from keydbpy.persistence.rdb.source import Read, Source


class Transfer:
    """The bytes that arrive become the AOF's next base, so a crash finds one history whole.

    After `RdbError` or `OSError` the data and the AOF are as they were. Always `close` it.
    """

    def __init__(self, dataset: Dataset, aof: AppendLog, rewriter: Rewriter, aof_on: bool) -> None:
        self.aux: dict[bytes, bytes] = {}
        self._dataset = dataset
        self._aof = aof
        self._rewriter = rewriter
        self._aof_was_on = aof_on
        self._generation: Generation | None = None
        self._contents: Contents | None = None

    def load(self, read: Read) -> None:
        """With no lock held. `read` must end where the RDB does."""
        generation = self._generation = self._aof.draft() if self._aof_was_on else None

        def read_and_record(count: int) -> bytes:
            data = read(count)
            if generation is not None:
                generation.base.write(data)
            return data

        source = Source(b"", read_and_record)
        contents = self._dataset.read(source)
        if source.has(1):
            raise RdbError("there are bytes after its end")
        if generation is not None:
            generation.base.finish()
        self._contents = contents
        self.aux = contents.aux

    def install(self, call: Call, adopt: Callable[[], None]) -> None:
        """With every lock held. `adopt` is called once nothing can fail any more."""
        contents = self._contents
        assert contents is not None
        aof_on = call.config[APPENDONLY]
        old_functions = self._dataset.functions()
        self._dataset.install_functions(call, contents.functions)
        try:
            if self._generation is not None and aof_on:
                self._aof.replace_history(self._generation)
            else:
                self._aof.stop()
        except OSError:
            self._dataset.install_functions(call, old_functions)
            raise
        adopt()
        self._dataset.install_keys(call, contents)
        call.stats.changes += max(contents.key_count(), 1)
        if contents.imported and aof_on:
            # What becomes of KeyDB's jobs depends on the time and the settings of each load.
            self._rewriter.request()

    def close(self) -> None:
        generation, self._generation = self._generation, None
        self._contents = None
        if generation is not None:
            self._aof.release(generation)
