"""The histories of jobs that have ended and left no key."""

from collections import OrderedDict
from typing import Final

from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_tally import Run, unpack_runs
from shards.native import Lock

MAX_FINISHED: Final = 1000
KEPT_MS: Final = 24 * 3600 * 1000
_MAX_NAME: Final = 4096


class Finished:
    """`_mutex` guards the entries, and nothing else is taken while it is held."""

    def __init__(self) -> None:
        self._mutex: Final = Lock()
        self._entries: Final[
            OrderedDict[tuple[int, bytes], tuple[int, bytes, tuple[bytes, ...]]]
        ] = OrderedDict()

    def add(self, db: int, name: bytes, job: Job, now: int) -> None:
        if len(name) > _MAX_NAME:
            return
        with self._mutex:
            self._entries.pop((db, name), None)
            self._entries[(db, name)] = (now, job.tally.history, job.tally.errors)
            if len(self._entries) > MAX_FINISHED:
                self._entries.popitem(last=False)

    def runs(self, db: int, name: bytes, now: int) -> list[Run]:
        with self._mutex:
            entry = self._entries.get((db, name))
        if entry is None or now - entry[0] > KEPT_MS:
            return []
        return unpack_runs(entry[1], entry[2])

    def forget(self, databases: list[int]) -> None:
        with self._mutex:
            for place in [place for place in self._entries if place[0] in databases]:
                del self._entries[place]
