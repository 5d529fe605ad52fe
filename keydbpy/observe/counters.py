"""Sums the threads' counters, and derives rates and percentiles from them."""

import re
from bisect import bisect_left
from collections import Counter, deque
from itertools import accumulate

from keydbpy.config.settings.observation import LATENCY_PERCENTILES, LATENCY_TRACKING
from keydbpy.engine.command import DECLARED, Command
from keydbpy.engine.engine import Engine
from keydbpy.engine.stats import CALLS, FAILED, HISTOGRAM, MICROSECONDS, REJECTED, Stats
from keydbpy.keyspace.keyspace import Stripe
from keydbpy.protocol.replies import to_text
from shards.routing import owner_of

_RATE_SAMPLES = 16
# A script chooses its error's code, which must not break a line's syntax. As in Redis, bytes that
# are not UTF-8 stay.
_BREAKS_A_LINE = re.compile(r"[:,=#\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Rates:
    """Commands and bytes a second over the latest ticks. The control thread samples them."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._samples: deque[tuple[float, int, int, int]] = deque(maxlen=_RATE_SAMPLES)
        self.sample()

    def sample(self) -> None:
        commands = bytes_in = bytes_out = 0
        for stats in self._engine.stats:
            commands += stats.commands
            bytes_in += stats.bytes_in
            bytes_out += stats.bytes_out
        self._samples.append((self._engine.clock.monotonic(), commands, bytes_in, bytes_out))

    def info(self) -> dict[str, object]:
        seconds, *growth = (
            new - old for new, old in zip(self._samples[-1], self._samples[0], strict=True)
        )
        # The counters go back when they are reset.
        commands, bytes_in, bytes_out = (max(count, 0) / (seconds or 1) for count in growth)
        return {
            "instantaneous_ops_per_sec": round(commands),
            "instantaneous_input_kbps": bytes_in / 1024,
            "instantaneous_output_kbps": bytes_out / 1024,
        }


def totals(engine: Engine) -> dict[str, object]:
    threads = engine.stats
    return {
        "total_commands_processed": sum(stats.commands for stats in threads),
        "total_net_input_bytes": sum(stats.bytes_in for stats in threads),
        "total_net_output_bytes": sum(stats.bytes_out for stats in threads),
        "expired_keys": sum(stats.expired for stats in threads),
        "keyspace_hits": sum(stats.hits for stats in threads),
        "keyspace_misses": sum(stats.misses for stats in threads),
        "total_error_replies": sum(stats.errors for stats in threads),
        "total_reads_processed": sum(stats.reads for stats in threads),
        "total_writes_processed": sum(stats.writes for stats in threads),
    }


def by_worker(stripes: tuple[Stripe, ...], counted: list[Stats]) -> dict[str, object]:
    keys = [0] * len(counted)
    for stripe in stripes:
        keys[owner_of(stripe.index, len(counted))] += sum(table.size for table in stripe.tables)
    return {
        f"worker{index}": {"commands": stats.commands, "keys": keys[index]}
        for index, stats in enumerate(counted)
    }


def rows(engine: Engine, commands: list[Command]) -> dict[str, list[int]]:
    """The summed `Stats.row` of each of the commands that has been used."""
    found = {}
    for command in commands:
        used = [stats.row(command.index) for stats in engine.stats if stats.is_used(command.index)]
        if used:
            found[command.name] = [sum(column) for column in zip(*used, strict=True)]
    return found


def command_stats(engine: Engine) -> dict[str, object]:
    return {
        f"cmdstat_{_as_field(name)}": {
            "calls": row[CALLS],
            "usec": row[MICROSECONDS],
            "usec_per_call": row[MICROSECONDS] / (row[CALLS] or 1),
            "rejected_calls": row[REJECTED],
            "failed_calls": row[FAILED],
        }
        for name, row in rows(engine, list(DECLARED.values())).items()
    }


def _as_field(command_name: str) -> str:
    """A module's command may have INFO's own marks in its name."""
    return command_name.replace(":", "_").replace("#", "_")


def latency_stats(engine: Engine) -> dict[str, object]:
    percentiles = engine.config[LATENCY_PERCENTILES]
    shown = engine.config[LATENCY_TRACKING]
    if not (shown and percentiles):
        return {}
    return {
        f"latency_percentiles_usec_{_as_field(name)}": {
            f"p{percentile:g}": f"{bucket_bound(row[HISTOGRAM:], percentile):.3f}"
            for percentile in percentiles
        }
        for name, row in rows(engine, list(DECLARED.values())).items()
        if any(row[HISTOGRAM:])
    }


def bucket_bound(histogram: list[int], percentile: float) -> int:
    """The power of two, in microseconds, that this share of the calls stayed within."""
    running = list(accumulate(histogram))
    return 1 << bisect_left(running, max(1, running[-1] * percentile / 100))


def error_stats(engine: Engine) -> dict[str, object]:
    counts: Counter[str] = Counter()
    for stats in engine.stats:
        for code, count in stats.error_codes.copy().items():
            counts[_BREAKS_A_LINE.sub("_", to_text(code))] += count
    return {f"errorstat_{code}": {"count": count} for code, count in sorted(counts.items())}


def keyspace_sizes(engine: Engine) -> dict[str, object]:
    now = engine.clock.now_ms()
    fields: dict[str, object] = {}
    for db in range(engine.keyspace.databases):
        if size := engine.keyspace.size(db):
            tables = engine.keyspace.tables_of(db)
            timed = [(table.deadline_count, table.mean_deadline) for table in tables]
            expires = sum(count for count, _ in timed)
            left = sum(count * max(mean - now, 0) for count, mean in timed)
            fields[f"db{db}"] = {
                "keys": size,
                "expires": expires,
                "avg_ttl": left // (expires or 1),
                "keys_with_volatile_items": sum(table.member_deadline_count for table in tables),
            }
    return fields
