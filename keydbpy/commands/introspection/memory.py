"""MEMORY."""

import ctypes
import sys

from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import INSPECT, Keys
from keydbpy.observe.process import human_size
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply, Verbatim
from keydbpy.runtime.info import Info
from shards import heap

# Opened once, because each handle is part of a reference cycle.
_C_LIBRARY = ctypes.CDLL(None)
_WORTH_MENTIONING = 16 * 2**20


@command(
    "memory|usage",
    "key [SAMPLES count]",
    -3,
    "readonly",
    Keys(INSPECT, 2),
    about="Estimate the bytes that a key and its value take.",
)
def memory_usage(call: Call, args: list[bytes]) -> Reply:
    for position in range(3, len(args), 2):
        is_samples = args[position].upper() == b"SAMPLES" and position + 1 < len(args)
        if not is_samples or integer(args[position + 1]) < 0:
            raise CommandError(SYNTAX_ERROR)
    key = args[2]
    return None if call.find(key) is None else call.table(key).measure(key)


@command("memory|stats", "", 2, "", about="Say where the server's memory goes.", uses=(Info,))
def memory_stats(sections: Info, call: Call, args: list[bytes]) -> Reply:
    sizes = _sizes(sections)
    used, startup = sizes["used_memory"], sizes["used_memory_startup"]
    stats = {
        "startup.allocated": startup,
        "replication.backlog": sizes.get("mem_replication_backlog", 0),
        "clients.slaves": sizes["mem_clients_slaves"],
        "clients.normal": sizes["mem_clients_normal"],
    }
    overhead = sizes["used_memory_overhead"]
    keyspace = call.keyspace
    keys = sum(keyspace.size(db) for db in range(keyspace.databases))
    dataset = max(used - overhead, 0)
    return {
        "peak.allocated": sizes["used_memory_peak"],
        "total.allocated": used,
        **stats,
        "overhead.total": overhead,
        "keys.count": keys,
        "keys.bytes-per-key": dataset // keys if keys else 0,
        "dataset.bytes": dataset,
        "dataset.percentage": 100 * dataset / max(used - startup, 1),
        "peak.percentage": 100 * used / sizes["used_memory_peak"],
        "fragmentation": 1 + _spare(sizes) / used,
        "fragmentation.bytes": _spare(sizes),
    }


@command(
    "memory|doctor",
    "",
    2,
    "",
    about="Point out what is unusual about the memory in use.",
    uses=(Info,),
)
def memory_doctor(sections: Info, call: Call, args: list[bytes]) -> Reply:
    sizes = _sizes(sections)
    used = sizes["used_memory"]
    excesses = {
        "The peak was {} above that.": sizes["used_memory_peak"] - used,
        "The allocator holds {} more, which new data will reuse.": _spare(sizes),
        "Clients' buffers take {}: see omem in CLIENT LIST.": sizes["mem_clients_normal"],
        "Replicas' buffers take {}: one is falling behind.": sizes["mem_clients_slaves"],
    }
    findings = [
        finding.format(human_size(size))
        for finding, size in excesses.items()
        if size > max(used // 10, _WORTH_MENTIONING)
    ]
    lines = [f"{human_size(used)} is in use.", *(findings or ["Nothing stands out."])]
    return Verbatim("\n".join([*lines, ""]).encode())


@command("memory|malloc-stats", "", 2, "", about="Count the blocks that Python has allocated.")
def memory_malloc_stats(call: Call, args: list[bytes]) -> Reply:
    return Verbatim(b"allocated_blocks:%d\n" % sys.getallocatedblocks())


@command("memory|purge", "", 2, "", about="Give free pages back to the system at once.")
def memory_purge(call: Call, args: list[bytes]) -> Reply:
    trim = getattr(_C_LIBRARY, "malloc_trim", None)
    if trim is not None:
        trim(0)
    heap.give_back(heap.held_bytes())
    return OK


def _sizes(sections: Info) -> dict[str, int]:
    fields = sections.fields("memory")
    return {name: value for name, value in fields.items() if isinstance(value, int)}


def _spare(sizes: dict[str, int]) -> int:
    """What the process holds beyond the interpreter and the memory that is in use."""
    return max(
        sizes["used_memory_rss"] - sizes["used_memory_interpreter"] - sizes["used_memory"], 0
    )
