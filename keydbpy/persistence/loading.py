"""Reads snapshots and AOFs into the live data. It never changes a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.position import Position, position_in_aux
from keydbpy.persistence.aof import manifest
from keydbpy.persistence.aof.manifest import Part, parse_manifest
from keydbpy.persistence.aof.records import DamageError, RecordReader
from keydbpy.persistence.aof.replay import RecordError, Replay
from keydbpy.persistence.dataset import Dataset
from keydbpy.persistence.disk import Disk, File, reason
from keydbpy.persistence.files import FileReader
from keydbpy.persistence.rdb.format import AUX_VERSION, RdbError
from keydbpy.persistence.rdb.reader import HEADER_SIZE, Contents, is_rdb
from keydbpy.persistence.rdb.source import Source


class LoadError(Exception):
    """One line for the user, which names the file. `sound_to` is set if cutting there helps."""

    def __init__(self, path: str, problem: object, sound_to: int | None = None) -> None:
        super().__init__(f"cannot load {path!r}: {problem}")
        self.path = path
        self.sound_to = sound_to


@dataclass(frozen=True)
class Tail:
    """How an AOF file ends."""

    path: str
    size: int
    # After the last whole unit.
    sound_to: int
    unchecked_from: int

    def is_torn(self) -> bool:
        return self.sound_to < self.size

    def describe_tear(self) -> str:
        count = self.size - self.sound_to
        return f"its last {count} byte(s), from offset {self.sound_to}, are an unfinished write"


class Loader:
    """One thread loads, while others may ask for its progress."""

    def __init__(self, dispatcher: Dispatcher, dataset: Dataset, disk: Disk) -> None:
        self.total_bytes = 0
        self._dispatcher = dispatcher
        self._dataset = dataset
        self._disk = disk
        self._replay = Replay(dispatcher)
        self._finished_bytes = 0
        self._reader: FileReader | RecordReader | None = None

    def loaded_bytes(self) -> int:
        reader = self._reader
        return min(self._finished_bytes + (reader.offset() if reader else 0), self.total_bytes)

    def record_count(self) -> int:
        return self._replay.records

    def skipped_count(self) -> int:
        return self._replay.skipped

    def position(self) -> Position | None:
        return self._replay.position

    def load_snapshot(self, path: str) -> None:
        with self._opened(path) as file:
            self.total_bytes = file.size()
            self._load_rdb(file)

    def reload_snapshot(self, call: Call, path: str) -> None:
        """For a running server, with every lock held. A failure leaves its keys alone."""
        with self._opened(path) as file:
            self._install(self._dataset.read(Source(b"", FileReader(file).read)), call)

    def read_manifest(self, path: str) -> list[Part]:
        with self._opened(path) as file:
            try:
                return parse_manifest(file.read(0, manifest.MAX_SIZE + 1))
            except ValueError as error:
                raise LoadError(path, error) from None

    def load_parts(self, directory: str, parts: list[Part]) -> Tail:
        return self.load_files([os.path.join(directory, part.name) for part in parts])

    def load_files(self, paths: list[str]) -> Tail:
        """The files of one AOF. Returns the tail of the one that is torn, or else of the last."""
        sizes = []
        for path in paths:
            with self._opened(path) as file:
                sizes.append(file.size())
        self.total_bytes = sum(sizes)
        for index, path in enumerate(paths):
            is_last = not any(sizes[index + 1 :])
            tail = self._load_aof(path, may_have_rdb=index == 0, is_last=is_last)
            if tail.is_torn() and not is_last:
                raise LoadError(path, f"{tail.describe_tear()}, and more files follow it")
            if tail.is_torn():
                break
        return tail

    def _load_aof(self, path: str, may_have_rdb: bool, is_last: bool) -> Tail:
        replay = self._replay
        with self._opened(path) as file:
            # By its name too, or a base that has lost its contents would pass for an empty log.
            has_rdb = may_have_rdb and (path.endswith(".rdb") or is_rdb(file.read(0, HEADER_SIZE)))
            # Redis 7 gave the AOF its parts, and names each for its kind.
            replay.vintage.before_redis_7 = not manifest.is_name_of_part(path)
            reader = self._reader = RecordReader(file, self._load_rdb(file) if has_rdb else 0)
            try:
                replay.run(reader)
            except DamageError as error:
                if not is_last:
                    # A cut would leave a gap, and the later files would be applied across it.
                    raise LoadError(path, f"{error}, and more files follow it") from None
                raise LoadError(path, error, min(error.offset, replay.sound_to)) from None
            size = file.size()
        self._reader = None
        self._finished_bytes += size
        return Tail(path, size, replay.sound_to, replay.unchecked_from)

    def _load_rdb(self, file: File) -> int:
        """Returns where it ends."""
        reader = self._reader = FileReader(file)
        source = Source(b"", reader.read)
        contents = self._dataset.read(source)
        self._dispatcher.exclusively(partial(self._install, contents))
        self._replay.position = position_in_aux(contents.aux)
        self._replay.has_our_base = AUX_VERSION in contents.aux
        return source.offset()

    def _install(self, contents: Contents, call: Call) -> None:
        self._dataset.install_functions(call, contents.functions)
        self._dataset.install_keys(call, contents)

    @contextmanager
    def _opened(self, path: str) -> Iterator[File]:
        try:
            file = self._disk.open(path)
            try:
                yield file
            finally:
                file.close()
        except OSError as error:
            raise LoadError(path, reason(error)) from None
        except (RdbError, RecordError) as error:
            raise LoadError(path, error) from None
