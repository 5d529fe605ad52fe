"""Sets and clears field deadlines: the kind that `HEXPIRE` gives, and that `HSET` clears."""

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.member_deadlines import has_field_deadline, set_field_deadlines
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.members.deadlines import clear_deadlines, reindex, reindexing
from keydbpy.protocol.numbers import format_integer


def counted(fields: list[bytes]) -> list[bytes]:
    """`FIELDS`, their number and the fields, as a command takes them."""
    return [b"FIELDS", format_integer(len(fields)), *fields]


def set_deadlines(call: Call, key: bytes, value: Hash, fields: list[bytes], when: int) -> None:
    """For fields that exist. Those whose deadline has already come are removed."""
    if not fields:
        return
    if call.is_past(when):
        expire_now(call, key, value, fields)
        return
    store_deadlines(call, key, value, fields, when)
    call.changed(key, events.HASH, b"hexpire")
    call.record([b"HPEXPIREAT", key, format_integer(when), *counted(fields)])


def store_deadlines(call: Call, key: bytes, value: Hash, fields: list[bytes], when: int) -> None:
    """The part of `set_deadlines` that changes the data."""
    with reindexing(call, key, value):
        set_field_deadlines(value, fields, when)


def expire_now(call: Call, key: bytes, value: Hash, fields: list[bytes]) -> None:
    call.stats.expired_fields += value.remove_all(fields)
    reindex(call, key, value)
    call.shrunk(key, value, events.HASH, b"hexpired")
    call.record([b"HDEL", key, *fields])


def persist(call: Call, key: bytes, value: Hash, fields: list[bytes]) -> list[bool]:
    """Clear deadlines of either kind. Says for each field whether it had one."""
    if value.deadlines is None:
        return [False] * len(fields)
    timed = {field: True for field in fields if value.deadlines.contains(field)}
    if timed:
        clear_deadlines(call, key, value, list(timed))
        call.changed(key, events.HASH, b"hpersist")
        call.record([b"HPERSIST", key, *counted(list(timed))])
    return [timed.pop(field, False) for field in fields]


def overwritten(call: Call, key: bytes, value: Hash, fields: list[bytes]) -> None:
    """What `HSET` does to deadlines. A replay does the same, so nothing is journaled."""
    clear_deadlines(call, key, value, [each for each in fields if has_field_deadline(value, each)])


def record_keeping(call: Call, key: bytes, value: Hash, pairs: list[bytes]) -> None:
    """Journal new values of fields that kept their deadlines, as `HSET` where that does so."""
    if any(has_field_deadline(value, field) for field in pairs[::2]):
        record_values(call, key, [b"KEEPTTL"], pairs)
    else:
        call.record([b"HSET", key, *pairs])


def record_values(call: Call, key: bytes, lifetime: list[bytes], pairs: list[bytes]) -> None:
    call.record([b"HSETEX", key, *lifetime, b"FIELDS", format_integer(len(pairs) // 2), *pairs])
