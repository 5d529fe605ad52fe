"""Connects the scheduler to a server, and starts the cron thread."""

import threading
from functools import partial

from keydbpy.acl.users import Users
from keydbpy.cron.report import info_fields
from keydbpy.cron.scheduler import Scheduler
from keydbpy.cron.shift import Shift
from keydbpy.cron.totals import Totals
from keydbpy.runtime.node import Node
from shards.alarm import Reminder


def install(node: Node) -> None:
    engine = node.engine
    scheduler = Scheduler(engine, engine.service(Users))
    shifts = [Shift(scheduler, worker) for worker in node.workers]

    def deliver(worker: int, batch: list[Reminder]) -> None:
        shifts[worker].deliver(batch)

    async def start_cron_thread() -> None:
        threading.Thread(
            target=scheduler.alarm.run, args=(deliver,), name="cron", daemon=True
        ).start()

    def end_holds() -> None:
        for shift in shifts:
            if shift.held and not scheduler.hold_reason():
                shift.try_again()

    def reset_totals() -> None:
        scheduler.runner.totals = Totals()

    engine.provide(scheduler)
    for worker in node.workers:
        worker.while_busy = partial(scheduler.alarm.stand_in, deliver)
    node.on_start.append(start_cron_thread)
    node.on_tick.append(end_holds)
    node.on_stop.append(scheduler.alarm.stop)
    node.info.add("cron", lambda: info_fields(scheduler, engine.keyspace))
    node.info.resetters.append(reset_totals)
