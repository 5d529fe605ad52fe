"""Writes to the terminal. Whatever came from a server or a file is only ever text."""

import json
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from keydbpy.cli.failures import CliError, Exit

# Output that goes to a file or a pipe is not folded to the width of a terminal.
_PIPE_WIDTH = 1000
_REMOVED_UNASKED = 10


def decoded(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace")


def visible(value: bytes | str, limit: int = sys.maxsize) -> str:
    """With escapes for control characters, invisible ones and bytes that are not UTF-8."""
    text = decoded(value) if isinstance(value, bytes) else value
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:limit])
    return shown + "..." if len(text) > limit else shown


def console() -> Console:
    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    return Console(width=width, markup=False, emoji=False, highlight=False)


def table(headers: Iterable[str], rows: Iterable[Iterable[RenderableType]]) -> Table:
    columns = [Column(header, overflow="fold") for header in headers]
    built = Table(*columns, box=None, pad_edge=False, show_header=any(c.header for c in columns))
    for row in rows:
        built.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in row))
    return built


def show(renderable: RenderableType) -> None:
    screen = console()
    with screen.capture() as captured:
        screen.print(renderable)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=decoded))


def confirm_removal(names: Sequence[bytes], kind: str, confirmed: bool) -> None:
    """Asks a person at a terminal before many go. Raises `CliError` unless the answer is yes."""
    if confirmed or len(names) <= _REMOVED_UNASKED or not (sys.stdin and sys.stdin.isatty()):
        return
    some = ", ".join(visible(name, 40) for name in names[:3])
    print(f"Remove {len(names)} {kind}s ({some}, ...)? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise CliError("nothing was changed", Exit.REFUSED)
