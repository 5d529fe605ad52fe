"""Connects the scheduler to a server, and starts the cron thread."""

import threading
from collections.abc import Callable
from functools import partial
from typing import cast

from keydbpy.acl.users import Users
from keydbpy.cron.queues import Address
from keydbpy.cron.registry import Hint
from keydbpy.cron.report import info_fields
from keydbpy.cron.scheduler import Scheduler
from keydbpy.cron.shift import Shift
from keydbpy.engine.call import Call
from keydbpy.pubsub.broker import Broker
from keydbpy.runtime.node import Node
from keydbpy.scripting.service import Scripting
from shards.alarm import Reminder
from shards.locks import ALL_STRIPES
from shards.routing import owner_of


def install(node: Node, scripting: Scripting, users: Users, broker: Broker) -> Scheduler:
    engine = node.engine
    scheduler = Scheduler(engine, scripting, users, broker)
    shifts: list[Shift] = []
    shifts += [Shift(scheduler, worker, shifts) for worker in node.workers]

    def deliver(worker: int, batch: list[Reminder]) -> None:
        shifts[worker].deliver(cast(list[Hint], batch))

    async def start_cron_thread() -> None:
        threading.Thread(
            target=scheduler.alarm.run, args=(deliver,), name="cron", daemon=True
        ).start()

    def end_holds() -> None:
        for shift in shifts:
            if shift.held and not scheduler.hold_reason():
                shift.deliver(())

    def in_stripe(stripe: int, work: Callable[[Call], None]) -> None:
        worker = node.workers[owner_of(stripe, engine.workers)]
        worker.post(partial(worker.run_unit, 1 << stripe, work))

    def ask_to_serve(address: Address, stripe: int) -> None:
        free = ALL_STRIPES & ~engine.locks.slow
        if free:
            stripe = stripe if free >> stripe & 1 else free.bit_length() - 1
            # The standby dispatcher, should the worker be inside a script, is of the same thread.
            in_stripe(stripe, partial(takers[owner_of(stripe, engine.workers)].serve, address))

    def watch_clock() -> None:
        scheduler.clock_watch.tick(not engine.status.is_held, in_stripe)

    takers = [scheduler.takers_for(worker.dispatcher) for worker in node.workers]
    scheduler.queues.ask_to_serve = ask_to_serve
    for worker, shift in zip(node.workers, shifts, strict=True):
        worker.while_busy.extend([partial(scheduler.alarm.stand_in, deliver), shift.while_busy])
    node.on_start.append(start_cron_thread)
    node.on_tick.extend([end_holds, watch_clock, scheduler.queues.nudge_all, scheduler.trend.tick])
    node.on_stop.append(scheduler.alarm.stop)
    node.info.add("cron", lambda: info_fields(scheduler, engine))
    node.info.resetters.append(scheduler.reset_totals)
    return scheduler
