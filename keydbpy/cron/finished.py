"""The histories of jobs that have ended and left no key."""

from collections import OrderedDict
from typing import Final, NamedTuple

from keydbpy.datatypes.job_tally import Tally
from shards.native import Lock

MAX_FINISHED: Final = 1000
KEPT_MS: Final = 24 * 3600 * 1000
_MAX_NAME: Final = 4096

# How a job ended. The first four are the end of its schedule.
COMPLETED: Final = b"completed"
DEAD: Final = b"dead"
LIMIT: Final = b"limit"
UNTIL: Final = b"until"
EXPIRED: Final = b"expired"
REPLACED: Final = b"replaced"
# Or renamed, moved or migrated.
DELETED: Final = b"deleted"


class Ending(NamedTuple):
    time: int
    how: bytes
    tally: Tally


class Finished:
    """`_mutex` guards the entries, and nothing else is taken while it is held."""

    def __init__(self) -> None:
        self._mutex: Final = Lock()
        self._entries: Final[OrderedDict[tuple[int, bytes], tuple[int, bytes, Tally]]] = (
            OrderedDict()
        )

    def add(self, db: int, name: bytes, tally: Tally, now: int, how: bytes) -> None:
        """It takes the tally over: nothing may change it from now on."""
        if len(name) > _MAX_NAME:
            return
        place, entries = (db, name), self._entries
        self._mutex.acquire()
        try:
            if place in entries:
                del entries[place]
            entries[place] = (now, how, tally)
            if len(entries) > MAX_FINISHED:
                entries.popitem(False)
        finally:
            self._mutex.release()

    def find(self, db: int, name: bytes, now: int) -> Ending | None:
        with self._mutex:
            entry = self._entries.get((db, name))
        return None if entry is None or now - entry[0] > KEPT_MS else Ending(*entry)

    def forget(self, databases: list[int]) -> None:
        with self._mutex:
            for place in [place for place in self._entries if place[0] in databases]:
                del self._entries[place]
