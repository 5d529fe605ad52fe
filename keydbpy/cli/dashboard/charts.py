"""Bar charts, as figures that a template draws in SVG."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from keydbpy.cli.dashboard.rendering import counted
from keydbpy.cli.output import decoded
from keydbpy.cli.remote import Fields
from keydbpy.cli.times import spell_duration, spell_microseconds
from keydbpy.cron.trend import SPANS

# Of 100. A single failure among a million runs must still show.
_LEAST_HEIGHT = 2.5
_FEWEST_STEPS = 12
_TIMELINE_WIDTH = 30


class Column(NamedTuple):
    """Its bars stand in front of each other, the last foremost."""

    when: int
    tip: str
    bars: list[tuple[str, float]]


class Chart(NamedTuple):
    title: str
    figure: str
    legend: dict[str, str]
    top: str
    columns: list[Column | None]


def of_trend(span: str, steps: Sequence[Fields], now: int) -> tuple[list[Chart], int]:
    """Also returns how many ms they reach back, which is less on a server that is young."""
    step_ms, length = SPANS[span.upper().encode()]
    by_number = {step["start"] // step_ms: step for step in steps}
    last = now // step_ms
    length = min(max(last - min(by_number, default=last) + 1, _FEWEST_STEPS), length)
    shown = [by_number.get(number) for number in range(last - length + 1, last + 1)]
    runs, failures, missed = (
        sum(step[field] for step in shown if step) for field in ("runs", "failures", "missed")
    )
    worst = max([step["lateness-max-us"] for step in shown if step], default=0)
    each = f"per {spell_duration(step_ms)}"

    def of_runs(step: Fields) -> Column:
        bars = [("runs", step["runs"]), ("failed", step["failures"])]
        return Column(step["start"], counted(step["runs"], "run"), bars)

    def of_failures(step: Fields) -> Column:
        bars = [("missed", step["missed"] and step["missed"] + step["failures"])]
        tip = f"{step['failures']:,} failed, {step['missed']:,} missed"
        return Column(step["start"], tip, [*bars, ("failed", step["failures"])])

    def of_lateness(step: Fields) -> Column:
        bars = [(name, step[f"lateness-{name}-us"]) for name in ("p99", "p50")]
        tip = ", ".join(f"{name} {spell_microseconds(value)}" for name, value in bars[::-1])
        return Column(step["start"], tip, bars)

    def columns(column_of: Callable[[Fields], Column]) -> list[Column | None]:
        return [None if step is None else column_of(step) for step in shown]

    def count(top: int) -> str:
        return f"{top:,} {each}"

    return [
        _chart("Runs", f"{runs:,}", {"runs": "ran", "failed": "failed"}, count, columns(of_runs)),
        _chart(
            "Failures",
            f"{failures:,} failed, {missed:,} missed",
            {"failed": "failed", "missed": "missed"},
            count,
            columns(of_failures),
        ),
        _chart(
            "Lateness",
            f"{spell_microseconds(worst)} at worst" if worst else "none",
            {"p50": "median", "p99": "p99"},
            spell_microseconds,
            columns(of_lateness),
        ),
    ], length * step_ms


def of_history(rows: Sequence[Fields]) -> Chart:
    """A run is as high as it took long. What did not run is a low mark."""
    columns: list[Column | None] = [None] * (_TIMELINE_WIDTH - len(rows))
    for row in reversed(rows):
        status, took = decoded(row["status"]), row["duration-us"] or 0
        has_run = status in ("ok", "failed")
        tip = f"{status} in {spell_microseconds(took)}" if has_run else status
        columns.append(Column(row["due"], tip, [(status, max(took, 1) if has_run else 1e-9)]))
    return _chart("Duration", "", {}, spell_microseconds, columns, least_height=8)


def _chart(
    title: str,
    figure: str,
    legend: dict[str, str],
    spell: Callable[[int], str],
    columns: list[Column | None],
    least_height: float = _LEAST_HEIGHT,
) -> Chart:
    """Turns the bars' values into heights."""
    most = max([value for column in columns if column for _, value in column.bars], default=0)
    top = _round_above(most)

    def scaled(column: Column) -> Column:
        bars = [
            (kind, max(100 * value / top, least_height)) for kind, value in column.bars if value
        ]
        return column._replace(bars=[(kind, round(height, 1)) for kind, height in bars])

    label = spell(top) if most >= 1 else ""
    return Chart(title, figure, legend, label, [column and scaled(column) for column in columns])


def _round_above(value: float) -> int:
    power = 10 ** (len(str(int(value))) - 1)
    return int(next(step * power for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * power >= value))
