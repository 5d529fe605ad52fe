"""Jobs in RDB: ours, and KeyDB's."""

from collections.abc import Iterator

from keydbpy.datatypes import job_format
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_import import imported_job
from keydbpy.keyspace.dead_letters import DeadLetter
from keydbpy.keyspace.slot_holds import SlotHold, pack_hold, unpack_hold
from keydbpy.log import shown
from keydbpy.persistence.rdb import format as rdb
from keydbpy.persistence.rdb.data_type import Origin
from keydbpy.persistence.rdb.format import RdbError
from keydbpy.persistence.rdb.members import read_member_deadline
from keydbpy.persistence.rdb.output import write_aux, write_length, write_string
from keydbpy.persistence.rdb.source import Source
from shards.routing import SLOTS


def save_job(out: bytearray, job: Job, kind: int) -> Iterator[None]:
    write_string(out, job_format.serialize(job))
    yield


def load_job(source: Source, kind: int, origin: Origin) -> Job:
    try:
        if kind == rdb.JOB:
            return job_format.deserialize(source.string())
        return _keydb_job(source, origin)
    except ValueError as error:
        raise RdbError(str(error)) from None


def save_dead_letters(out: bytearray, letters: list[tuple[int, DeadLetter]]) -> Iterator[None]:
    for db, letter in letters:
        field = bytearray()
        write_length(field, db)
        write_string(field, letter.name)
        write_string(field, letter.data)
        write_aux(out, rdb.AUX_DEAD_LETTER, bytes(field))
        yield


def load_dead_letter(field: Source) -> tuple[int, DeadLetter]:
    db, name, data = field.length(), field.string(), field.string()
    try:
        return db, DeadLetter(name, data, job_format.deserialize(data).plan.tags)
    except ValueError as error:
        raise RdbError(f"in the dead letter {shown(name)}: {error}") from None


def save_slot_holds(out: bytearray, holds: dict[int, SlotHold]) -> None:
    for slot, hold in holds.items():
        field = bytearray()
        write_length(field, slot)
        write_string(field, pack_hold(hold))
        write_aux(out, rdb.AUX_SLOT_HOLD, bytes(field))


def load_slot_hold(field: Source) -> tuple[int, SlotHold]:
    slot, data = field.length(), field.string()
    if slot >= SLOTS:
        raise RdbError(f"it holds the hash slot {slot}, which does not exist")
    try:
        return slot, unpack_hold(data)
    except ValueError as error:
        raise RdbError(str(error)) from None


def _keydb_job(source: Source, origin: Origin) -> Job:
    script = source.string()
    start = source.signed(8)
    delay = source.signed(8)
    keys = source.strings(source.length())
    args = source.strings(source.length())
    next_run: int | None = None
    while found := read_member_deadline(source):
        next_run = found[1]
    return imported_job(script, start, delay, keys, args, next_run, origin.now, origin.import_mode)
