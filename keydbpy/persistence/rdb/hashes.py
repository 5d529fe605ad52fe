"""Which form a hash is saved in.

Other servers skip the aux fields that hold deadlines in our files. A payload is often a key's only
copy, so there the deadlines of fields are in Valkey's form: it is restored whole, or refused.
"""

from collections.abc import Iterator

from keydbpy.datatypes.member_deadlines import deadline_of, has_field_deadline, walk_deadlines
from keydbpy.datatypes.roster import Roster
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.members import save_members
from keydbpy.persistence.rdb.output import write_aux, write_length, write_string, write_time


def hash_kind_for(value: Roster, audience: rdb.Audience) -> int:
    if audience is rdb.Audience.PAYLOAD and any(walk_deadlines(value, True)):
        return rdb.VALKEY_HASH
    return rdb.HASH


def save_hash(out: bytearray, value: Roster, kind: int) -> Iterator[None]:
    if kind == rdb.HASH:
        return save_members(out, value, kind)
    return _save_as_valkey(out, value)


def _save_as_valkey(out: bytearray, value: Roster) -> Iterator[None]:
    write_length(out, value.length())
    for field, text in value.walk():
        write_string(out, field)
        write_string(out, text)
        write_time(out, deadline_of(value, field) if has_field_deadline(value, field) else -1)
        yield
    for member, when in walk_deadlines(value, False):
        write_aux(out, rdb.AUX_MEMBER, member)
        write_aux(out, rdb.AUX_MEMBER_DEADLINE, b"%d" % when)
