"""The latest slow commands and jobs."""

from collections import deque
from itertools import count, islice
from typing import NamedTuple

from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.observe.redaction import redacted
from shards.native import Lock

_MAX_ARGUMENTS = 32
_MAX_ARGUMENT = 128
_MAX_NAME = 1024


class Entry(NamedTuple):
    id: int
    unix_seconds: int
    # Microseconds, or bytes in the two logs of sizes.
    cost: int
    args: list[bytes]
    address: str
    name: bytes


class SlowLog:
    """Newest first. `_mutex` guards the entries, and nothing else is taken while it is held."""

    def __init__(self) -> None:
        self._mutex = Lock()
        self._entries: deque[Entry] = deque()
        self._ids = count()

    def __len__(self) -> int:
        return len(self._entries)

    def set_length(self, length: int) -> None:
        with self._mutex:
            self._entries = deque(islice(self._entries, length), length)

    def add(self, call: Call, command: Command, args: list[bytes], microseconds: int) -> None:
        client = job_behind(call) or call.origin
        self.add_for(client, command, args, microseconds, call.clock.now_ms())

    def add_for(
        self, client: Client, command: Command, args: list[bytes], cost: int, now_ms: int
    ) -> None:
        words = _abridged(redacted(command, args))
        address = "job" if client.kind == "job" else client.address
        name = shortened(client.name, _MAX_NAME)
        with self._mutex:
            self._entries.appendleft(
                Entry(next(self._ids), now_ms // 1000, cost, words, address, name)
            )

    def latest(self, limit: int | None) -> list[Entry]:
        with self._mutex:
            return list(islice(self._entries, limit))

    def clear(self) -> None:
        with self._mutex:
            self._entries.clear()


def job_behind(call: Call) -> Client | None:
    """The job on whose behalf the current command runs."""
    for client in (call.client, call.origin):
        if client.kind == "job":
            return client
    return None


def shortened(word: bytes, limit: int) -> bytes:
    if len(word) <= limit:
        return word
    return word[:limit] + b"... (%d more bytes)" % (len(word) - limit)


def _abridged(args: list[bytes]) -> list[bytes]:
    words = [shortened(arg, _MAX_ARGUMENT) for arg in args[:_MAX_ARGUMENTS]]
    if len(args) > _MAX_ARGUMENTS:
        words[-1] = b"... (%d more arguments)" % (len(args) - _MAX_ARGUMENTS + 1)
    return words
