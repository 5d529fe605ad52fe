"""What is left of a job whose key goes: its history, a line in the log, perhaps a dead letter."""

from typing import Final

from keydbpy.cron.finished import COMPLETED, DEAD, DELETED, LIMIT, REPLACED, UNTIL, Finished
from keydbpy.cron.news import News
from keydbpy.cron.slots import OVER
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import DEAD_LETTER, RECORD, serialize
from keydbpy.datatypes.job_plan import HISTORY_LENGTH
from keydbpy.datatypes.job_rows import FAILED, SKIPPED
from keydbpy.datatypes.job_tally import latest_runs
from keydbpy.engine.call import Call
from keydbpy.engine.engine import Engine
from keydbpy.keyspace.dead_letters import DeadLetter

_TOO_LATE: Final = b"ERR It was too late to run, and has MISFIRE SKIP"


class Endings:
    """For any thread, with the job's stripe held."""

    def __init__(self, engine: Engine, finished: Finished, news: News) -> None:
        self._clock: Final = engine.clock
        self._status: Final = engine.status
        self._letters: Final = engine.dead_letters
        self._finished: Final = finished
        self._news: Final = news

    def over(self, call: Call, name: bytes, job: Job) -> None:
        """Its schedule has come to an end, and its key has been removed."""
        how = _end_of_schedule(job)
        if how == DEAD:
            letter = DeadLetter(name, serialize(job), job.plan.tags)
            self._letters.add(call.db, letter)
            call.add_effect(call.db, [RECORD, name, DEAD_LETTER, letter.data])
            last = latest_runs(job.tally)[0]
            self._news.died(call, name, last.due, last.text or _TOO_LATE)
        elif how != COMPLETED:
            self._news.ended(call.db, name, how)
        tally = job.tally
        if tally.dossier is not None and job.plan.history > HISTORY_LENGTH:
            tally = tally.copy(tally.dossier.past(HISTORY_LENGTH))
        self._finished.add(call.db, name, tally, call.now(), how)

    def removed(self, db: int, name: bytes, job: Job, how: bytes) -> None:
        """By a command or a deadline. The job may live on under another name."""
        if job.wake == OVER:
            # A replayed record, or the job's own last run, for which `cut_short` follows.
            self._remember(db, name, job, _end_of_schedule(job))
        # Cancelling or putting off a one-shot is everyday work, and leaves no trace.
        elif not job.is_one_shot() or job.tally.history or job.is_busy():
            self._remember(db, name, job, how)
            if not self._status.is_held:
                self._news.ended(db, name, how)

    def cut_short(self, call: Call, name: bytes, job: Job) -> None:
        """Its own script has removed its key, or stored something else there."""
        successor = call.table(name).get(name)
        how = DELETED if successor is None else REPLACED
        self._remember(call.db, name, job, how)
        if job.wake == OVER and not isinstance(successor, Job):
            self._news.ended(call.db, name, how)

    def _remember(self, db: int, name: bytes, job: Job, how: bytes) -> None:
        dossier = job.tally.dossier
        tally = job.tally.copy(None if dossier is None else dossier.past(HISTORY_LENGTH))
        self._finished.add(db, name, tally, self._clock.now_ms(), how)


def _end_of_schedule(job: Job) -> bytes:
    tally = job.tally
    if not job.is_one_shot():
        return LIMIT if tally.slots_run >= job.plan.limit else UNTIL
    if tally.last_status() in (FAILED, SKIPPED):
        return DEAD
    return COMPLETED if tally.slots_run else UNTIL
