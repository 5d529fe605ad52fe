"""Connects the means of observation to a server."""

from functools import partial
from typing import NamedTuple

from keydbpy.config.settings.observation import SLOWLOG_MAX_LEN, TRACKING_TABLE_MAX_KEYS
from keydbpy.observe import clients, counters, derived
from keydbpy.observe.commandlog import CommandLogs
from keydbpy.observe.importing import watch_import_mode
from keydbpy.observe.latency import Spikes, watch_slow_commands
from keydbpy.observe.monitor import Monitors
from keydbpy.observe.pause import Pauses
from keydbpy.observe.process import Process, cpu, self_description
from keydbpy.observe.redirects import Redirects
from keydbpy.observe.slowlog import SlowLog
from keydbpy.observe.tracking import Tracking
from keydbpy.runtime.node import Node


class Observers(NamedTuple):
    pauses: Pauses
    monitors: Monitors
    describer: clients.Describer


def install(node: Node) -> Observers:
    engine = node.engine
    pauses, tracking, monitors = Pauses(engine), Tracking(engine), Monitors(engine)
    slow_log, spikes = SlowLog(), Spikes(engine)
    describer = clients.Describer(engine, tracking, monitors)
    engine.wiring.supply(pauses, tracking, monitors, slow_log, spikes, describer)
    engine.wiring.supply(CommandLogs(engine, slow_log), Redirects(engine))
    watch_import_mode(engine)
    for hook in (engine.hooks.client_reset, engine.hooks.client_closed):
        hook.listen(tracking.stop)
        hook.listen(monitors.remove)
    node.config.watch(TRACKING_TABLE_MAX_KEYS, tracking.set_limit)
    node.config.watch(SLOWLOG_MAX_LEN, slow_log.set_length)
    watch_slow_commands(engine, slow_log, spikes)
    node.on_tick += [pauses.end_those_due, tracking.shrink]
    node.info.add("stats", tracking.info)
    _add_sections(node, clients.Census(engine, tracking))
    return Observers(pauses, monitors, describer)


def _add_sections(node: Node, census: clients.Census) -> None:
    engine, info = node.engine, node.info
    process = Process(engine)
    rates = counters.Rates(engine)
    node.on_tick += [rates.sample, census.sample]
    counted = [worker.dispatcher.stats for worker in node.workers]
    info.add("server", process.server)
    info.add("server", partial(self_description, engine.config))
    info.add("clients", census.info)
    info.add("memory", process.memory)
    info.add("memory", census.memory)
    info.add("stats", partial(counters.totals, engine))
    info.add("stats", rates.info)
    info.add("cpu", cpu)
    info.add("modules", dict)
    info.add("workers", partial(counters.by_worker, engine.keyspace.stripes, counted))
    info.add("commandstats", partial(counters.command_stats, engine))
    info.add("errorstats", partial(counters.error_stats, engine))
    info.add("latencystats", partial(counters.latency_stats, engine))
    info.add("cluster", lambda: {"cluster_enabled": 0})
    info.add("keyspace", partial(counters.keyspace_sizes, engine))
    derived.add_to(info)
