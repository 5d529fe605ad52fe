"""Makes one answer of several primaries' answers to a request that names no job."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

Fields = dict[str, Any]

# Percentiles cannot be added up, so the worst node's stand for all. A slot that is held counts at
# both ends of its move.
_HIGHEST = ("_p50_usec", "_p90_usec", "_p99_usec", "_p999_usec", "_max_usec", "-us", "slots_held")
_SUMMED = ("cron_", "connected_", "used_memory", "maxmemory")


def rows(lists: Iterable[list[Fields]], *keys: str) -> list[Fields]:
    """Rows that agree in `keys` become one. They come in the order of those."""
    groups: dict[tuple[Any, ...], list[Fields]] = {}
    for one in lists:
        for row in one:
            groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return [
        {name: group[0][name] if name in keys else _column(name, group) for name in group[0]}
        for _, group in sorted(groups.items())
    ]


def ranking(lists: Iterable[list[Any]], kind: str, count: int) -> list[Any]:
    """Of JOB TOP ALLDB. A job that is moving may be in two lists."""
    ranks = [rank for one in lists for rank in one]
    ranks.sort(key=lambda rank: rank[1], reverse=kind != "SOONEST")
    first: dict[tuple[bytes, int], Any] = {}
    for rank in ranks:
        first.setdefault((rank[0], rank[2]), rank)
    return list(first.values())[:count]


def figures(infos: Sequence[Fields]) -> Fields:
    """Of INFO. A field that has no meaning for a whole cluster is the first node's."""
    merged = dict(infos[0])
    for name, value in infos[0].items():
        having = [info for info in infos if name in info]
        if name.startswith(_SUMMED) and isinstance(value, int):
            merged[name] = _column(name, having)
        elif name.startswith(_SUMMED) and isinstance(value, dict):
            merged[name] = {key: sum(info[name].get(key, 0) for info in having) for key in value}
        elif name.endswith("_status"):
            states = [info[name] for info in having]
            merged[name] = next(
                (state for state in states if state not in ("ok", "running")), value
            )
    if len(infos) > 1 and "used_memory" in merged:
        for name in ("used_memory", "maxmemory"):
            merged[f"{name}_human"] = f"{merged.get(name, 0) / 2**20:.2f}M"
    return merged


def _column(name: str, group: Sequence[Fields]) -> Any:
    values = [row[name] for row in group if row[name] is not None]
    is_highest = name.endswith(_HIGHEST) or name == "cron_slot_hold_seconds"
    merge: Callable[[list[Any]], Any] = sum
    if is_highest or name == "oldest-waiting":
        merge = max if is_highest else min
    return merge(values) if values else None
