"""Keeps what a job's latest ten runs would not: failures, misses and results."""

from typing import Final

from keydbpy.cron import slots
from keydbpy.cron.history import last_success
from keydbpy.cron.ledger import Ledger
from keydbpy.cron.news import News
from keydbpy.cron.registry import Hint
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import put_record
from keydbpy.datatypes.job_plan import MAX_COUNT
from keydbpy.datatypes.job_rows import MISSED, PAUSED, Row, pack_row, unpack_row
from keydbpy.engine import events
from keydbpy.engine.call import Call


class Chronicle:
    """For any thread. The job's stripe is held, and `call.db` is its database."""

    def __init__(self, ledger: Ledger, news: News) -> None:
        self.news: Final = news
        self._ledger: Final = ledger

    def keep(self, call: Call, job: Job, row: Row) -> None:
        self._ledger.keep(call, job, pack_row(row))

    def keep_failure(self, call: Call, name: bytes, job: Job, row: Row) -> None:
        """Once the job's tally has counted it."""
        tally, dossier = job.tally, job.own_dossier()
        dossier.streak = dossier.streak + 1 if dossier.streak_at == tally.runs - 1 else 1
        dossier.streak_at = tally.runs
        dossier.last_success = last_success(tally)
        self._ledger.add_edit(call, job, dossier.tally_edit())
        self.keep(call, job, row)
        self.news.failed(call, name, row, tally.failures == 1)

    def keep_last_success(self, call: Call, job: Job) -> None:
        """Before refusals push it out of the latest runs."""
        when = last_success(job.tally)
        if when and when != job.own_dossier().last_success:
            job.own_dossier().last_success = when
            self._ledger.add_edit(call, job, job.own_dossier().tally_edit())

    def keep_misses(
        self, call: Call, name: bytes, job: Job, first: int, count: int, before: int, cause: int
    ) -> None:
        """For all the slots from `first` that come before a time. The tally has counted them."""
        before = min(before, call.now() + 1, job.plan.until + 1)
        row = Row(
            MISSED, job.tally.runs, first, call.now(), cause=cause, slots=count,
            through=slots.last_of(job, first, count, before),
        )  # fmt: skip
        # A one-shot's history has a row of its own for this.
        if not job.is_one_shot():
            self.keep(call, job, _joined(job, row))
        self.news.missed(call, name, row)

    def pause(self, call: Call, name: bytes, job: Job) -> None:
        """The caller stores the job."""
        first, missed = job.slot, job.tally.missed
        slots.pause(job, name, call.now())
        if job.tally.missed > missed:
            self.keep_misses(call, name, job, first, job.tally.missed - missed, job.slot, PAUSED)

    def pause_by_server(self, call: Call, hint: Hint, job: Job) -> None:
        name = hint.name
        self.pause(call, name, job)
        call.table(name).put(name, job)
        call.add_effect(call.db, put_record(name, job))
        call.changed_by_server(name)
        call.notify(name, events.GENERIC, b"job-pause")

    def pause_if_failing(self, call: Call, hint: Hint, job: Job, error: bytes) -> None:
        """After a failure has been recorded in full."""
        is_too_often = job.own_dossier().streak >= job.plan.pause_after
        if is_too_often and job.timer is hint and not job.is_at_rest():
            self.pause_by_server(call, hint, job)
            self.news.paused(call, hint.name, error)


def _joined(job: Job, row: Row) -> Row:
    """Neighbouring slots that are missed for one cause are one range."""
    for older in map(unpack_row, job.own_dossier().misses[:1]):
        is_alike = (older.cause, older.runs) == (row.cause, row.runs)
        if is_alike and slots.timetable(job).after(older.through) == row.due:
            count = min(older.slots + row.slots, MAX_COUNT)
            return older._replace(slots=count, through=row.through)
    return row
