"""Applies an AOF's records to the live data, whole units only."""

import re
from typing import Final

from keydbpy.config.settings.persistence import AOF_SKIP_FAILED_RECORDS
from keydbpy.datatypes.job_format import RECORD, STEP
from keydbpy.engine import flags as flag
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.position import Position, position_in_mark
from keydbpy.log import Throttle, log, shown
from keydbpy.persistence.aof.records import DamageError, RecordReader
from keydbpy.persistence.vintage import Vintage
from keydbpy.protocol.replies import NO_SUCH_KEY, WRONG_TYPE, ErrorReply

# With these it is this server that has failed, and not the record.
_OUR_FAULT: Final = (b"ERR internal error", b"OOM ")
# These errors, and any of these commands, tell of a missing database or a newer server.
_NOT_UNDERSTOOD: Final = re.compile(
    rb"ERR (syntax error|wrong number|Invalid|Unrecognized|Unsupported)"
)
_MUST_WORK: Final = ("swapdb", "move", "copy", "restore", "function|load", "keydbpy.job")
_ABSENT: Final = (NO_SUCH_KEY.encode(), WRONG_TYPE.encode())


class RecordError(Exception):
    """A well-formed record that this server cannot apply. Skipping it would lose data."""

    def __init__(self, offset: int, reason: str) -> None:
        super().__init__(f"the record at offset {offset} cannot be applied: {reason}")


class Replay:
    def __init__(self, dispatcher: Dispatcher) -> None:
        # Where the data stands in the replication stream, if the AOF says so.
        self.position: Position | None = None
        self.records = 0
        self.skipped = 0
        # Whether keydbpy wrote the AOF's base, and where the current file's records begin.
        self.has_our_base = False
        self._first = 0
        # The end of the last whole unit in the current file, and where its checksums end.
        self.sound_to = 0
        self.unchecked_from = 0
        self._dispatcher: Final = dispatcher
        self._client: Final = dispatcher.engine.clients.new()
        self._client.replaying = True
        self.vintage: Final = self._client.extension(Vintage)
        self._failure_lines: Final = Throttle(10, 60.0)

    def run(self, reader: RecordReader) -> None:
        """One file's records. Raises `DamageError` or `RecordError`."""
        self._client.db = 0
        self._first = self.sound_to = self.unchecked_from = reader.offset()
        # The records of an open transaction, each with its offset.
        unit: list[tuple[int, list[bytes]]] | None = None
        while (args := reader.next()) is not None:
            word = args[0].upper() if len(args) == 1 else b""
            if reader.is_annotation:
                if unit is None:
                    self.position = position_in_mark(args[0]) or self.position
            elif word == b"MULTI" and unit is None:
                unit = []
            elif word == b"EXEC" and unit is not None:
                for offset, queued in unit:
                    self._apply(offset, queued)
                unit = None
            elif word == b"MULTI" or word == b"EXEC":
                raise DamageError(reader.record_start, "MULTI and EXEC do not pair up")
            elif unit is None:
                self._apply(reader.record_start, args)
            else:
                unit.append((reader.record_start, args))
            if unit is None:
                self.sound_to = reader.offset()
                self.unchecked_from = reader.unchecked_from

    def _apply(self, offset: int, args: list[bytes]) -> None:
        self.position = None
        self.records += 1
        command = self._dispatcher.find(self._client, args)
        if command is not None and not command.writes and command.flags & flag.ADMIN:
            raise RecordError(offset, f"{command.name} is no write")
        reply = self._dispatcher.dispatch(self._client, args)
        if isinstance(reply, ErrorReply):
            self._failed(offset, args, reply)

    def _failed(self, offset: int, args: list[bytes], error: ErrorReply) -> None:
        if _is_step_of_absent_job(args, error):
            return
        engine = self._dispatcher.engine
        reason = f"{shown(error.text)}, in answer to {shown(args[0])}"
        # Without its SELECT, the records after it would go to the wrong database.
        if error.text.startswith(_OUR_FAULT) or args[0].upper() == b"SELECT":
            raise RecordError(offset, reason)
        if not (engine.config[AOF_SKIP_FAILED_RECORDS] or self._lacks_a_hidden_write(args, error)):
            raise RecordError(offset, f"{reason}; aof-skip-failed-records would go on without it")
        self.skipped += 1
        if self._failure_lines.allows(engine.clock.monotonic()):
            log.warning("Skipped the AOF's record at offset %d: %s", offset, reason)

    def _lacks_a_hidden_write(self, args: list[bytes], error: ErrorReply) -> bool:
        """Whether a record of our own has failed on the data.

        It worked when it was written, so it relied on a write that `redis.set_repl` kept out of
        the AOF. Any client may do that, and must not stop the next start by it.
        """
        follows_a_checksum = self.unchecked_from > self._first
        command = self._dispatcher.find(self._client, args)
        return (
            (self.has_our_base or follows_a_checksum)
            and command is not None
            and command.name not in _MUST_WORK
            and _NOT_UNDERSTOOD.match(error.text) is None
        )


def _is_step_of_absent_job(args: list[bytes], error: ErrorReply) -> bool:
    """A script can move a job with the journal turned off, and its runs are still recorded."""
    return error.text in _ABSENT and args[0].upper() == RECORD and args[2] == STEP
