"""Follows up one due reminder: takes the job's locks, and runs it if it may run here and now."""

from typing import Final

from keydbpy.cron.registry import Hint, Registry
from keydbpy.cron.runner import Runner
from keydbpy.cron.settings import CronSettings
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import ALLOW
from keydbpy.engine import flags as flag
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.gates import PARKED, Cause
from keydbpy.protocol.replies import CommandError, ErrorReply
from shards.alarm import OFF

# What became of a reminder.
DONE: Final = 0
# To be parked.
REFUSED_A_LOCK: Final = 1
# No job runs on this node for now.
HELD: Final = 2

# A run's advance is a write, but one that frees memory as often as not.
_RUN_FLAGS: Final = flag.WRITE | flag.MAY_REPLICATE | flag.ALLOW_BUSY
# The other gates are faults, which make a due job show as failing.
_NOT_HERE_OR_NOT_YET: Final = (Cause.LOADING, Cause.READ_ONLY, Cause.STALE, Cause.PAUSE)
# How soon a job looks again at a key that MIGRATE is sending.
_TRANSIT_MS: Final = 5


class Visitor:
    """For one thread."""

    def __init__(
        self, dispatcher: Dispatcher, runner: Runner, registry: Registry, settings: CronSettings
    ) -> None:
        self.runner: Final = runner
        self._dispatcher: Final = dispatcher
        self._registry: Final = registry
        self._settings: Final = settings

    def visit(self, hint: Hint) -> int:
        if hint.wanted == OFF:
            return DONE
        try:
            return self._visit(hint)
        finally:
            self._dispatcher.finish()

    def _visit(self, hint: Hint) -> int:
        call, entrance = self._dispatcher.call, self._dispatcher.entrance
        unit, launcher = call.unit, self.runner.launcher
        if not unit.take(hint.stripes | unit.seat):
            return REFUSED_A_LOCK
        table = hint.home.table
        if table is None:
            return DONE
        if call.status.is_held or not self._settings.enabled:
            return HELD
        name = hint.name
        stored = table.get(name)
        job = stored if isinstance(stored, Job) else None
        if job is None or job.timer is not hint or job.in_transit:
            return DONE
        router = self._dispatcher.router
        if router is not None and not router.routes.settled.has(call.slot_of(name)):
            router.routes.set_aside(call, call.slot_of(name), name)
            return DONE
        call.as_server(table.db, True)
        call.client = call.origin = launcher.client
        verdict = entrance.enter(launcher.locks_for(job.plan))
        if verdict is None and entrance.must_check_keys():
            verdict = entrance.check_keys([name, *job.keys])
        if verdict is PARKED:
            return REFUSED_A_LOCK
        unit.holder.end_wait()
        if verdict is not None:
            self._registry.arm(hint, job, unit.now + _TRANSIT_MS)
            return DONE
        return self._run_if_due(hint, name, job)

    def _run_if_due(self, hint: Hint, name: bytes, job: Job) -> int:
        call, gates = self._dispatcher.call, self._dispatcher.gates
        fault: ErrorReply | None = None
        if gates.any_closed:
            refusal = gates.refusal(call.client, _RUN_FLAGS)
            if refusal is not None and refusal.cause in _NOT_HERE_OR_NOT_YET:
                return HELD
            fault = None if refusal is None else refusal.error
        # The key itself may have expired.
        if call.find(name) is not job:
            return DONE
        dossier = job.tally.dossier
        has_chores = (
            dossier is not None and dossier.next_chore(job.plan.overlap == ALLOW) <= call.now()
        )
        if job.wake > call.now() and not has_chores:
            if hint.home.obstacles:
                hint.home.obstacles.pop(name, None)
            self._registry.arm(hint, job, job.wake)
        elif fault is not None:
            self.runner.put_off(call, hint, job, fault.text)
        elif has_chores:
            self._do_chores(hint, job)
        else:
            self.runner.run_due(call, hint, job, call.unit.now_us)
        return DONE

    def _do_chores(self, hint: Hint, job: Job) -> None:
        """Leases end first, so that a slot finds the runs as they are. A backfill comes last."""
        call, runner, dossier = self._dispatcher.call, self.runner, job.own_dossier()
        try:
            if job.plan.is_task:
                runner.tasks.attend(call, hint, job)
            if job.timer is not hint:
                return
            if dossier.is_withheld:
                runner.owner_of(call, hint.name, job)
                runner.tasks.withhold(call, hint.name, job, False)
            backfill_time = dossier.backfill_time(job.plan.overlap == ALLOW)
            if job.wake <= call.now():
                runner.run_due(call, hint, job, call.unit.now_us)
            elif dossier.backfill is not None and backfill_time <= call.now():
                runner.run_for_backfill(call, hint, job, dossier.backfill)
            else:
                hint.home.obstacles.pop(hint.name, None)
                self._registry.arm(hint, job, job.wake)
        except CommandError as refusal:
            runner.put_off(call, hint, job, refusal.reply().text)
        except Exception:
            runner.survive(call, job)
