"""Walks over a database's keys, or a collection's members."""

import errno
from typing import Final

from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.sets import Set
from keydbpy.keyspace.entries import POSITIONS
from keydbpy.modules.api.keys import Key, call_at
from keydbpy.modules.binding import Word, api, invoke
from keydbpy.modules.context import Context, reach
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Handle, Text
from keydbpy.protocol.numbers import format_double
from shards.routing import STRIPES

_STEP: Final = 32


class Cursor(Handle):
    position = 0
    is_done = False

    def require_more(self) -> None:
        if self.is_done:
            raise RefusedError(errno.ENOENT)

    def move_to(self, position: int) -> bool:
        self.position, self.is_done = position, position == 0
        if self.is_done:
            raise RefusedError(0)
        return True


@api("ScanCursorCreate")
def scan_cursor_create() -> Cursor:
    return Cursor()


@api("ScanCursorRestart")
def scan_cursor_restart(cursor: Cursor) -> None:
    cursor.position, cursor.is_done = 0, False


@api("ScanCursorDestroy")
def scan_cursor_destroy(cursor: Cursor) -> None:
    cursor.release()


@api("Scan")
def scan(context: Context, cursor: Cursor, visit: Word, private: Word) -> bool:
    cursor.require_more()
    stripe, start = divmod(cursor.position, POSITIONS)
    table = reach(1 << stripe, []).call.stripe(stripe).tables[context.db]
    stop = table.stop_after(start, _STEP)
    for name in table.keys_in(start, stop):
        if call_at(context.db, name, False).find(name) is not None:
            text, key = Text(name), Key(context, name, writes=False)
            invoke(visit, context.number, text.number, key.number, private)
            key.release()
            text.release()
    return cursor.move_to((cursor.position + stop - start) % (STRIPES * POSITIONS))


@api("ScanKey")
def scan_key(key: Key, cursor: Cursor, visit: Word, private: Word) -> bool:
    value = key.value()
    if not isinstance(value, Roster):
        raise RefusedError
    cursor.require_more()
    position, flat = value.scan(cursor.position, _STEP)
    width = 1 if isinstance(value, Set) else 2
    for index in range(0, len(flat), width):
        parts = flat[index : index + width]
        texts = [Text(part if isinstance(part, bytes) else format_double(part)) for part in parts]
        invoke(visit, key.number, texts[0].number, texts[1].number if width == 2 else 0, private)
        for text in texts:
            text.release()
    return cursor.move_to(position)
