"""The scheduler without its threads."""

from collections import deque
from functools import partial
from typing import Final, cast

from keydbpy.acl.users import Users
from keydbpy.cron.chronicle import Chronicle
from keydbpy.cron.clock_watch import ClockWatch
from keydbpy.cron.endings import Endings
from keydbpy.cron.finished import Finished
from keydbpy.cron.intercession import intercede
from keydbpy.cron.launcher import Launcher
from keydbpy.cron.ledger import Ledger
from keydbpy.cron.news import News
from keydbpy.cron.owners import Owners
from keydbpy.cron.queues import Address, Queues
from keydbpy.cron.registry import Hint, Registry
from keydbpy.cron.runner import Runner
from keydbpy.cron.settings import CronSettings
from keydbpy.cron.takers import Takers
from keydbpy.cron.tasks import Tasks
from keydbpy.cron.totals import Totals
from keydbpy.cron.trend import Trend
from keydbpy.cron.visitor import DONE, Visitor
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.engine.status import Hold
from keydbpy.pubsub.broker import Broker
from keydbpy.scripting.service import Scripting
from shards.alarm import Alarm

_HOLD_NAMES: Final = {Hold.REPLICA: "replica", Hold.LOADING: "loading"}


class Scheduler:
    """Supplies itself, and each thread's `Runner`, `Tasks` and `Takers`, to commands."""

    def __init__(
        self,
        engine: Engine,
        scripting: Scripting,
        users: Users | None = None,
        broker: Broker | None = None,
    ) -> None:
        self._settings: Final = CronSettings(engine.config)
        self.alarm: Final = Alarm(engine.clock, engine.workers)
        self.queues: Final = Queues(engine.clock, self._settings, engine.blocking)
        self.finished: Final = Finished()
        self.clock_watch: Final = ClockWatch(engine.clock)
        self.trend: Final = Trend(engine.clock, self.totals)
        news = News(engine.clock, broker or Broker())
        self._endings: Final = Endings(engine, self.finished, news)
        self.registry: Final = Registry(
            engine.keyspace, self.alarm, engine.workers, self.queues, self._endings.removed
        )
        self.ledger: Final = Ledger(engine.journal, self.registry, self._endings)
        self.chronicle: Final = Chronicle(self.ledger, news)
        self._engine: Final = engine
        self._scripting: Final = scripting
        self._owners: Final = Owners(engine.clients, users)
        self._visitors: Final[dict[Dispatcher, Visitor]] = {}
        # These two are for `run_due`.
        self._backlog: Final[deque[Hint]] = deque()
        self._to_serve: Final[deque[tuple[Address, int]]] = deque()
        self.queues.ask_to_serve = lambda address, stripe: self._to_serve.append((address, stripe))
        hooks, wiring = engine.hooks, engine.wiring
        hooks.flushed.listen(self._on_flush)
        hooks.swapped.listen(self.queues.swap)
        hooks.job_expiring.listen(self.registry.on_expiry)
        hooks.behind_script.listen(partial(intercede, scripting.watchdog))
        wiring.supply(self)
        wiring.supply_each(Runner, lambda dispatcher: self.visitor_for(dispatcher).runner)
        wiring.supply_each(Tasks, lambda dispatcher: self.visitor_for(dispatcher).runner.tasks)
        wiring.supply_each(Takers, self.takers_for)

    def visitor_for(self, dispatcher: Dispatcher) -> Visitor:
        if dispatcher not in self._visitors:
            engine, registry, ledger = self._engine, self.registry, self.ledger
            scripts = self._scripting.runner_for(dispatcher)
            launcher = Launcher(engine.clients.new("job"), scripts, self._settings)
            tasks = Tasks(ledger, registry, self.queues, self.chronicle, Totals())
            runner = Runner(engine, launcher, registry, ledger, self._endings, self._owners, tasks)
            self._visitors[dispatcher] = Visitor(dispatcher, runner, registry, self._settings)
        return self._visitors[dispatcher]

    def takers_for(self, dispatcher: Dispatcher) -> Takers:
        runner, engine = self.visitor_for(dispatcher).runner, self._engine
        return Takers(runner, self.queues, engine.gates, engine.transits, engine.routes)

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
        self.trend.reset()

    def run_due(self, dispatcher: Dispatcher) -> None:
        """Stand in for the cron thread and the workers, on a dispatcher that waits for locks."""
        backlog, visitor = self._backlog, self.visitor_for(dispatcher)
        while not self.hold_reason():
            backlog.extend(cast(list[Hint], self.alarm.take_due()))
            if not backlog or visitor.visit(backlog[0]) != DONE:
                break
            backlog.popleft()
        while self._to_serve:
            address, stripe = self._to_serve.popleft()
            dispatcher.try_unit(1 << stripe, partial(self.takers_for(dispatcher).serve, address))

    def _on_flush(self, call: Call, databases: list[int]) -> None:
        self.finished.forget(databases)
        self.registry.on_tables_replaced()
