"""A row of a job's history, and its packed form."""

from struct import Struct
from typing import Final, NamedTuple

# Of an error or a result.
MAX_TEXT: Final = 512

SUCCEEDED: Final = 0
FAILED: Final = 1
# The server's state stopped it before its first write, so its slot is still to be served.
REFUSED: Final = 2
# A one-shot that was too late to run.
SKIPPED: Final = 3
# The rest are not among a tally's latest runs.
MISSED: Final = 4
# A task's lease ended, and its run was offered again.
LOST: Final = 5
REPLACED: Final = 6
# Stands in for the history of a job that is gone and never ran.
ENDED: Final = 7
STATUS_NAMES: Final = (
    b"ok", b"failed", b"refused", b"skipped", b"missed", b"lost", b"replaced", b"ended",
)  # fmt: skip

# What started a run.
ON_SCHEDULE: Final = 0
ON_REQUEST: Final = 1
IN_BACKFILL: Final = 2
TRIGGER_NAMES: Final = (b"schedule", b"hand", b"backfill")

# Why slots were missed.
LATE: Final = 0
OVERLAP: Final = 1
UNTAKEN: Final = 2
FULL: Final = 3
PAUSED: Final = 4
BACKOFF: Final = 5
CAUSE_NAMES: Final = (b"late", b"overlap", b"untaken", b"full", b"paused", b"backoff")

# All of a row but its text, which follows.
FIXED: Final = Struct("<BqqqqHBqBqq")


class Row(NamedTuple):
    status: int
    # The job's count of runs once this had happened, which orders rows whatever the clock does.
    runs: int
    due: int
    started: int
    microseconds: int = 0
    # 0 for a run that JOB RUN asked for.
    attempt: int = 1
    trigger: int = ON_SCHEDULE
    # Of the token that reported it, so that a repeat is recognised.
    secret: int = 0
    # Of a missed range, which starts at `due`.
    cause: int = LATE
    slots: int = 0
    through: int = 0
    # The result if it succeeded, and otherwise the error.
    text: bytes = b""


def pack_row(row: Row) -> bytes:
    return FIXED.pack(*row[:-1]) + row.text


def unpack_row(data: bytes) -> Row:
    return Row._make((*FIXED.unpack_from(data), data[FIXED.size :]))


def is_valid_row(data: bytes) -> bool:
    if not FIXED.size <= len(data) <= FIXED.size + MAX_TEXT:
        return False
    row = unpack_row(data)
    is_known = (
        row.status < ENDED and row.trigger < len(TRIGGER_NAMES) and row.cause < len(CAUSE_NAMES)
    )
    return is_known and min(FIXED.unpack_from(data)) >= 0
