"""The memory in use, for `INFO`."""

import time

from keydbpy.datatypes import disposal
from keydbpy.datatypes.json.document import totals
from keydbpy.memory.governor import Governor
from keydbpy.memory.ledger import EMPTY_SERVER
from keydbpy.observe.process import human_size, resident_bytes
from shards import heap


class Usage:
    """`used_memory` is what `maxmemory` is compared with, so it leaves the interpreter out."""

    def __init__(self, governor: Governor) -> None:
        self._governor = governor
        self._interpreter = resident_bytes()
        self._peak = 0
        self._freed_before = 0
        # Seconds over the limit, in all and in the current spell, as of the last tick.
        self._over_in_all = self._over_now = 0.0
        self._ticked_at = time.monotonic()

    async def note_empty_size(self) -> None:
        """Once all of the server is imported and built, and before any data is loaded."""
        self._interpreter = resident_bytes()

    def tick(self) -> None:
        before, self._ticked_at = self._ticked_at, time.monotonic()
        if self.used() > self._governor.limit > 0:
            self._over_now += self._ticked_at - before
            self._over_in_all += self._ticked_at - before
        else:
            self._over_now = 0.0

    def counters(self) -> dict[str, object]:
        return {
            "evicted_keys": self._governor.evicted,
            "total_eviction_exceeded_time": int(self._over_in_all * 1000),
            "current_eviction_exceeded_time": int(self._over_now * 1000),
        }

    def used(self) -> int:
        """With no limit no key is measured, and the growth of the process stands in."""
        if self._governor.limit:
            used = self._governor.ledger.used()
        else:
            used = EMPTY_SERVER + max(resident_bytes() - self._interpreter, 0)
        self._peak = max(self._peak, used)
        return used

    def info(self) -> dict[str, object]:
        sizes = {
            "used_memory": self.used(),
            "used_memory_peak": self._peak,
            "maxmemory": self._governor.limit,
        }
        readable = {f"{name}_human": human_size(size) for name, size in sizes.items()}
        fixed = {"used_memory_startup": EMPTY_SERVER, "used_memory_interpreter": self._interpreter}
        growth = max(resident_bytes() - self._interpreter, 0) + EMPTY_SERVER
        waste = {
            "allocator_allocated": heap.allocated_bytes(),
            "allocator_active": heap.held_bytes(),
            "mem_fragmentation_ratio": f"{growth / sizes['used_memory']:.2f}",
            "mem_fragmentation_bytes": growth - sizes["used_memory"],
            "mem_allocator": "python" if heap.__file__.endswith(".py") else "keydbpy",
            "lazyfree_pending_objects": disposal.pending_count(),
            "lazyfreed_objects": disposal.freed_count() - self._freed_before,
        }
        return {**sizes, **readable, **fixed, **waste}

    def reset(self) -> None:
        self._peak = self._governor.evicted = 0
        self._over_in_all = self._over_now = 0.0
        self._freed_before = disposal.freed_count()


def documents() -> dict[str, object]:
    """Under valkey-json's names."""
    count, size = totals()
    return {"json_total_memory_bytes": size, "json_num_documents": count}
