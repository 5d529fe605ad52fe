"""The scheduler without its threads: what is due, and whether it may run here and now."""

from collections import deque
from typing import Final

from keydbpy.acl.users import Users
from keydbpy.config.settings.cron import CRON_ENABLED
from keydbpy.cron.finished import Finished
from keydbpy.cron.owners import Owners
from keydbpy.cron.registry import Hint, Registry
from keydbpy.cron.runner import Runner
from keydbpy.datatypes.job import Job
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.engine.gates import POSTPONED
from keydbpy.protocol.replies import ErrorReply
from shards.alarm import OFF, Alarm, Reminder

# After either, clients and the other workers get their turn at the locks.
SLICE_MICROSECONDS: Final = 500
SLICE_HINTS: Final = 256

# A run's advance is a write, but one that frees memory as often as not.
_RUN_FLAGS: Final = flag.WRITE | flag.MAY_REPLICATE | flag.ALLOW_BUSY
# Other errors of the gates are faults, which make a due job show as failing.
_NOT_HERE_OR_NOT_YET: Final = (b"LOADING", b"READONLY", b"MASTERDOWN")


class Scheduler:
    """The engine must provide `Scripting` already."""

    def __init__(self, engine: Engine, users: Users | None = None) -> None:
        self.alarm: Final = Alarm(engine.clock, engine.workers)
        self.registry: Final = Registry(engine.keyspace, self.alarm, engine.workers)
        self.finished: Final = Finished()
        self.runner: Final = Runner(engine, self.registry, self.finished, Owners(engine, users))
        self._engine: Final = engine
        self._enabled = True
        self._backlog: Final[deque[Reminder]] = deque()
        engine.config.watch(CRON_ENABLED, self._enable)
        engine.hooks.flushed.listen(self._on_flush)

    def hold_reason(self) -> str:
        """Why no job runs on this node, or nothing. Safe without a lock, but then may be stale."""
        if not self._enabled:
            return "disabled"
        # Whatever stops keys from expiring here stops jobs too.
        if not self._engine.expiry_holds:
            return ""
        holds = [hold.partition(":")[0] for hold in self._engine.expiry_holds.copy()]
        return "replica" if "replica" in holds else "loading" if "loading" in holds else "paused"

    def serve(self, dispatcher: Dispatcher, backlog: deque[Reminder]) -> bool:
        """With the script lock held: run a slice of the backlog. False if jobs are held back."""
        engine = self._engine
        clock, gates, blocking = engine.clock, engine.gates, engine.blocking
        if self.hold_reason():
            return False
        call = dispatcher.begin(0, True)
        client = self.runner.launcher.client
        call.client = call.origin = client
        now = clock.now_us()
        stop_at = now + SLICE_MICROSECONDS
        for _ in range(SLICE_HINTS):
            # Clients that a run has unblocked are served before the next run.
            if not backlog or now > stop_at or blocking.has_ready:
                break
            refusal = b""
            if gates.any_closed:
                verdict = gates.verdict(call, client, _RUN_FLAGS)
                refusal = verdict.text if isinstance(verdict, ErrorReply) else b""
                if verdict is POSTPONED or refusal.startswith(_NOT_HERE_OR_NOT_YET):
                    return False
            hint = backlog.popleft()
            if isinstance(hint, Hint) and hint.wanted != OFF:
                self._visit(call, hint, now, refusal)
                dispatcher.commit()
                now = clock.now_us()
        return True

    def run_due(self, dispatcher: Dispatcher) -> None:
        """Stand in for the cron thread and the workers, on a dispatcher that waits for locks."""
        backlog = self._backlog
        while not self.hold_reason():
            backlog.extend(self.alarm.take_due())
            if not backlog or not dispatcher.take_script_lock():
                return
            try:
                if not self.serve(dispatcher, backlog):
                    return
            finally:
                dispatcher.finish()

    def _visit(self, call: Call, hint: Hint, started: int, refusal: bytes) -> None:
        table = hint.home.table
        now = started // 1000
        job = None if table is None else call.visit(table, hint.name, now)
        if not isinstance(job, Job) or job.timer is not hint:
            return
        if job.wake > now:
            self.registry.arm(hint, job, job.wake)
        elif refusal:
            self.runner.put_off(call, hint, job, refusal)
        else:
            self.runner.run_due(call, hint, job, started)

    def _enable(self, enabled: bool) -> None:
        self._enabled = enabled

    def _on_flush(self, call: Call, databases: list[int]) -> None:
        self.finished.forget(databases)
