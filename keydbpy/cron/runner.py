"""One run of one job, as one unit of work.

The job moves past its slot before the script starts, and that step comes first in the unit's
record. So whatever the script does to its own key, the slot cannot run twice, here or on any
node that replays the record.
"""

from typing import Final

from keydbpy.cron import slots
from keydbpy.cron.finished import Finished
from keydbpy.cron.launcher import Launcher
from keydbpy.cron.ledger import Ledger
from keydbpy.cron.owners import Owners
from keydbpy.cron.registry import Hint, Obstacle, Registry, hint_of
from keydbpy.cron.rights import Both
from keydbpy.cron.slots import is_over, take_slot
from keydbpy.cron.totals import Totals
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_format import pack_step
from keydbpy.datatypes.job_tally import (
    BY_HAND,
    FAILED,
    MAX_ERROR,
    REFUSED,
    SKIPPED,
    SUCCEEDED,
    pack_run,
)
from keydbpy.engine.call import Call
from keydbpy.engine.client import User
from keydbpy.engine.command import DECLARED
from keydbpy.engine.engine import Engine
from keydbpy.log import Throttle, log, shown
from keydbpy.protocol.replies import CommandError, ErrorReply, Reply

FIRST_BACKOFF_MS: Final = 50
LONGEST_BACKOFF_MS: Final = 5000
# KeyDB sends this event whichever classes of events are on.
_ANY_CLASS: Final = 0


class Runner:
    """For one thread. The job's stripe is held, and `call.db` is its database."""

    def __init__(
        self,
        engine: Engine,
        launcher: Launcher,
        registry: Registry,
        finished: Finished,
        owners: Owners,
    ) -> None:
        self.totals: Final = Totals()
        self.launcher: Final = launcher
        self._ledger: Final = Ledger(engine.journal, registry, finished)
        self._clock: Final = engine.clock
        self._hooks: Final = engine.hooks
        self._registry: Final = registry
        self._finished: Final = finished
        self._owners: Final = owners
        # Apart, so that a job that keeps failing does not hide another's first failure.
        self._first_failures: Final = Throttle(60, 60.0)
        self._later_failures: Final = Throttle(5, 60.0)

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
        attempts, slots_run, pauses_after_run = (
            tally.attempts,
            tally.slots_run,
            job.pauses_after_run,
        )
        try:
            owner = self._owners.of(job)
            attempt = slots.take_retry(job, name, now) if attempts else 0
            due = tally.retry_slot if attempt else take_slot(job, name, now)
            if due == slots.NO_SLOT:
                self._skip(call, effect, hint, job, slot, tally.missed > missed)
            else:
                self._attempt(call, effect, hint, job, owner, due, max(attempt, 1), started)
                self.totals.count_lateness((now - wake) * 1000 + started % 1000)
        except CommandError as refusal:
            job.slot, job.wake, tally.missed, job.paused = slot, wake, missed, False
            tally.attempts, tally.slots_run = attempts, slots_run
            job.pauses_after_run = pauses_after_run
            self._refuse(call, effect, hint, job, refusal.reply().text[:MAX_ERROR])
        except Exception:
            self._survive(call, job)
        finally:
            # The script changed its own key, so the outcome had to follow its writes.
            if not effect[3] and call.unit.effects:
                effect[3] = pack_step(job, 0)
        self.totals.missed += tally.missed - missed

    def run_by_hand(self, call: Call, name: bytes, job: Job) -> Reply:
        """With no right that the caller or the owner lacks."""
        owner = self._owners.of(job)
        caller, now = call.client, call.now()
        user = owner if caller.user is owner else Both(caller.user, owner)
        started = self._clock.now_us()
        self.launcher.client.protocol = caller.protocol
        reply = self.launcher.launch(call, name, job, owner, user, now, 1)
        self.launcher.client.protocol = 2
        if not self.launcher.refused:
            microseconds = max(self._clock.now_us() - started, 0)
            error = reply.text if isinstance(reply, ErrorReply) else None
            outcome = self._note(call, name, job, now, now, BY_HAND, microseconds, error)
            self._conclude(call, name, job, [], outcome, microseconds)
        return reply

    def put_off(self, call: Call, hint: Hint, job: Job, error: bytes) -> None:
        """Show the job as failing and try it again later. The key and the journal stay as is."""
        obstacle = hint.home.obstacles.setdefault(hint.name, Obstacle())
        obstacle.error = error
        wait = min(FIRST_BACKOFF_MS << min(obstacle.refusals, 16), LONGEST_BACKOFF_MS)
        obstacle.refusals += 1
        self.totals.refusals += 1
        self._registry.arm(hint, job, call.now() + wait)
        self._log(call, hint.name, "cannot run yet", error, obstacle.refusals == 1)

    def _attempt(
        self,
        call: Call,
        effect: list[bytes],
        hint: Hint,
        job: Job,
        owner: User,
        due: int,
        attempt: int,
        started: int,
    ) -> None:
        """Raises `CommandError` if the server's state refuses the script's first write."""
        name, now = hint.name, started // 1000
        reply = self.launcher.launch(call, name, job, owner, owner, due, attempt)
        microseconds = max(self._clock.now_us() - started, 0)
        error = reply.text if isinstance(reply, ErrorReply) else None
        if error is not None and self.launcher.refused:
            raise CommandError(error)
        if hint.home.obstacles:
            hint.home.obstacles.pop(name, None)
        outcome = self._note(call, name, job, due, now, attempt, microseconds, error)
        if error is not None:
            slots.plan_retry(job, name, due, attempt, now + microseconds // 1000)
        if microseconds >= self._hooks.slow_microseconds:
            for listener in self._hooks.slow_command.listeners:
                listener(call, DECLARED["job|run"], [b"JOB", b"RUN", name], microseconds)
        # If the script has stored, moved or removed its own job, the outcome must follow that.
        place = effect if hint_of(job) is hint else []
        self._conclude(call, name, job, place, outcome, microseconds)

    def _note(
        self,
        call: Call,
        name: bytes,
        job: Job,
        due: int,
        now: int,
        attempt: int,
        microseconds: int,
        error: bytes | None,
    ) -> bytes:
        """Count a run. Returns its outcome, for the journal."""
        totals = self.totals
        totals.runs += 1
        totals.microseconds += microseconds
        if attempt > 1:
            totals.retries += 1
        call.notify(name, _ANY_CLASS, b"CRON Executed")
        run = pack_run(due, SUCCEEDED if error is None else FAILED, now, attempt, microseconds)
        if error is None:
            job.own_tally().note_run(run, microseconds, b"")
            return run
        totals.failures += 1
        error = error[:MAX_ERROR]
        self._log(call, name, "failed", error, job.tally.failures == 0)
        job.own_tally().note_run(run, microseconds, error)
        return run + error

    def _conclude(
        self,
        call: Call,
        name: bytes,
        job: Job,
        effect: list[bytes],
        outcome: bytes,
        microseconds: int,
    ) -> None:
        """Record the outcome wherever the script has left the job: in `effect`, if not empty."""
        hint = hint_of(job)
        table = None if hint is None else hint.home.table
        if hint is None or table is None:
            self._finished.add(call.db, name, job, call.now())
            return
        call.db = table.db
        if microseconds > hint.home.slow_enough:
            hint.home.note_slow(hint.name, microseconds)
        place = effect or self._ledger.open_step(call, hint.name)
        self._ledger.close_step(call, place, hint, job, outcome, microseconds)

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
        job.own_tally().note_run(run, 0, error)
        effect[3] = pack_step(job, 0) + run + error
        call.stats.changes += 1
        self.put_off(call, hint, job, error)

    def _survive(self, call: Call, job: Job) -> None:
        """A fault of the server's own must not leave a job without a reminder."""
        if self._later_failures.allows(self._clock.monotonic()):
            log.exception("internal error in a job's run")
        hint = hint_of(job)
        if hint is not None:
            self.put_off(call, hint, job, b"ERR internal error; see the server's log")

    def _log(self, call: Call, name: bytes, what: str, error: bytes, first: bool) -> None:
        lines = self._first_failures if first else self._later_failures
        if lines.allows(self._clock.monotonic()):
            log.warning("Job %s in database %d %s: %s", shown(name), call.db, what, shown(error))
