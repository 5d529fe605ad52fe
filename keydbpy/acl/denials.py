"""The latest refusals, for ACL LOG and INFO."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from keydbpy.engine.client import Client
from shards.clock import Clock

MAX_SUBJECT = 1024
# A refusal like one of the latest few, and soon after it, only adds to that one's count.
_LOOKED_BACK = 10
_SAME_WITHIN_MS = 60_000
_CONTEXTS = {"script": "lua", "job": "lua"}
_COUNTERS = {"auth": "auth", "command": "cmd", "key": "key", "channel": "channel", "database": "db"}

# Gives a client's line of CLIENT LIST.
Describe = Callable[[Client], bytes]


@dataclass(eq=False)
class _Entry:
    # The reason, the context, the key, channel or command, and the user's name.
    what: tuple[str, str, bytes, bytes]
    number: int
    created: int
    updated: int = 0
    count: int = 0
    client: bytes = b""


class Denials:
    """`_mutex` guards the entries and counters, and nothing else is taken while it is held."""

    def __init__(self, clock: Clock, describe: Describe) -> None:
        self._describe = describe
        self._clock = clock
        self._mutex = threading.Lock()
        self._entries: deque[_Entry] = deque(maxlen=0)
        self._made = 0
        self._counts: Counter[str] = Counter()

    def keep(self, count: int) -> None:
        with self._mutex:
            self._entries = deque(islice(self._entries, count), maxlen=count)

    def add(self, client: Client, reason: str, subject: bytes, username: bytes) -> None:
        context = _CONTEXTS.get(client.kind, "toplevel" if client.transaction is None else "multi")
        what = (reason, context, subject[:MAX_SUBJECT], username[:MAX_SUBJECT])
        description = self._describe(client)
        now = self._clock.now_ms()
        with self._mutex:
            self._counts[reason] += 1
            entry = self._take_alike(what, now)
            entry.count += 1
            entry.updated = now
            entry.client = description
            self._entries.appendleft(entry)

    def latest(self, count: int) -> list[dict[str, object]]:
        now = self._clock.now_ms()
        with self._mutex:
            return [_fields(entry, now) for entry in islice(self._entries, count)]

    def clear(self) -> None:
        with self._mutex:
            self._entries.clear()

    def counters(self) -> dict[str, int]:
        with self._mutex:
            return {f"acl_access_denied_{name}": self._counts[of] for of, name in _COUNTERS.items()}

    def reset_counters(self) -> None:
        with self._mutex:
            self._counts.clear()

    def _take_alike(self, what: tuple[str, str, bytes, bytes], now: int) -> _Entry:
        for entry in list(islice(self._entries, _LOOKED_BACK)):
            if entry.what == what and now - entry.updated <= _SAME_WITHIN_MS:
                self._entries.remove(entry)
                return entry
        self._made += 1
        return _Entry(what, self._made - 1, now)


def _fields(entry: _Entry, now: int) -> dict[str, object]:
    return {
        "count": entry.count,
        **dict(zip(("reason", "context", "object", "username"), entry.what, strict=True)),
        "age-seconds": (now - entry.updated) / 1000,
        "client-info": entry.client,
        "entry-id": entry.number,
        "timestamp-created": entry.created,
        "timestamp-last-updated": entry.updated,
    }
