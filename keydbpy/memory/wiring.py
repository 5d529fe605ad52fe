"""Connects the memory limit to a server."""

from keydbpy.config.settings.memory import MAXMEMORY_POLICY
from keydbpy.memory.governor import Governor
from keydbpy.memory.release import Release
from keydbpy.memory.usage import Usage, documents
from keydbpy.runtime.node import Node


def install(node: Node) -> None:
    worker = node.workers[0]

    def ask_for_slice() -> None:
        worker.post(lambda: worker.run_unit(governor.needs(), governor.run_slice))

    def tick() -> None:
        governor.tick()
        usage.tick()
        release.tick()

    def activity() -> tuple[int, int]:
        return sum([stats.reads for stats in node.engine.stats]), node.engine.clients.count()

    release = Release(
        [each.post for each in node.workers], lambda: governor.ledger.used(), activity
    )
    governor = Governor(node.engine, ask_for_slice, release.ask_to_tidy)
    usage = Usage(governor)
    node.engine.wiring.supply(governor.frequencies)
    node.on_start.insert(0, usage.note_empty_size)
    node.on_tick.append(tick)
    node.info.add("memory", usage.info)
    node.info.add("memory", lambda: {"maxmemory_policy": node.config[MAXMEMORY_POLICY]})
    node.info.add("stats", usage.counters)
    node.info.add("json_core_metrics", documents)
    node.info.resetters.append(usage.reset)
