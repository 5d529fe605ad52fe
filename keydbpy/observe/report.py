"""Lays the sections of `INFO` out as text."""

from collections.abc import Mapping

from keydbpy.protocol.replies import to_bytes, to_text
from keydbpy.runtime.info import Fields, Info

# A section that is not named here comes after these.
_ORDER = (
    "server", "clients", "memory", "persistence", "stats", "replication", "cpu", "modules",
    "workers", "cron", "commandstats", "errorstats", "latencystats", "cluster", "keyspace",
)  # fmt: skip
_ONLY_ON_REQUEST = {"commandstats", "latencystats", "json_core_metrics"}


def report(info: Info, asked: set[str]) -> bytes:
    """`asked` holds sections' names in lower case, `default`, `all` or `everything`."""
    more = info.more_sections(asked)
    known = [name for name in dict.fromkeys([*_ORDER, *info.providers]) if name in info.providers]
    if asked & {"all", "everything"}:
        asked = set(known)
    elif "default" in asked:
        asked = asked | (set(known) - _ONLY_ON_REQUEST)
    own = {_title(name): info.fields(name) for name in known if name in asked and name not in more}
    return b"\r\n".join(_section(title, fields) for title, fields in (own | more).items())


def _title(name: str) -> str:
    return "CPU" if name == "cpu" else name.capitalize()


def _section(title: str, fields: Fields) -> bytes:
    """A list is a field that has a line for each item."""
    lines = [f"# {title}"]
    for field, value in fields.items():
        for item in value if type(value) is list else (value,):
            lines.append(f"{field}:{item if type(item) is int else _spell(item)}")
    return to_bytes("\r\n".join(lines)) + b"\r\n"


def _spell(value: object) -> str:
    if isinstance(value, str):
        return value.replace("\r", " ").replace("\n", " ")
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, Mapping):
        return ",".join([f"{name}={_spell(part)}" for name, part in value.items()])
    return _spell(to_text(value) if isinstance(value, bytes) else str(value))
