"""Progress, tables and charts."""

import os
import platform
import sys


def progress(message):
    print(message, file=sys.stderr, flush=True)


def machine():
    return {"system": platform.platform(), "cores": os.cpu_count(), "python": sys.version}


def table(rows):
    """Markdown, with a column for every key of the rows."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns] + [[_cell(row.get(name, "")) for name in columns] for row in rows]
    widths = [max(len(line[index]) for line in lines) for index in range(len(columns))]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def chart(path, title, labels, series):
    """Horizontal bars: `series` gives each legend entry one value for each label."""
    import pygal

    bars = pygal.HorizontalBar(
        title=title,
        height=110 + 17 * len(labels) * len(series),
        js=[],
        legend_at_bottom=True,
        include_x_axis=True,
        style=pygal.style.DefaultStyle(font_family="sans-serif", background="white"),
    )
    bars.x_labels = labels[::-1]
    for name, values in series.items():
        bars.add(name, [round(value, 2) for value in values[::-1]])
    bars.render_to_file(str(path))


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
