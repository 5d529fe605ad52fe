"""Connects the memory limit to a server."""

from typing import Final

from keydbpy.config.settings.memory import MAXMEMORY_POLICY
from keydbpy.memory.governor import Governor
from keydbpy.memory.usage import Usage
from keydbpy.runtime.node import Node
from shards import heap
from shards.locks import EVERYTHING

# Returning this much takes the control thread a few milliseconds.
_GIVEN_BACK_EACH_TICK: Final = 64 * 2**20


def install(node: Node) -> None:
    worker = node.workers[0]

    def ask_for_slice() -> None:
        worker.post(lambda: worker.run_unit(EVERYTHING, governor.run_slice))

    def tick() -> None:
        governor.tick()
        usage.used()
        heap.give_back(_GIVEN_BACK_EACH_TICK)

    governor = Governor(node.engine, ask_for_slice)
    usage = Usage(governor)
    node.engine.wiring.supply(governor.frequencies)
    node.on_tick.append(tick)
    node.info.add("memory", usage.info)
    node.info.add("memory", lambda: {"maxmemory_policy": node.config[MAXMEMORY_POLICY]})
    node.info.add("stats", lambda: {"evicted_keys": governor.evicted})
    node.info.resetters.append(usage.reset)
