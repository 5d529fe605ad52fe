"""Turns `INFO` into metrics.

No label here comes from a client, so the series are bounded by the numbers of commands, workers
and databases.
"""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from keydbpy.runtime.info import Info

_SECTIONS = (
    "server", "clients", "memory", "persistence", "stats", "replication", "cpu", "workers", "cron",
    "commandstats", "keyspace",
)  # fmt: skip
_MICRO = 1_000_000

# A name that ends in `_total` is a counter's. Each has a field of INFO and a description.
_PLAIN = {
    "uptime_seconds": ("uptime_in_seconds", "Time since the server started."),
    "connected_clients": ("connected_clients", "Open connections, without replicas."),
    "blocked_clients": ("blocked_clients", "Clients that wait for a key or a pause."),
    "memory_used_bytes": ("used_memory", "Memory in use."),
    "memory_resident_bytes": ("used_memory_rss", "The process's resident memory."),
    "memory_max_bytes": ("maxmemory", "The maxmemory setting."),
    "cpu_user_seconds_total": ("used_cpu_user", "CPU time in user mode."),
    "cpu_system_seconds_total": ("used_cpu_sys", "CPU time in the kernel."),
    "connections_total": ("total_connections_received", "Connections accepted."),
    "connections_rejected_total": ("rejected_connections", "Connections over maxclients."),
    "net_input_bytes_total": ("total_net_input_bytes", "Bytes read from clients."),
    "net_output_bytes_total": ("total_net_output_bytes", "Bytes sent to clients."),
    "error_replies_total": ("total_error_replies", "Errors sent to clients."),
    "keyspace_hits_total": ("keyspace_hits", "Reads that found their key."),
    "keyspace_misses_total": ("keyspace_misses", "Reads that did not."),
    "expired_keys_total": ("expired_keys", "Keys that reached their deadline."),
    "evicted_keys_total": ("evicted_keys", "Keys removed to make room."),
    "pubsub_channels": ("pubsub_channels", "Channels with subscribers."),
    "loading": ("loading", "1 while the data is being loaded."),
    "unsaved_changes": ("rdb_changes_since_last_save", "Changes since the last snapshot."),
    "last_save_timestamp_seconds": ("rdb_last_save_time", "When the last snapshot was made."),
    "connected_replicas": ("connected_slaves", "Replicas of this server."),
    "replication_offset_bytes": ("master_repl_offset", "The position in the replication stream."),
    "job_runs_total": ("cron_runs", "Runs of jobs, failed or not."),
    "job_failures_total": ("cron_failures", "Runs that ended in an error."),
    "job_retries_total": ("cron_retries", "Runs that repeated a failed one."),
    "job_refusals_total": ("cron_refusals", "Runs that the server's state put off."),
    "job_missed_slots_total": ("cron_missed", "Slots that passed without a run."),
    "hash_slots_held": ("cron_slots_held", "Hash slots whose jobs wait for a move to end."),
    "hash_slot_hold_seconds": ("cron_slot_hold_seconds", "The age of the oldest such hold."),
    "dead_letters": ("cron_dead_letters", "One-shots that failed, and can be revived."),
    "dead_letters_dropped_total": ("cron_dead_letters_dropped", "Dead letters pushed out."),
    "tasks_waiting": ("cron_tasks_waiting", "Runs that wait for a taker."),
    "tasks_running": ("cron_tasks_running", "Runs that are leased."),
    "task_leases_lost_total": ("cron_tasks_lost", "Leases that ended without an outcome."),
    "task_stale_tokens_total": ("cron_tasks_stale", "Reports that were refused as stale."),
}
# Gauges that are 1 while a field has a value.
_CONDITIONS = {
    "primary": ("role", "master", "1 on a primary, 0 on a replica."),
    "primary_link_up": ("master_link_status", "up", "1 while a replica reaches its primary."),
    "aof_ok": ("aof_last_write_status", "ok", "0 while the AOF cannot be written."),
    "snapshot_ok": ("rdb_last_bgsave_status", "ok", "0 if the last snapshot failed."),
    "scheduler_running": ("cron_status", "running", "0 while jobs are held back."),
}
# By the prefix of INFO's fields and the label for the rest of their names: each metric's part.
_LABELLED = {
    ("worker", "worker"): {"worker_commands_total": ("commands", "Commands that a worker ran.")},
    ("db", "db"): {
        "db_keys": ("keys", "Keys in a database."),
        "db_expiring_keys": ("expires", "Keys with a deadline."),
    },
    ("cmdstat_", "command"): {
        "command_calls_total": ("calls", "Calls of a command."),
        "command_seconds_total": ("usec", "Time spent in a command."),
        "command_rejections_total": ("rejected_calls", "Calls refused before they ran."),
        "command_failures_total": ("failed_calls", "Calls that ran and gave an error."),
    },
}


class InfoCollector(Collector):
    def __init__(self, info: Info) -> None:
        self._info = info

    def collect(self) -> Iterator[Metric]:
        fields: dict[str, Any] = {}
        for section in _SECTIONS:
            fields |= self._info.fields(section)
        yield _build(fields)
        for name, (field, about) in _PLAIN.items():
            if field in fields:
                yield family(name, about, {(): float(fields[field])})
        for name, (field, wanted, about) in _CONDITIONS.items():
            if field in fields:
                yield family(name, about, {(): float(fields[field] == wanted)})
        yield from _labelled(fields)
        yield from _scheduler(fields)


def family(name: str, about: str, values: Mapping[Any, float], *labels: str) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(f"keydbpy_{name}", about, labels=labels)
    for label_values, value in values.items():
        metric.add_metric(label_values, value)
    return metric


def _build(fields: dict[str, Any]) -> Metric:
    labels = {
        "version": fields["keydbpy_version"],
        "python": fields["python_version"],
        "gil_enabled": str(int(fields["gil_enabled"])),
        "compiled": str(int(fields["compiled"])),
    }
    return InfoMetricFamily("keydbpy_build", "The version, and how it runs.", value=labels)


def _labelled(fields: dict[str, Any]) -> Iterator[Metric]:
    for (prefix, label), metrics in _LABELLED.items():
        groups = {
            field.removeprefix(prefix): parts
            for field, parts in fields.items()
            if field.startswith(prefix) and isinstance(parts, dict)
        }
        for name, (part, about) in metrics.items():
            unit = _MICRO if part == "usec" else 1
            values = {(member,): parts[part] / unit for member, parts in groups.items()}
            yield family(name, about, values, label)


def _scheduler(fields: dict[str, Any]) -> Iterator[Metric]:
    names = ("active", "paused", "failing", "held")
    states = {(state,): fields[f"cron_jobs_{state}"] for state in names}
    yield family("jobs", "Jobs by state.", states, "state")
    spent = fields["cron_time_usec"] / _MICRO
    yield family("job_seconds_total", "Time spent in jobs.", {(): spent})
    buckets = [part.split("=") for part in fields["cron_lateness_histogram_usec"].split(",")]
    bounds = ["+Inf" if bound == "inf" else str(int(bound) / _MICRO) for bound, _ in buckets]
    counts = accumulate(int(count) for _, count in buckets)
    yield HistogramMetricFamily(
        "keydbpy_job_lateness_seconds",
        "How long after its time each run started.",
        buckets=list(zip(bounds, counts, strict=True)),
        sum_value=fields["cron_lateness_sum_usec"] / _MICRO,
    )
