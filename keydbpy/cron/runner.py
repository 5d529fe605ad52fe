"""One run of one job, as one unit of work.

The job moves past its slot before the script starts, and that step comes first in the unit's
record. So whatever the script does to its own key, the slot cannot run twice, here or on any
node that replays the record.
"""

from secrets import randbits
from typing import Final

from keydbpy.cron import backfills, slots
from keydbpy.cron.chronicle import Chronicle
from keydbpy.cron.endings import Endings
from keydbpy.cron.launcher import Launcher
from keydbpy.cron.ledger import Ledger
from keydbpy.cron.owners import Owners
from keydbpy.cron.registry import Hint, Obstacle, Registry, hint_of
from keydbpy.cron.rights import Both, owner_refusal
from keydbpy.cron.slots import NO_SLOT, is_over, take_slot
from keydbpy.cron.tasks import Tasks
from keydbpy.datatypes import job_rows as rows
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import Backfill
from keydbpy.datatypes.job_format import pack_step
from keydbpy.datatypes.job_rows import (
    FAILED,
    IN_BACKFILL,
    MAX_TEXT,
    ON_REQUEST,
    ON_SCHEDULE,
    REFUSED,
    SKIPPED,
    SUCCEEDED,
    Row,
)
from keydbpy.datatypes.job_tally import BY_HAND, pack_run
from keydbpy.engine.call import Call
from keydbpy.engine.client import User
from keydbpy.engine.command import DECLARED
from keydbpy.engine.engine import Engine
from keydbpy.engine.events import ANY_CLASS
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply, Status

FIRST_BACKOFF_MS: Final = 50
LONGEST_BACKOFF_MS: Final = 5000


class Runner:
    """For one thread. The job's stripe is held, and `call.db` is its database."""

    def __init__(
        self,
        engine: Engine,
        launcher: Launcher,
        registry: Registry,
        ledger: Ledger,
        endings: Endings,
        owners: Owners,
        tasks: Tasks,
    ) -> None:
        self.totals: Final = tasks.totals
        self.launcher: Final = launcher
        self.tasks: Final = tasks
        self._chronicle: Final[Chronicle] = tasks.chronicle
        self._ledger: Final = ledger
        self._clock: Final = engine.clock
        self._hooks: Final = engine.hooks
        self._registry: Final = registry
        self._endings: Final = endings
        self._owners: Final = owners

    def run_due(self, call: Call, hint: Hint, job: Job, started: int) -> None:
        """For a job whose `wake` has come by `started`, which is Unix microseconds."""
        name = hint.name
        now = started // 1000
        effect = self._ledger.open_step(call, name)
        if is_over(job, now):
            self._ledger.close_step(call, effect, hint, job, b"", 0)
            return
        tally = job.own_tally()
        slot, wake, missed = job.slot, job.wake, tally.missed
        attempts, slots_run = tally.attempts, tally.slots_run
        pauses_after_run = job.pauses_after_run
        try:
            owner = self.owner_of(call, name, job)
            attempt = slots.take_retry(job, name, now) if attempts else 0
            due = tally.retry_slot if attempt else take_slot(job, name, now)
            attempt = attempt or 1
            is_script_due = due != NO_SLOT and not job.plan.is_task
            reply = self._launch(call, name, job, owner, due, attempt) if is_script_due else None
            if hint.home.obstacles:
                hint.home.obstacles.pop(name, None)
            if tally.missed > missed:
                self._note_misses(call, name, job, slot, tally.missed - missed, due, wake)
            if is_script_due:
                self._conclude_slot(call, effect, hint, name, job, reply, due, attempt, started)
            elif due == NO_SLOT:
                self._skip(call, effect, hint, job, slot, tally.missed > missed)
            else:
                self.tasks.open_slot(call, hint, job, due)
                self._ledger.close_step(call, effect, hint, job, b"", 0)
            if due != NO_SLOT:
                self.totals.count_lateness((now - wake) * 1000 + started % 1000)
        except CommandError as refusal:
            job.slot, job.wake, tally.missed, job.paused = slot, wake, missed, False
            tally.attempts, tally.slots_run = attempts, slots_run
            job.pauses_after_run = pauses_after_run
            self._refuse(call, effect, hint, job, refusal.reply().text[:MAX_TEXT])
        except Exception:
            self.survive(call, job)
        finally:
            # The script changed its own key, so the outcome had to follow its writes.
            if not effect[3] and call.unit.effects:
                effect[3] = pack_step(job, 0)
        self.totals.missed += tally.missed - missed

    def run_by_hand(self, call: Call, hint: Hint, job: Job, due: int) -> Reply:
        """With no right that the caller or the owner lacks. For a task, returns the run's id."""
        name = hint.name
        owner = self.owner_of(call, name, job)
        if job.plan.is_task:
            return self.tasks.open_extra(call, hint, job, due, ON_REQUEST, randbits(64)).id()
        caller = call.client
        user = owner if caller.user is owner else Both(caller.user, owner)
        started = self._clock.now_us()
        self.launcher.client.protocol = caller.protocol
        reply = self.launcher.launch(call, name, job, owner, user, due, 1)
        self.launcher.client.protocol = 2
        if not self.launcher.refused:
            microseconds = max(self._clock.now_us() - started, 0)
            outcome = self._note(call, name, job, reply, due, BY_HAND, ON_REQUEST, microseconds)
            self._conclude(call, name, job, [], reply, outcome, microseconds)
        elif self.launcher.is_to_pause:
            self._pause_as_asked(call, job)
        return reply

    def run_for_backfill(self, call: Call, hint: Hint, job: Job, backfill: Backfill) -> None:
        """Its next slot. Raises `CommandError` if that is refused, and then changes nothing."""
        name, due, attempt = hint.name, backfill.next, backfill.failures + 1
        owner, dossier = self.owner_of(call, name, job), job.own_dossier()
        # A restored job's calendar may be unknown here, which must show before the script runs.
        slots.timetable(job)
        started = self._clock.now_us()
        reply = None if job.plan.is_task else self._launch(call, name, job, owner, due, attempt)
        microseconds = max(self._clock.now_us() - started, 0)
        hint.home.obstacles.pop(name, None)
        if isinstance(reply, ErrorReply):
            backfills.retry_or_advance(job, backfill, call.now() + microseconds // 1000)
        else:
            backfills.advance(job, backfill)
        self._ledger.add_edit(call, job, dossier.backfill_edit())
        if job.plan.is_task:
            self.tasks.open_extra(call, hint, job, due, IN_BACKFILL, backfill.stamp)
            return
        if dossier.backfill is None:
            slots.settle(job, name)
        outcome = self._note(call, name, job, reply, due, attempt, IN_BACKFILL, microseconds)
        if self.launcher.stopped:
            self._rest(call, job, microseconds)
        self._conclude(call, name, job, [], reply, outcome, microseconds)

    def put_off(self, call: Call, hint: Hint, job: Job, error: bytes) -> None:
        """Show the job as failing and try it again later. The key and the journal stay as is."""
        obstacle = hint.home.obstacles.setdefault(hint.name, Obstacle())
        obstacle.error = error
        wait = min(FIRST_BACKOFF_MS << min(obstacle.refusals, 16), LONGEST_BACKOFF_MS)
        obstacle.refusals += 1
        self.totals.refusals += 1
        if job.tally.dossier is not None:
            job.tally.dossier.put_off_until = call.now() + wait
        self._registry.arm(hint, job, call.now() + wait)
        self._chronicle.news.refused(call, hint.name, error, obstacle.refusals == 1)
        if self.launcher.is_to_pause:
            self._pause_as_asked(call, job)

    def survive(self, call: Call, job: Job) -> None:
        """A fault of the server's own must not leave a job without a reminder."""
        self._chronicle.news.broke()
        hint = hint_of(job)
        if hint is not None:
            self.put_off(call, hint, job, b"ERR internal error; see the server's log")

    def owner_of(self, call: Call, name: bytes, job: Job) -> User:
        """Raises `CommandError` if that user is gone, or may no longer schedule this task."""
        owner = self._owners.of(job)
        if job.plan.is_task and not owner.unrestricted:
            self.launcher.client.stand_for(name, call.db, owner)
            refusal = owner_refusal(owner, self.launcher.client, name, job)
            if refusal is not None:
                raise CommandError(refusal.text)
        return owner

    def _launch(
        self, call: Call, name: bytes, job: Job, owner: User, due: int, attempt: int
    ) -> Reply:
        """Raises `CommandError` if the server's state refuses the script's first write."""
        reply = self.launcher.launch(call, name, job, owner, owner, due, attempt)
        if self.launcher.refused and isinstance(reply, ErrorReply):
            raise CommandError(reply.text)
        return reply

    def _conclude_slot(
        self,
        call: Call,
        effect: list[bytes],
        hint: Hint,
        name: bytes,
        job: Job,
        reply: Reply,
        due: int,
        attempt: int,
        started: int,
    ) -> None:
        microseconds = max(self._clock.now_us() - started, 0)
        outcome = self._note(call, name, job, reply, due, attempt, ON_SCHEDULE, microseconds)
        if isinstance(reply, ErrorReply):
            slots.plan_retry(job, name, due, attempt, call.now() + microseconds // 1000)
            if self.launcher.stopped:
                self._rest(call, job, microseconds)
        if microseconds >= self._hooks.slow_microseconds:
            for listener in self._hooks.slow_command.listeners:
                listener(call, DECLARED["job|run"], [b"JOB", b"RUN", name], microseconds)
        # If the script has stored, moved or removed its own job, the outcome must follow that.
        place = effect if hint_of(job) is hint else []
        self._conclude(call, name, job, place, reply, outcome, microseconds)

    def _note(
        self,
        call: Call,
        name: bytes,
        job: Job,
        reply: Reply,
        due: int,
        attempt: int,
        trigger: int,
        microseconds: int,
    ) -> bytes:
        """Count a script's run. Returns its outcome, for the journal."""
        totals, tally, now = self.totals, job.own_tally(), call.now()
        totals.runs += 1
        totals.microseconds += microseconds
        if attempt > 1:
            totals.retries += 1
        call.notify(name, ANY_CLASS, b"CRON Executed")
        if not isinstance(reply, ErrorReply):
            run = pack_run(due, SUCCEEDED, now, attempt, microseconds)
            tally.note_run(run, microseconds, b"")
            if job.plan.history or trigger == IN_BACKFILL:
                row = Row(SUCCEEDED, tally.runs, due, now, microseconds, attempt, trigger)
                self._chronicle.keep(call, job, row._replace(text=_result_of(reply)))
            return run
        totals.failures += 1
        error = reply.text[:MAX_TEXT]
        run = pack_run(due, FAILED, now, attempt, microseconds)
        tally.note_run(run, microseconds, error)
        row = Row(FAILED, tally.runs, due, now, microseconds, attempt, trigger, text=error)
        self._chronicle.keep_failure(call, name, job, row)
        return run + error

    def _note_misses(
        self, call: Call, name: bytes, job: Job, first: int, count: int, due: int, wake: int
    ) -> None:
        was_resting = job.tally.last_status() == FAILED and wake > first + job.plan.jitter
        before = job.slot if due == NO_SLOT else due
        cause = rows.BACKOFF if was_resting else rows.LATE
        self._chronicle.keep_misses(call, name, job, first, count, before, cause)

    def _rest(self, call: Call, job: Job, microseconds: int) -> None:
        slots.rest(job, call.now() + microseconds // 1000, microseconds // 1000)
        if job.is_busy():
            self._ledger.add_edit(call, job, job.own_dossier().backfill_edit())

    def _conclude(
        self,
        call: Call,
        name: bytes,
        job: Job,
        effect: list[bytes],
        reply: Reply,
        outcome: bytes,
        microseconds: int,
    ) -> None:
        """Record the outcome wherever the script has left the job: in `effect`, if not empty."""
        hint = hint_of(job)
        table = None if hint is None else hint.home.table
        if hint is None or table is None:
            self.launcher.is_to_pause = False
            self._endings.cut_short(call, name, job)
            return
        call.db = table.db
        if microseconds > hint.home.slow_enough:
            hint.home.note_slow(hint.name, microseconds)
        place = effect or self._ledger.open_step(call, hint.name)
        self._ledger.close_step(call, place, hint, job, outcome, microseconds)
        if self.launcher.is_to_pause:
            self._pause_as_asked(call, job)
        elif isinstance(reply, ErrorReply):
            self._chronicle.pause_if_failing(call, hint, job, reply.text[:MAX_TEXT])

    def _pause_as_asked(self, call: Call, job: Job) -> None:
        """JOB PAUSE came during the run, and has been told OK."""
        self.launcher.is_to_pause = False
        hint = hint_of(job)
        if hint is not None:
            self._chronicle.pause_by_server(call, hint, job)

    def _skip(
        self, call: Call, effect: list[bytes], hint: Hint, job: Job, slot: int, missed: bool
    ) -> None:
        """A one-shot leaves no key to count its miss in, so its history shows it."""
        run = b""
        if missed and job.is_one_shot():
            run = pack_run(slot, SKIPPED, call.now(), 1, 0)
            job.own_tally().note_run(run, 0, b"")
        self._ledger.close_step(call, effect, hint, job, run, 0)

    def _refuse(self, call: Call, effect: list[bytes], hint: Hint, job: Job, error: bytes) -> None:
        due = job.tally.retry_slot if job.tally.attempts else min(job.slot, call.now())
        run = pack_run(due, REFUSED, call.now(), job.tally.attempts + 1, 0)
        self._chronicle.keep_last_success(call, job)
        job.own_tally().note_run(run, 0, error)
        effect[3] = pack_step(job, 0) + run + error
        call.stats.changes += 1
        self.put_off(call, hint, job, error)


def _result_of(reply: Reply) -> bytes:
    """Only a string, a status or an integer is kept."""
    if isinstance(reply, Status):
        return reply.text[:MAX_TEXT]
    if isinstance(reply, bytes):
        return reply[:MAX_TEXT]
    return b"%d" % reply if isinstance(reply, int) else b""
