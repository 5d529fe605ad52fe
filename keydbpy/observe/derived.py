"""Fields of Redis's `INFO` that follow from others, or from how this server is built."""

from collections.abc import Mapping
from typing import Any

from keydbpy.observe.process import human_size
from keydbpy.runtime.info import Fields, Info

# Dashboards expect these. The server never forks, defragments or evicts a client, and has no
# I/O threads. A write never waits for the AOF's last fsync, and an expired key is loaded, to be
# swept later. A cluster's node replaces the figure for its links.
_ALWAYS_ZERO = {
    "server": "io_threads_active",
    "memory": "mem_cluster_links mem_not_counted_for_evict active_defrag_running",
    "persistence": """current_cow_peak current_cow_size current_cow_size_age rdb_last_cow_size
        aof_last_cow_size module_fork_in_progress module_fork_last_cow_size aof_delayed_fsync
        rdb_last_load_keys_expired""",
    "stats": """evicted_clients latest_fork_usec total_forks active_defrag_hits active_defrag_misses
        active_defrag_key_hits active_defrag_key_misses total_active_defrag_time
        current_active_defrag_time io_threaded_reads_processed io_threaded_writes_processed""",
}
_ALSO_READABLE = ("used_memory_lua", "used_memory_vm_total", "used_memory_scripts")


def add_to(info: Info) -> None:
    for section, names in _ALWAYS_ZERO.items():
        info.add(section, dict.fromkeys(names.split(), 0).copy)
    info.derivers["memory"] = lambda known: _memory(known, info)
    info.derivers["persistence"] = _persistence


def _memory(known: Mapping[str, Any], info: Info) -> Fields:
    used, startup = known["used_memory"], known["used_memory_startup"]
    backlog: Any = info.fields("replication")["repl_backlog_histlen"]
    unwritten: Any = info.fields("persistence").get("aof_buffer_length", 0)
    for_replicas = backlog + known["mem_clients_slaves"]
    others = for_replicas + unwritten + known["mem_clients_normal"] + known["used_memory_scripts"]
    # Under a limit, `used_memory` has only the data.
    overhead = min(startup if known["maxmemory"] else startup + others, used)
    allocated, active = known["allocator_allocated"], known["allocator_active"]
    return {
        "used_memory_peak_perc": _percent(used, known["used_memory_peak"]),
        "used_memory_overhead": overhead,
        "used_memory_dataset": used - overhead,
        "used_memory_dataset_perc": _percent(used - overhead, used - startup),
        **{f"{name}_human": human_size(known[name]) for name in _ALSO_READABLE},
        "allocator_frag_ratio": active / allocated if allocated else 1.0,
        "allocator_frag_bytes": active - allocated,
        "mem_replication_backlog": backlog,
        "mem_total_replication_buffers": for_replicas,
        "mem_aof_buffer": unwritten,
    }


def _persistence(known: Mapping[str, Any]) -> Fields:
    done, total = known["current_save_keys_processed"], known["current_save_keys_total"]
    return {
        "current_fork_perc": 100 * done / (total or 1),
        "aof_pending_rewrite": known["aof_rewrite_scheduled"],
    }


def _percent(part: int, whole: int) -> str:
    return f"{100 * part / (whole or 1):.2f}%"
