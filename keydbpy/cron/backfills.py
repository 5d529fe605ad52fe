"""How a backfill moves through its range. These rules see only the job and the time."""

from secrets import randbits
from typing import Final

from keydbpy.cron import slots
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import Backfill
from keydbpy.datatypes.job_plan import MAX_TIME
from keydbpy.protocol.replies import CommandError

MAX_SLOTS: Final = 1_000_000


def begin(job: Job, first: int, last: int) -> int:
    """Returns how many slots the range has. Raises `CommandError`."""
    timetable = slots.timetable(job)
    count = timetable.count(first - 1, last)
    if count > MAX_SLOTS:
        raise CommandError(f"ERR the range has {count} slots, and a backfill takes {MAX_SLOTS}")
    if count:
        slot = timetable.after(first - 1)
        job.own_dossier().backfill = Backfill(first, last, slot, count, randbits(64))
    return count


def advance(job: Job, backfill: Backfill) -> None:
    """Its next slot has been run, or opened."""
    slot = slots.timetable(job).after(backfill.next)
    if slot > backfill.last:
        job.own_dossier().backfill = None
    else:
        # EXCEPT may have changed since the slots were counted.
        backfill.next, backfill.left, backfill.failures = slot, max(backfill.left - 1, 1), 0


def retry_or_advance(job: Job, backfill: Backfill, now: int) -> None:
    """A script has failed for its next slot."""
    if backfill.failures >= job.plan.retries:
        advance(job, backfill)
    else:
        backfill.failures += 1
        backfill.not_before = min(now + slots.backoff(job.plan, backfill.failures), MAX_TIME)
