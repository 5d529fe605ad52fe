"""Sets, clears and enforces the deadlines of a stored collection's members."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Final

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.member_deadlines import (
    clear_member_deadline,
    deadline_of,
    due_members,
    has_field_deadline,
    set_field_deadline,
    set_member_deadline,
    settle_deadlines,
)
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.value import Value
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.keyspace.entries import KEEP_DEADLINE
from keydbpy.protocol.numbers import format_integer

# The most members in one effect, and the most that the sweep removes at one visit to a key.
BATCH: Final = 512


class _Hidden:
    """A client's extension: how to put back what its unit has hidden, by the collection's id."""

    def __init__(self) -> None:
        self.waiting: Final[dict[int, Callable[[], None]]] = {}

    def put_back(self, collection: int) -> None:
        if collection in self.waiting:
            self.waiting.pop(collection)()


def set_deadline(call: Call, key: bytes, value: Roster, member: bytes, when: int) -> None:
    with reindexing(call, key, value):
        set_member_deadline(value, member, when)
    call.changed(key, events.GENERIC, b"expiremember")
    call.record([b"PEXPIREMEMBERAT", key, member, format_integer(when)])


def clear_deadline(call: Call, key: bytes, value: Roster, member: bytes) -> bool:
    cleared = clear_member_deadline(value, member)
    reindex(call, key, value)
    return cleared


def clear_deadlines(call: Call, key: bytes, value: Roster, members: list[bytes]) -> None:
    """All of them, or none if memory runs out."""
    if members and value.deadlines is not None:
        value.deadlines.remove_all(members)
        reindex(call, key, value)


def remove_now(call: Call, key: bytes, value: Roster, member: bytes) -> None:
    """For a command that brings a deadline which has already come."""
    event_class, removal = _removal(value)
    value.remove(member)
    call.shrunk(key, value, event_class, removal)
    call.record([removal.upper(), key, member])


def drop_due(call: Call, key: bytes, value: Value) -> Value | None:
    """The engine's `members_due`. A command sees no due member; the sweep may leave some."""
    assert isinstance(value, Roster)
    table = call.table(key)
    table.before_change(key)
    if call.writing and (hidden := call.origin.existing_extension(_Hidden)):
        # The journal must have their removal before a write that relies on it.
        hidden.put_back(id(value))
    due = due_members(value, call.now(), value.length() if call.depth else BATCH)
    if call.status.is_held and not call.writing:
        _hide(call, key, value, due)
    else:
        _expire(call, key, value, due)
    return value if value.length() else None


def _expire(call: Call, key: bytes, value: Roster, due: list[bytes]) -> None:
    fields = sum([has_field_deadline(value, member) for member in due])
    value.remove_all(due)
    reindex(call, key, value)
    if not due:
        return
    empty = value.length() == 0
    if empty:
        call.table(key).remove(key)
    event_class, removal = _removal(value)
    for start in range(0, len(due), BATCH):
        call.add_effect(call.db, [removal.upper(), key] + due[start : start + BATCH])
    call.changed_by_server(key, len(due))
    if fields:
        call.stats.expired_fields += fields
        call.notify(key, events.EXPIRED, b"hexpired")
    if fields < len(due):
        call.notify(key, event_class, removal)
    if empty:
        call.notify(key, events.GENERIC, b"del")


def _hide(call: Call, key: bytes, value: Roster, due: list[bytes]) -> None:
    """Take members out until the unit ends, on a server that may not delete them itself.

    That costs a read as much as there are due members. A filtered copy would cost them all.
    """
    hidden = [
        (name, value.held_by(name), deadline_of(value, name), has_field_deadline(value, name))
        for name in due
    ]
    value.remove_all(due)
    table = call.table(key)

    def put_back() -> None:
        table.before_change(key)
        for member, held, when, is_field in hidden:
            if not value.contains(member):
                value.put(member, held)
                (set_field_deadline if is_field else set_member_deadline)(value, member, when)
        # After a flush in the same unit, another thread may be freeing the table.
        if call.keyspace.is_live(table):
            table.index_members(key, table.get(key))

    if due:
        of_unit = call.origin.extension(_Hidden)
        of_unit.waiting[id(value)] = put_back
        call.after_commit(partial(of_unit.put_back, id(value)))


def reindex(call: Call, key: bytes, value: Roster) -> None:
    """Have the sweep come by at the earliest deadline that the collection now has."""
    settle_deadlines(value)
    call.table(key).index_members(key, value)


@contextmanager
def reindexing(call: Call, key: bytes, value: Roster) -> Iterator[None]:
    """Around the setting of deadlines. The key gets room for one first, as that can fail."""
    call.table(key).store_deadlines(key, KEEP_DEADLINE, max(value.member_deadline, 0))
    try:
        yield
    finally:
        reindex(call, key, value)


def _removal(value: Roster) -> tuple[int, bytes]:
    """The class of event, and the command that removes a member, which names the event too."""
    if isinstance(value, Set):
        return events.SET, b"srem"
    return (events.HASH, b"hdel") if isinstance(value, Hash) else (events.ZSET, b"zrem")
