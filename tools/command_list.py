"""Writes docs/commands.md from the commands' declarations. Run it with .venv/bin/python."""

from pathlib import Path

from keydbpy import commands
from keydbpy.engine.command import DECLARED

# A command goes under the first heading whose ACL category it has.
HEADINGS = {
    "string": "Strings",
    "bitmap": "Bitmaps",
    "list": "Lists",
    "hash": "Hashes",
    "set": "Sets",
    "sortedset": "Sorted sets",
    "stream": "Streams",
    "hyperloglog": "HyperLogLog",
    "geo": "Geo",
    "json": "JSON",
    "keyspace": "Keys and databases",
    "transaction": "Transactions",
    "scripting": "Scripts and jobs",
    "pubsub": "Pub/sub",
    "connection": "Connections",
    "": "The server",
}
INTRODUCTION = """# Commands

Every command, as `tools/command_list.py` writes it from the declarations. Those that Redis 7.2
has behave as they do there, but for the [differences](differences.md). Those that are refused,
such as `MODULE LOAD`, are not listed.
"""


def render():
    commands.declare_all()
    rows = {category: [] for category in HEADINGS}
    for name, command in sorted(DECLARED.items()):
        if command.about and not (name.endswith("|help") or command.about.startswith("Refused")):
            category = next((each for each in HEADINGS if each in command.categories), "")
            usage = f"{name.upper().replace('|', ' ')} {command.syntax}".strip().replace("|", "\\|")
            rows[category].append(f"| `{usage}` | {command.about} |\n")
    return INTRODUCTION + "".join(
        f"\n## {heading}\n\n| Command | |\n|---|---|\n{''.join(rows[category])}"
        for category, heading in HEADINGS.items()
    )


if __name__ == "__main__":
    (Path(__file__).resolve().parent.parent / "docs" / "commands.md").write_text(render())
