"""All that is known of each key. `entries.pyx` replaces this file when compiled.

Every key has a *position*, which comes from its hash and never changes while the process lives.
Whatever walks a table in steps remembers a position, so keys may come and go between the steps.
"""

from __future__ import annotations

import sys
from typing import Final

from sortedcontainers import SortedList

from keydbpy.datatypes.value import NO_DEADLINE, Stored

POSITIONS: Final = 2**31
# For `store`: leave the key's deadline as it is.
KEEP_DEADLINE: Final = -2
FAR_FUTURE: Final = 2**63 - 1

# An entry's own objects, and its places in a dict and in a sorted list.
_OVERHEAD: Final = 288
_DEADLINE_OVERHEAD: Final = 160
_ABANDONED_AT_ONCE: Final = 1024


def position_of(key: bytes) -> int:
    return (hash(key) >> 32) & (POSITIONS - 1)


class Account:
    """The bytes that several tables take. It is guarded by their one lock."""

    def __init__(self) -> None:
        self.memory = 0


class _Entry:
    __slots__ = ("deadline", "last_used", "marked", "member_deadline", "note", "size", "value")

    def __init__(self) -> None:
        self.value: Stored = b""
        self.deadline = self.member_deadline = NO_DEADLINE
        self.last_used = self.note = self.size = 0
        self.marked = False

    def due(self) -> int:
        times = (self.deadline, self.member_deadline)
        return min([when for when in times if when != NO_DEADLINE], default=NO_DEADLINE)


class Entries:
    """For one thread at a time, but any thread may read the attributes. Times are Unix ms.

    A string, or a small collection that no one holds, may come back as an equal object. A change
    for which there is no memory raises `MemoryError` and leaves all as it was.
    """

    def __init__(self) -> None:
        self.size = 0
        self.memory = 0
        self.deadline_count = 0
        self.member_deadline_count = 0
        self.mean_deadline = 0
        # No later than any deadline, of a key or of a member.
        self.soonest = FAR_FUTURE
        self._account: Account | None = None
        self._deadline_total = 0
        self._entries: Final[dict[bytes, _Entry]] = {}
        # These are made for the first key, as most tables stay empty.
        self._by_position: SortedList[tuple[int, bytes]] | None = None
        self._by_time: SortedList[tuple[int, bytes]] | None = None
        self._marked: SortedList[tuple[int, bytes]] | None = None

    # One key, whether or not it is past its deadline.

    def stored(self, key: bytes, used_at: int = 0) -> Stored | None:
        """Any `used_at` but 0 is passed to `touch`."""
        if used_at:
            self.touch(key, used_at)
        entry = self._entries.get(key)
        return None if entry is None else entry.value

    def has(self, key: bytes) -> bool:
        return key in self._entries

    def deadline(self, key: bytes) -> int:
        entry = self._entries.get(key)
        return NO_DEADLINE if entry is None else entry.deadline

    def member_deadline(self, key: bytes) -> int:
        entry = self._entries.get(key)
        return NO_DEADLINE if entry is None else entry.member_deadline

    def is_past(self, key: bytes, now: int) -> bool:
        return NO_DEADLINE < self.deadline(key) < now

    def store(
        self, key: bytes, value: Stored, deadline: int, member_deadline: int, used_at: int = 0
    ) -> Stored | None:
        """Returns the old value, if any. For a string or a small collection that may be `b""`."""
        entry = self._entries.get(key)
        old = None if entry is None else entry.value
        if entry is None:
            if self._by_position is None:
                self._by_position, self._by_time = SortedList(), SortedList()
                self._marked = SortedList()
            entry = self._entries[key] = _Entry()
            self._by_position.add((position_of(key), key))
        else:
            self._count(key, entry, -1)
        entry.value, entry.member_deadline = value, member_deadline
        entry.size = sys.getsizeof(value) if isinstance(value, (bytes, bytearray)) else 0
        if deadline != KEEP_DEADLINE:
            entry.deadline = deadline
        self._count(key, entry, 1)
        if used_at:
            self.touch(key, used_at)
        return old

    def store_deadlines(self, key: bytes, deadline: int, member_deadline: int) -> None:
        """Of a key that is there. `KEEP_DEADLINE` leaves either as it is.

        Changing or clearing one that the key has needs no memory.
        """
        entry = self._entries.get(key)
        if entry is not None:
            self._count(key, entry, -1)
            if deadline != KEEP_DEADLINE:
                entry.deadline = deadline
            if member_deadline != KEEP_DEADLINE:
                entry.member_deadline = member_deadline
            self._count(key, entry, 1)

    def discard(self, key: bytes) -> Stored | None:
        """Returns what `store` would."""
        self.set_mark(key, False)
        entry = self._entries.pop(key, None)
        if entry is None or self._by_position is None:
            return None
        self._by_position.remove((position_of(key), key))
        self._count(key, entry, -1)
        return entry.value

    # A key has either the time of its last use or a note on how often it is used. The other is 0.

    def touch(self, key: bytes, unix_seconds: int) -> None:
        entry = self._entries.get(key)
        if entry is not None:
            entry.last_used, entry.note = unix_seconds, 0

    def last_used(self, key: bytes) -> int:
        entry = self._entries.get(key)
        return 0 if entry is None else entry.last_used

    def set_note(self, key: bytes, note: int) -> None:
        """Of up to 32 bits."""
        entry = self._entries.get(key)
        if entry is not None:
            entry.last_used, entry.note = 0, note

    def note(self, key: bytes) -> int:
        entry = self._entries.get(key)
        return 0 if entry is None else entry.note

    # A key keeps its mark until it is discarded. Marked keys are found without reading the rest.

    def set_mark(self, key: bytes, marked: bool) -> None:
        entry = self._entries.get(key)
        if entry is not None and entry.marked != marked and self._marked is not None:
            entry.marked = marked
            (self._marked.add if marked else self._marked.remove)((position_of(key), key))

    def is_marked(self, key: bytes) -> bool:
        entry = self._entries.get(key)
        return entry is not None and entry.marked

    def marked_keys(self, start: int, count: int) -> list[bytes]:
        """The first `count` from a position on, and any more that share the last one's."""
        found: list[bytes] = []
        for position, key in self._marked.irange((start, b"")) if self._marked else ():
            if len(found) >= count and position != position_of(found[-1]):
                break
            found.append(key)
        return found

    # Memory. A value that is not a string counts for nothing until it is measured.

    def measure(self, key: bytes) -> int:
        """Bring the key's share of `memory` up to date, and return it. 0 if there is no key."""
        entry = self._entries.get(key)
        if entry is None:
            return 0
        usage = getattr(entry.value, "memory_usage", None)
        size = sys.getsizeof(entry.value) if usage is None else usage()
        self._charge(size - entry.size)
        entry.size = size
        return _share_of(key, entry)

    def charge_to(self, account: Account | None) -> None:
        """Move `memory`, and its changes from now on, to this account."""
        own = self.memory
        self._charge(-own)
        self._account = account
        self._charge(own)

    # Many keys.

    def stop_after(self, start: int, count: int) -> int:
        """The position that ends the first `count` keys from `start`, or `POSITIONS` if that is
        all of them. Keys that share a position are not parted, so the range may hold a few more.
        """
        if self._by_position is None:
            return POSITIONS
        last = self._by_position.bisect_left((start, b"")) + count - 1
        stop = self._by_position[last][0] + 1 if last < self.size else POSITIONS
        return stop if self._by_position.bisect_left((stop, b"")) < self.size else POSITIONS

    def keys_in(
        self, start: int = 0, stop: int = POSITIONS, only_with_deadlines: bool = False
    ) -> list[bytes]:
        """In the order of their positions, which are from `start` and before `stop`."""
        if self._by_position is None:
            return []
        found = [key for _, key in self._by_position.irange((start, b""), (stop, b""))]
        return [
            key
            for key in found
            if position_of(key) < stop
            and not (only_with_deadlines and self._entries[key].deadline == NO_DEADLINE)
        ]

    def due(self, now: int, most: int) -> list[bytes]:
        """Some keys with either deadline before `now`, perhaps none, for a bounded effort.

        If the caller deals with each, and asks again, `soonest` comes to be `now` or later.
        """
        earliest = list(self._by_time.islice(0, most)) if self._by_time else []
        self.soonest = earliest[0][0] if earliest else FAR_FUTURE
        return [key for when, key in earliest if when < now]

    def abandon_some(self) -> bool:
        """Free part of a table that no one will use again. Returns whether any is left."""
        self._by_position = self._by_time = self._marked = None
        for _ in range(min(len(self._entries), _ABANDONED_AT_ONCE)):
            self._entries.popitem()
        return len(self._entries) > 0

    def _count(self, key: bytes, entry: _Entry, sign: int) -> None:
        self.size += sign
        self._charge(sign * _share_of(key, entry))
        if entry.deadline == entry.member_deadline == NO_DEADLINE or self._by_time is None:
            return
        (self._by_time.add if sign > 0 else self._by_time.remove)((entry.due(), key))
        self.soonest = min(self.soonest, entry.due())
        if entry.member_deadline != NO_DEADLINE:
            self.member_deadline_count += sign
        if entry.deadline != NO_DEADLINE:
            self.deadline_count += sign
            self._deadline_total += sign * entry.deadline
            self.mean_deadline = self._deadline_total // max(self.deadline_count, 1)

    def _charge(self, growth: int) -> None:
        self.memory += growth
        if self._account is not None:
            self._account.memory += growth


def _share_of(key: bytes, entry: _Entry) -> int:
    timed = entry.deadline != NO_DEADLINE or entry.member_deadline != NO_DEADLINE
    return _OVERHEAD + len(key) + entry.size + (_DEADLINE_OVERHEAD if timed else 0)
