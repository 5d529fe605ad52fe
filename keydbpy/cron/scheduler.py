"""The scheduler without its threads."""

from collections import deque
from typing import Final, cast

from keydbpy.acl.users import Users
from keydbpy.cron.finished import Finished
from keydbpy.cron.holds import ClockWatch
from keydbpy.cron.launcher import Launcher
from keydbpy.cron.ledger import Ledger
from keydbpy.cron.owners import Owners
from keydbpy.cron.registry import Hint, Registry
from keydbpy.cron.runner import Runner
from keydbpy.cron.settings import CronSettings
from keydbpy.cron.totals import Totals
from keydbpy.cron.visitor import DONE, Visitor
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.engine.status import Hold
from keydbpy.scripting.service import Scripting
from shards.alarm import Alarm

_HOLD_NAMES: Final = {Hold.REPLICA: "replica", Hold.LOADING: "loading"}


class Scheduler:
    """Supplies itself, and each thread's `Runner`, to the engine's commands."""

    def __init__(self, engine: Engine, scripting: Scripting, users: Users | None = None) -> None:
        self.alarm: Final = Alarm(engine.clock, engine.workers)
        self.registry: Final = Registry(engine.keyspace, self.alarm, engine.workers)
        self.finished: Final = Finished()
        self.clock_watch: Final = ClockWatch(engine.clock)
        self.ledger: Final = Ledger(engine.journal, self.registry, self.finished)
        self._engine: Final = engine
        self._scripting: Final = scripting
        self._owners: Final = Owners(engine.clients, users)
        self._settings: Final = CronSettings(engine.config)
        self._visitors: Final[dict[Dispatcher, Visitor]] = {}
        self._backlog: Final[deque[Hint]] = deque()
        engine.hooks.flushed.listen(self._on_flush)
        engine.wiring.supply(self)
        engine.wiring.supply_each(Runner, lambda dispatcher: self.visitor_for(dispatcher).runner)

    def visitor_for(self, dispatcher: Dispatcher) -> Visitor:
        if dispatcher not in self._visitors:
            scripts = self._scripting.runner_for(dispatcher)
            launcher = Launcher(self._engine.clients.new("job"), scripts, self._settings)
            runner = Runner(self._engine, launcher, self.registry, self.finished, self._owners)
            self._visitors[dispatcher] = Visitor(dispatcher, runner, self.registry, self._settings)
        return self._visitors[dispatcher]

    def hold_reason(self) -> str:
        """Why no job runs on this node, or nothing. Safe without a lock, but then may be stale."""
        if not self._settings.enabled:
            return "disabled"
        holds = self._engine.status.holds() if self._engine.status.is_held else []
        return _HOLD_NAMES.get(holds[0], "paused") if holds else ""

    def totals(self) -> Totals:
        """Of all threads."""
        total = Totals()
        for visitor in list(self._visitors.values()):
            total.add(visitor.runner.totals)
        return total

    def reset_totals(self) -> None:
        """With every lock held."""
        for visitor in list(self._visitors.values()):
            visitor.runner.totals.reset()

    def run_due(self, dispatcher: Dispatcher) -> None:
        """Stand in for the cron thread and the workers, on a dispatcher that waits for locks."""
        backlog, visitor = self._backlog, self.visitor_for(dispatcher)
        while not self.hold_reason():
            backlog.extend(cast(list[Hint], self.alarm.take_due()))
            if not backlog or visitor.visit(backlog[0]) != DONE:
                return
            backlog.popleft()

    def _on_flush(self, call: Call, databases: list[int]) -> None:
        self.finished.forget(databases)
