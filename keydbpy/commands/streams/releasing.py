"""XNACK: gives pending entries back to their group, for any consumer to claim at once."""

from typing import Final

from keydbpy.commands.streams.ids import parse_id
from keydbpy.commands.streams.open_group import open_group
from keydbpy.commands.streams.references import IDS_SYNTAX
from keydbpy.datatypes.streams.groups import NOBODY, RELEASED
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import UPDATE, Keys
from keydbpy.protocol.numbers import INT64_MAX, integer, integer_between
from keydbpy.protocol.replies import CommandError, Reply, to_text

# What each mode adds to an entry's count of deliveries.
_MODES: Final = {b"SILENT": -1, b"FAIL": 0, b"FATAL": INT64_MAX}


class _Terms:
    def __init__(self, args: list[bytes]) -> None:
        if args[3].upper() not in _MODES:
            raise CommandError("ERR mode must be SILENT, FAIL, or FATAL")
        self._step: Final = _MODES[args[3].upper()]
        self._count: int | None = None
        self.forced = False
        self.ids: list[int] = []
        position = 4
        while position < len(args):
            position = self._take_option(args, position)
        if not self.ids:
            raise CommandError("ERR syntax error, expected IDS keyword")

    def deliveries_after(self, before: int) -> int:
        return min(max(before + self._step, 0), INT64_MAX) if self._count is None else self._count

    def _take_option(self, args: list[bytes], position: int) -> int:
        word = args[position].upper()
        if word == b"FORCE":
            self.forced = True
            return position + 1
        if word not in (b"IDS", b"RETRYCOUNT") or position + 1 == len(args):
            raise CommandError(f"ERR Unrecognized XNACK option '{to_text(args[position])}'")
        end = position + 2
        if word == b"RETRYCOUNT":
            self._count = integer(args[position + 1])
            if self._count < 0:
                raise CommandError("ERR Invalid RETRYCOUNT value, must be >= 0")
            return end
        error = "ERR numids must be a positive integer"
        end += integer_between(args[position + 1], 1, INT64_MAX, error)
        if end > len(args):
            raise CommandError("ERR number of IDs doesn't match numids")
        self.ids = [parse_id(text) for text in args[position + 2 : end]]
        return end


@command(
    "xnack", f"key group <SILENT|FAIL|FATAL> {IDS_SYNTAX} [RETRYCOUNT count] [FORCE]", -7,
    "write fast @stream", Keys(UPDATE), about="Give pending entries back, to be claimed at once.",
)  # fmt: skip
def xnack(call: Call, args: list[bytes]) -> Reply:
    source = open_group(call, args[1], args[2])
    terms = _Terms(args)
    released = 0
    for entry_id in terms.ids:
        delivery = source.group.pending.get(entry_id)
        if delivery is not None or (terms.forced and source.stream.get(entry_id) is not None):
            count = terms.deliveries_after(0 if delivery is None else delivery.count)
            source.deliver(source.consumer(NOBODY), [entry_id], RELEASED, count)
            released += 1
    if released:
        call.wake_waiters(args[1])
    return released
