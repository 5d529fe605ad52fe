"""Fills in the templates. Whatever a template prints is escaped, and bytes are made visible."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from keydbpy.cli import times, wording
from keydbpy.cli.dashboard import visits
from keydbpy.cli.output import decoded, visible
from keydbpy.cli.remote import Fields

_NAME_WIDTH = 80
_LONGEST_WORD = 1024
_LONGEST_BLOCK = 100_000
# Why slots were missed, as the end of a sentence.
CAUSES = {
    b"late": "the server was down or held up",
    b"paused": "the job was paused while overdue",
    b"backoff": "the job was resting after a timeout or a kill",
    b"overlap": "the previous run was still open",
    b"untaken": "no runner had taken the previous run",
    b"full": "the job had too many open runs",
}


def render(template: str, values: Mapping[str, Any]) -> bytes:
    return _ENVIRONMENT.get_template(template).render(values).encode("utf-8", "backslashreplace")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def named(name: bytes, width: int = _NAME_WIDTH) -> str:
    """A key may be empty, and a link to it must not be."""
    return visible(name, width) or "(no name)"


def _printed(value: object) -> object:
    if isinstance(value, bytes):
        return visible(value[: 4 * _LONGEST_WORD + 1], _LONGEST_WORD)
    return "" if value is None else value


def _block(data: bytes) -> str:
    """Text that keeps its lines."""
    lines = decoded(data[:_LONGEST_BLOCK]).replace("\r\n", "\n").expandtabs(4).split("\n")
    rest = len(data) - _LONGEST_BLOCK
    return "\n".join(map(visible, lines)) + (f"\n... and {rest:,} more bytes" if rest > 0 else "")


def _with_line(error: bytes) -> bytes:
    """Of where a script failed, only the line means anything to a reader."""
    return re.sub(rb" script: \w+, on @\w+:(\d+)\.$", rb" (line \1)", error.removeprefix(b"ERR "))


def _outcomes(runs: Sequence[Fields]) -> str:
    counts = Counter(decoded(run["status"]) for run in runs)
    return ", ".join(f"{count} {status}" for status, count in counts.items()) or "none"


_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_printed,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.globals.update(address=visits.address, causes=CAUSES)
_ENVIRONMENT.filters.update(
    block=_block,
    counted=counted,
    cut=visible,
    distance=times.spell_distance,
    error=partial(wording.error, width=_LONGEST_WORD),
    microseconds=times.spell_microseconds,
    named=named,
    next_run=wording.next_run,
    number="{:,}".format,
    outcomes=_outcomes,
    schedule=partial(wording.schedule, zone=UTC),
    span=times.spell_roughly,
    token=visits.token_of,
    utc=partial(times.spell_moment, zone=UTC),
    with_line=_with_line,
    word=decoded,
)
