"""Commands on keys of any type."""

from typing import Final

from keydbpy.commands.databases import database_number, refuse_in_cluster
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import put_record
from keydbpy.datatypes.value import Stored, copy_of, type_name
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import (
    INSPECT,
    OVERWRITE,
    READ,
    READ_DELETE,
    READ_UPDATE,
    REMOVE_KEY,
    Keys,
)
from keydbpy.protocol.replies import NO_SUCH_KEY, OK, SYNTAX_ERROR, CommandError, Reply, Status

_INSPECT: Final = "readonly fast @keyspace"
_SAME_KEY: Final = "ERR source and destination objects are the same"


@command(
    "del", "key [key ...]", -2, "write @keyspace", Keys(REMOVE_KEY, 1, -1), about="Delete keys."
)
def delete(call: Call, args: list[bytes]) -> Reply:
    return _delete(call, args[1:])


@command(
    "unlink", "key [key ...]", -2, "write fast @keyspace", Keys(REMOVE_KEY, 1, -1),
    about="Delete keys, and free large collections in the background.",
)  # fmt: skip
def unlink(call: Call, args: list[bytes]) -> Reply:
    return _delete(call, args[1:])


@command(
    "exists", "key [key ...]", -2, _INSPECT, Keys(INSPECT, 1, -1),
    about="Count the keys that exist.",
)  # fmt: skip
def exists(call: Call, args: list[bytes]) -> Reply:
    return sum(_presence(call, args))


@command(
    "keydb.mexists", "key [key ...]", -2, _INSPECT, Keys(INSPECT, 1, -1),
    about="Say for each key whether it exists.",
)  # fmt: skip
def mexists(call: Call, args: list[bytes]) -> Reply:
    return _presence(call, args)


@command(
    "touch", "key [key ...]", -2, _INSPECT, Keys(INSPECT, 1, -1),
    about="Mark keys as just used, and count those that exist.",
)  # fmt: skip
def touch(call: Call, args: list[bytes]) -> Reply:
    origin = call.origin
    no_touch = origin.no_touch
    origin.no_touch = False
    try:
        return len([key for key in args[1:] if call.get(key) is not None])
    finally:
        origin.no_touch = no_touch


@command("type", "key", 2, _INSPECT, Keys(INSPECT), about="Name the type of a key's value.")
def type_(call: Call, args: list[bytes]) -> Reply:
    value = call.peek(args[1])
    return Status(b"none" if value is None else type_name(value))


@command(
    "rename", "key newkey", 3, "write @keyspace", Keys(READ_DELETE), Keys(OVERWRITE, 2),
    about="Rename a key, in place of any that has the new name.",
)  # fmt: skip
def rename(call: Call, args: list[bytes]) -> Reply:
    _rename(call, args[1], args[2], True)
    return OK


@command(
    "renamenx", "key newkey", 3, "write fast @keyspace", Keys(READ_DELETE), Keys("OW insert", 2),
    about="Rename a key if the new name is free.",
)  # fmt: skip
def renamenx(call: Call, args: list[bytes]) -> Reply:
    return _rename(call, args[1], args[2], False)


@command(
    "move", "key db", 3, "write fast @keyspace", Keys(READ_UPDATE),
    about="Move a key to another database, if its name is free there.",
)  # fmt: skip
def move(call: Call, args: list[bytes]) -> Reply:
    refuse_in_cluster(call, "MOVE")
    key = args[1]
    source_db = call.db
    target_db = database_number(call, args[2])
    if target_db == source_db:
        raise CommandError(_SAME_KEY)
    value = call.get(key)
    if value is None:
        return 0
    deadline = call.deadline(key)
    call.db = target_db
    if call.find(key) is not None:
        return 0
    place(call, key, value, deadline)
    call.db = source_db
    call.remove(key)
    call.changed(key, events.GENERIC, b"move_from")
    call.db = target_db
    call.signal(key)
    call.notify(key, events.GENERIC, b"move_to")
    return 1


@command(
    "copy", "source destination [DB db] [REPLACE]", -3, "write denyoom @keyspace",
    Keys(READ), Keys(OVERWRITE, 2), about="Copy a key, with its deadline.",
)  # fmt: skip
def copy(call: Call, args: list[bytes]) -> Reply:
    source = args[1]
    target = args[2]
    target_db, replace = _copy_options(call, args)
    if target_db == call.db and target == source:
        raise CommandError(_SAME_KEY)
    value = call.get(source)
    if value is None:
        return 0
    deadline = call.deadline(source)
    source_db = call.db
    call.db = target_db
    if not replace and call.find(target) is not None:
        return 0
    if isinstance(value, Job) and not call.client.replaying:
        # The copy runs with its maker's rights, which a replay of the command cannot know.
        job = value.copied_for(call.client.user.name)
        place(call, target, job, deadline)
        call.db = source_db
        call.record([b"COPY"] + args[1:])
        call.db = target_db
        call.record(put_record(target, job))
    else:
        place(call, target, copy_of(value), deadline)
    call.changed(target, events.GENERIC, b"copy_to")
    return 1


def _delete(call: Call, keys: list[bytes]) -> int:
    count = 0
    for key in keys:
        if call.remove(key):
            call.changed(key, events.GENERIC, b"del")
            count += 1
    return count


def _presence(call: Call, args: list[bytes]) -> list[int]:
    return [0 if call.peek(key) is None else 1 for key in args[1:]]


def _rename(call: Call, source: bytes, target: bytes, replace: bool) -> int:
    value = call.get(source)
    if value is None:
        raise CommandError(NO_SUCH_KEY)
    if target == source or (not replace and call.find(target) is not None):
        return 0
    deadline = call.deadline(source)
    place(call, target, value, deadline)
    call.remove(source)
    call.changed(source, events.GENERIC, b"rename_from")
    call.signal(target)
    call.notify(target, events.GENERIC, b"rename_to")
    return 1


def place(call: Call, key: bytes, value: Stored, deadline: int) -> None:
    """In one step, so that running out of memory loses nothing. The key counts as new."""
    existed = call.find(key) is not None
    call.put_until(key, value, deadline)
    if existed:
        call.notify(key, events.NEW_KEY, b"new")


def _copy_options(call: Call, args: list[bytes]) -> tuple[int, bool]:
    db = call.db
    replace = False
    position = 3
    while position < len(args):
        word = args[position].upper()
        position += 1
        if word == b"REPLACE":
            replace = True
        elif word == b"DB" and position < len(args):
            db = database_number(call, args[position])
            position += 1
        else:
            raise CommandError(SYNTAX_ERROR)
    return db, replace
