"""Opening keys, and what can be done to a key of any type."""

import errno
from typing import Final, TypeVar

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.lists import List
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.datatypes.streams.stream import Stream
from keydbpy.datatypes.value import NO_DEADLINE, Stored, Value
from keydbpy.engine.call import Call
from keydbpy.modules.binding import Int, String, api
from keydbpy.modules.context import Context, free_in, reach
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Handle, Text
from keydbpy.modules.host import HOST
from shards.routing import lock_of

V = TypeVar("V", bound=Value)

_READ: Final = 1 << 0
WRITE: Final = 1 << 1
_NO_TOUCH: Final = 1 << 16
_NO_STATS: Final = 1 << 18
_NO_EFFECTS: Final = 1 << 20
_SIGNALS_BY_ITSELF: Final = 1 << 1
_TYPES: Final = {bytes: 1, bytearray: 1, List: 2, Hash: 3, Set: 4, SortedSet: 5, Stream: 7}
# Jobs and built-in JSON too: they are no type that a module knows.
_OTHER_TYPE: Final = 6


class Key(Handle):
    """It holds no value, so it stays good whatever `Call` does to the key."""

    def __init__(self, context: Context, name: bytes, writes: bool) -> None:
        super().__init__()
        self.context: Final = context
        self.db: Final = context.db
        self.name: Final = name
        self.writes: Final = writes
        # What the module has a pointer into.
        self.lent: Final[list[object]] = []
        self.name_lent: Text | None = None

    def call(self) -> Call:
        return call_at(self.db, self.name, self.writes)

    def value(self) -> Stored | None:
        return self.call().find(self.name)

    def typed(self, kind: type[V], to_write: bool = False) -> V | None:
        value = self.value()
        if value is not None and not isinstance(value, kind):
            raise RefusedError(errno.ENOTSUP)
        if to_write:
            self.require_writing()
        return value

    def require_writing(self) -> None:
        if not self.writes:
            raise RefusedError(errno.EBADF)

    def settle(self, value: Value, is_new: bool) -> None:
        """After a change to a collection: an empty one has no key."""
        if not value.length():
            self.call().table(self.name).remove(self.name)
        elif is_new:
            self.call().put(self.name, value)

    def release(self) -> None:
        super().release()
        if self.name_lent is not None:
            self.name_lent.release()
        if self.writes and not self.context.module.options & _SIGNALS_BY_ITSELF:
            self.call().signal(self.name)


def call_at(db: int, name: bytes, writes: bool) -> Call:
    """With the key's stripe held."""
    call = reach(lock_of(name), [name]).call
    call.db, call.writing = db, writes
    return call


@api("OpenKey")
def open_key(context: Context, name: String, mode: Int) -> Key | None:
    writes = mode & WRITE != 0
    call = call_at(context.db, name, writes)
    if mode & (_NO_STATS | _NO_EFFECTS):
        value = call.find(name)
    else:
        value = call.peek(name) if mode & _NO_TOUCH else call.get(name)
    return context.own(Key(context, name, writes)) if writes or value is not None else None


@api("GetOpenKeyModesAll")
def get_open_key_modes_all() -> int:
    return _READ | WRITE | _NO_TOUCH | _NO_STATS | _NO_EFFECTS


@api("CloseKey")
def close_key(key: Key) -> None:
    free_in(key.context, key)


@api("KeyExists")
def key_exists(context: Context, name: String) -> bool:
    return call_at(context.db, name, False).peek(name) is not None


@api("KeyType")
def key_type(key: Key) -> int:
    value = key.value()
    return 0 if value is None else _TYPES.get(type(value), _OTHER_TYPE)


@api("ValueLength")
def value_length(key: Key) -> int:
    value = key.value()
    if isinstance(value, (bytes, bytearray)):
        return len(value)
    return value.length() if isinstance(value, Value) and type(value) in _TYPES else 0


@api("DeleteKey", "UnlinkKey")
def delete_key(key: Key) -> None:
    key.require_writing()
    key.call().remove(key.name)


@api("GetAbsExpire")
def get_abs_expire(key: Key) -> int:
    return NO_DEADLINE if key.value() is None else key.call().deadline(key.name)


@api("GetExpire")
def get_expire(key: Key) -> int:
    deadline = get_abs_expire(key)
    return deadline if deadline == NO_DEADLINE else max(deadline - key.call().now(), 0)


@api("SetAbsExpire")
def set_abs_expire(key: Key, deadline: int) -> None:
    key.require_writing()
    if key.value() is None or not NO_DEADLINE <= deadline < 2**63:
        raise RefusedError
    if deadline == NO_DEADLINE:
        key.call().clear_deadline(key.name)
    else:
        key.call().set_deadline(key.name, deadline)


@api("SetExpire")
def set_expire(key: Key, milliseconds: int) -> None:
    set_abs_expire(key, milliseconds if milliseconds < 0 else key.call().now() + milliseconds)


@api("SignalModifiedKey")
def signal_modified_key(context: Context, name: String) -> None:
    call_at(context.db, name, False).signal(name)


@api("GetKeyNameFromModuleKey")
def get_key_name(key: Key) -> Text:
    """It ends with the key, because a thread's context may last for ever."""
    key.name_lent = key.name_lent or Text(key.name)
    return key.name_lent


@api("GetDbIdFromModuleKey")
def get_db_id(key: Key) -> int:
    return key.db


@api("GetSelectedDb")
def get_selected_db(context: Context) -> int:
    return context.db


@api("SelectDb")
def select_db(context: Context, db: Int) -> None:
    if not 0 <= db < HOST.engine.keyspace.databases:
        raise RefusedError
    context.db = db


@api("DbSize")
def db_size(context: Context) -> int:
    return HOST.engine.keyspace.size(context.db)
