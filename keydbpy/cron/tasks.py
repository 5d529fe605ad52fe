"""The life of a task's run: opened at its slot, leased, and closed with one outcome."""

from hashlib import blake2b
from random import Random
from typing import Final

from keydbpy.cron import slots
from keydbpy.cron.chronicle import Chronicle
from keydbpy.cron.ledger import Ledger
from keydbpy.cron.queues import Queues
from keydbpy.cron.registry import Hint, Registry
from keydbpy.cron.totals import Totals
from keydbpy.datatypes import job_rows as rows
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import MAX_OPEN_RUNS, RETRYING, RUNNING, WAITING, OpenRun
from keydbpy.datatypes.job_plan import ALLOW, MAX_TIME, REPLACE, WAIT
from keydbpy.datatypes.job_rows import (
    FAILED,
    FIXED,
    IN_BACKFILL,
    MAX_TEXT,
    ON_REQUEST,
    ON_SCHEDULE,
    SUCCEEDED,
    unpack_row,
)
from keydbpy.datatypes.job_tally import BY_HAND, MAX_ATTEMPT, pack_run
from keydbpy.engine.call import Call
from keydbpy.engine.events import ANY_CLASS
from keydbpy.protocol.replies import CommandError

# A run whose lease is lost once more than this has failed.
MAX_LOSSES: Final = 5
_LOST: Final = b"ERR The lease ended without an outcome"
_REPLACED: Final = b"ERR A later slot or definition has replaced the run"


class Tasks:
    """For one thread. The job's stripe is held, and `call.db` is its database."""

    def __init__(
        self,
        ledger: Ledger,
        registry: Registry,
        queues: Queues,
        chronicle: Chronicle,
        totals: Totals,
    ) -> None:
        self.totals: Final = totals
        self.chronicle: Final = chronicle
        # Tokens must differ on every node, but ACLs guard a run. So none costs a system call.
        self._random_bits: Final = Random().getrandbits
        self._ledger: Final = ledger
        self._registry: Final = registry
        self._queues: Final = queues

    def open_slot(self, call: Call, hint: Hint, job: Job, due: int) -> None:
        """For a slot that the job has just been moved past. The caller records that step."""
        name, dossier = hint.name, job.own_dossier()
        # Otherwise a task that no one takes would look fresh at every slot.
        inherits_wait = dossier.offered > 0 and job.plan.overlap == REPLACE
        since = self._queues.waiting_since(dossier) if inherits_wait else 0
        cause = self._make_room(call, hint, job) if dossier.runs else None
        if cause is None:
            # The same on any node that opens this slot, as after a failover.
            identity = b"%d %d %b" % (call.db, job.created, name)
            stamp = int.from_bytes(blake2b(identity, digest_size=8).digest())
            self._follow(call, hint, job, dossier.open(due, ON_SCHEDULE, stamp, call.now()))
            if inherits_wait:
                self._queues.backdate(call.db, dossier, since, call.now())
        else:
            tally = job.own_tally()
            tally.slots_run -= 1
            tally.missed += 1
            self.chronicle.keep_misses(call, name, job, due, 1, job.slot, cause)
        slots.settle(job, name)

    def open_extra(
        self, call: Call, hint: Hint, job: Job, due: int, trigger: int, stamp: int
    ) -> OpenRun:
        """For JOB RUN and for a backfill."""
        dossier = job.own_dossier()
        if len(dossier.runs) >= MAX_OPEN_RUNS:
            raise CommandError(f"ERR the job already has {MAX_OPEN_RUNS} open runs")
        run = dossier.open(due, trigger, stamp, call.now())
        self._follow(call, hint, job, run)
        self._ledger.settle(call, hint, job)
        return run

    def lease(self, call: Call, hint: Hint, job: Job, run: OpenRun, milliseconds: int) -> None:
        run.state, run.since = RUNNING, call.now()
        run.attempt += 1
        run.secret = self._random_bits(63)
        self.totals.retries += int(run.attempt > 1)
        self.extend(call, hint, job, run, milliseconds)

    def extend(self, call: Call, hint: Hint, job: Job, run: OpenRun, milliseconds: int) -> None:
        run.lease = milliseconds
        run.until = min(call.now() + milliseconds, _time_limit(job, run))
        self._touch(call, hint, job, run)

    def succeed(self, call: Call, hint: Hint, job: Job, run: OpenRun, result: bytes) -> None:
        self._ledger.keep(call, job, _row(call, job, run, SUCCEEDED, result[:MAX_TEXT], run.secret))
        microseconds = _duration(call, run)
        outcome = self._count(call, hint, job, run, SUCCEEDED, b"")
        job.own_dossier().close(run)
        self._follow(call, hint, job, run)
        self._ledger.settle(call, hint, job, outcome, microseconds)

    def fail(
        self,
        call: Call,
        hint: Hint,
        job: Job,
        run: OpenRun,
        error: bytes,
        is_final: bool = False,
        secret: int = 0,
    ) -> None:
        """The job may be gone afterwards, or have another hint."""
        row = unpack_row(_row(call, job, run, FAILED, error[:MAX_TEXT], secret))
        outcome = self._count(call, hint, job, run, FAILED, row.text)
        self.totals.failures += 1
        self.chronicle.keep_failure(call, hint.name, job, row)
        run.failures += 1
        when = call.now() + slots.backoff(job.plan, run.failures)
        may_retry = run.trigger != ON_REQUEST and run.failures <= job.plan.retries
        until = MAX_TIME if run.trigger == IN_BACKFILL else min(job.plan.until, MAX_TIME)
        if may_retry and not is_final and when <= until:
            run.state, run.since, run.until, run.secret = RETRYING, call.now(), when, 0
        else:
            job.own_dossier().close(run)
        self._follow(call, hint, job, run)
        self._ledger.settle(call, hint, job, outcome, row.microseconds)
        self.chronicle.pause_if_failing(call, hint, job, row.text)

    def attend(self, call: Call, hint: Hint, job: Job) -> None:
        """End the leases and backoffs whose time has come. It stops if `hint` is outdated."""
        dossier, now = job.own_dossier(), call.now()
        for run in [run for run in dossier.runs.values() if run.state != WAITING]:
            if run.until > now:
                continue
            if run.state == RETRYING:
                self._offer_again(call, hint, job, run)
            elif job.plan.timeout > 0 and run.until >= _time_limit(job, run):
                self.fail(
                    call, hint, job, run, b"ERR Task timed out after %d ms" % job.plan.timeout
                )
            else:
                self._lose(call, hint, job, run)
            if job.timer is not hint:
                return
        self._queues.review(dossier, now)

    def withhold(self, call: Call, name: bytes, job: Job, is_withheld: bool) -> None:
        self._queues.withhold(call.table(name), name, job, is_withheld)

    def replace_runs(self, call: Call, hint: Hint, job: Job, runs: list[OpenRun]) -> None:
        """The caller settles the job."""
        for run in runs:
            self._ledger.keep(call, job, _row(call, job, run, rows.REPLACED, _REPLACED))
            job.own_dossier().close(run)
            self._follow(call, hint, job, run)

    def _make_room(self, call: Call, hint: Hint, job: Job) -> int | None:
        """Apply the overlap policy. Returns why the new slot is missed, if it is."""
        dossier, policy = job.own_dossier(), job.plan.overlap
        if policy not in (WAIT, ALLOW):
            # A slot waits for a backfill's run, which then gives way to it.
            rivals = [run for run in dossier.runs.values() if run.trigger != IN_BACKFILL]
            if policy == REPLACE:
                self.replace_runs(call, hint, job, rivals)
            elif rivals:
                return rows.UNTAKEN if dossier.offered else rows.OVERLAP
        return rows.FULL if len(dossier.runs) >= MAX_OPEN_RUNS else None

    def _lose(self, call: Call, hint: Hint, job: Job, run: OpenRun) -> None:
        self.totals.lost += 1
        run.losses += 1
        if run.losses > MAX_LOSSES:
            self.fail(call, hint, job, run, b"%b, %d times" % (_LOST, run.losses), is_final=True)
            return
        row = _row(call, job, run, rows.LOST, _LOST)
        self._ledger.keep(call, job, row)
        self.chronicle.news.failed(call, hint.name, unpack_row(row), run.losses == 1)
        self._offer_again(call, hint, job, run)

    def _offer_again(self, call: Call, hint: Hint, job: Job, run: OpenRun) -> None:
        run.state, run.since, run.until, run.secret = WAITING, call.now(), 0, 0
        self._touch(call, hint, job, run)

    def _count(
        self, call: Call, hint: Hint, job: Job, run: OpenRun, status: int, error: bytes
    ) -> bytes:
        """Count an attempt in the tally. Returns its outcome, for the journal."""
        attempt, microseconds = min(_attempt(run), MAX_ATTEMPT), _duration(call, run)
        packed = pack_run(run.due, status, _start(call, run), attempt, microseconds)
        job.tally.note_run(packed, microseconds, error)
        self.totals.runs += 1
        call.notify(hint.name, ANY_CLASS, b"CRON Executed")
        return packed + error

    def _touch(self, call: Call, hint: Hint, job: Job, run: OpenRun) -> None:
        """For a change that leaves the schedule and the tally as they are."""
        self._follow(call, hint, job, run)
        self._registry.arm(hint, job, job.wake)
        call.changed_by_server(hint.name)

    def _follow(self, call: Call, hint: Hint, job: Job, run: OpenRun) -> None:
        if self._ledger.is_journaled():
            self._ledger.add_edit(call, job, run.edit())
        self._registry.follow(hint, job, run)


def _time_limit(job: Job, run: OpenRun) -> int:
    timeout = job.plan.timeout
    return min(run.since + timeout, MAX_TIME) if timeout > 0 else MAX_TIME


def _row(call: Call, job: Job, run: OpenRun, status: int, text: bytes, secret: int = 0) -> bytes:
    """Packed, of an attempt that ends now and is not yet counted. Making a `Row` costs more."""
    runs = job.tally.runs + (status in (SUCCEEDED, FAILED))
    return FIXED.pack(
        status, runs, run.due, _start(call, run), _duration(call, run), _attempt(run), run.trigger,
        secret, 0, 0, 0,
    ) + text  # fmt: skip


def _start(call: Call, run: OpenRun) -> int:
    return run.since if run.state == RUNNING else call.now()


def _duration(call: Call, run: OpenRun) -> int:
    """In microseconds. The lease may have ended long ago, while the server was down."""
    return max(min(call.now(), run.until) - run.since, 0) * 1000 if run.state == RUNNING else 0


def _attempt(run: OpenRun) -> int:
    return BY_HAND if run.trigger == ON_REQUEST else max(run.attempt, 1)
