"""Loads the files into a server that never starts, and says what they hold."""

import os
import sys
from pathlib import Path

from keydbpy.check.repair import RepairError, cut
from keydbpy.config.config import Config
from keydbpy.config.settings.general import DATABASES, MAX_DATABASES, SERVER_THREADS
from keydbpy.config.settings.persistence import APPENDDIRNAME
from keydbpy.cron.report import describe
from keydbpy.datatypes.job import Job
from keydbpy.keyspace.keyspace import Keyspace
from keydbpy.log import shown
from keydbpy.persistence.aof.manifest import Part
from keydbpy.persistence.loading import Loader, LoadError, Tail
from keydbpy.persistence.persistence import Persistence
from keydbpy.server.assembly import add_persistence, assemble_core
from shards.clock import Clock


def check(path: str, fix: bool, cut_at_damage: bool) -> bool:
    """Whether the files are sound in the end."""
    persistence = _idle_server()
    try:
        tail = _load(persistence.loader, Path(path))
    except LoadError as error:
        _complain(str(error))
        if error.sound_to is None:
            return False
        if not cut_at_damage:
            _complain(f"--cut-at-damage would drop all of that file from offset {error.sound_to}")
            return False
        return _repair(error.path, error.sound_to) and check(path, True, False)
    _summarize(persistence)
    if tail is not None and tail.is_torn():
        _complain(f"{tail.path!r} is torn: {tail.describe_tear()}")
        if not (fix or cut_at_damage):
            _complain("--fix cuts them off, as a server's start does")
            return False
        if not _repair(tail.path, tail.sound_to):
            return False
    print(f"{path!r} is sound")
    return True


def _idle_server() -> Persistence:
    config = Config()
    config.set(SERVER_THREADS, 1)
    config.set(DATABASES, MAX_DATABASES)
    return add_persistence(assemble_core(config, Clock()))


def _load(loader: Loader, path: Path) -> Tail | None:
    manifest = _manifest_for(loader, path)
    if manifest is not None:
        return loader.load_parts(str(manifest.parent), loader.read_manifest(str(manifest)))
    if path.suffix.lower() == ".rdb":
        loader.load_snapshot(str(path))
        return None
    return loader.load_files([str(path)])


def _manifest_for(loader: Loader, path: Path) -> Path | None:
    if path.suffix == ".manifest":
        return path
    if os.path.isdir(path):
        found = _manifests_in(path) or _manifests_in(path / APPENDDIRNAME.default)
        if len(found) != 1:
            raise LoadError(str(path), f"it holds {len(found)} AOF manifests; name one file")
        return found[0]
    # An increment means nothing without the files before it.
    for manifest in _manifests_in(path.parent):
        if any(part.name == path.name for part in _parts_in(loader, manifest)):
            return manifest
    return None


def _manifests_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.manifest") if not path.name.startswith("temp-"))


def _parts_in(loader: Loader, manifest: Path) -> list[Part]:
    try:
        return loader.read_manifest(str(manifest))
    except LoadError:
        return []


def _summarize(persistence: Persistence) -> None:
    keyspace = persistence.engine.keyspace
    loader = persistence.loader
    libraries = len(persistence.dataset.functions())
    print(
        f"{loader.total_bytes} bytes, {loader.record_count()} AOF record(s), "
        f"{libraries} function librar{'y' if libraries == 1 else 'ies'}"
    )
    if loader.skipped_count():
        _complain(f"a start skips {loader.skipped_count()} record(s), which fail")
    for db in range(keyspace.databases):
        if keyspace.size(db):
            jobs = _jobs_in(keyspace, db)
            print(f"database {db}: {keyspace.size(db)} key(s), of which {len(jobs)} job(s)")
            for name in sorted(jobs):
                print(f"  {shown(name)}: {describe(jobs[name])}")


def _jobs_in(keyspace: Keyspace, db: int) -> dict[bytes, Job]:
    return {
        name: job
        for table in keyspace.tables_of(db)
        for name, job in table.jobs()
        if isinstance(job, Job)
    }


def _repair(path: str, size: int) -> bool:
    try:
        copy = cut(Path(path), size)
    except RepairError as error:
        _complain(f"cannot repair {path!r}: {error}")
        return False
    print(f"Cut {path!r} to {size} bytes. The file as it was is in {str(copy)!r}")
    return True


def _complain(message: str) -> None:
    print(f"keydbpy-check: {message}", file=sys.stderr)
