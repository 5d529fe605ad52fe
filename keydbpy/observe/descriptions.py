"""Describes a command from its declaration, in the shapes of `COMMAND INFO` and `COMMAND DOCS`."""

from collections.abc import Iterable

from keydbpy.acl.selector import CATEGORIES
from keydbpy.engine import flags as flag
from keydbpy.engine.command import Command
from keydbpy.engine.keyspec import CountedKeys, Keys, KeySpec
from keydbpy.observe.syntax import Argument, parse
from keydbpy.protocol.replies import ByVersion, Reply, SetReply, Status

# The first of these categories that a command has names its group.
_GROUPS = {
    "set": "set", "sortedset": "sorted-set", "list": "list", "hash": "hash", "string": "string",
    "bitmap": "bitmap", "hyperloglog": "hyperloglog", "geo": "geo", "stream": "stream",
    "pubsub": "pubsub", "connection": "connection", "transaction": "transactions",
    "scripting": "scripting", "keyspace": "generic",
}  # fmt: skip
_KEY_NAMES = {"key", "newkey", "source", "destination", "destkey", "sourcekey", "src", "dst"}


def info_of(command: Command) -> Reply:
    flags = [name for name, bit in flag.PUBLIC.items() if command.flags & bit]
    if not all(isinstance(spec, Keys) for spec in command.key_specs):
        flags.append("movablekeys")
    subcommands = [info_of(subcommand) for subcommand in command.subcommands.values()]
    return [
        command.name,
        command.arity,
        words(flags),
        *_fixed_range(command.key_specs),
        words(f"@{name}" for name in CATEGORIES if name in command.categories),
        SetReply([]),
        SetReply([_key_spec(spec) for spec in command.key_specs]),
        subcommands or ByVersion([], SetReply([])),
    ]


def docs_of(command: Command) -> Reply:
    docs: dict[str, Reply] = {"summary": _summary(command), "group": _group(command)}
    if command.syntax:
        docs["arguments"] = [_argument(command, argument) for argument in parse(command.syntax)]
    if command.subcommands:
        docs["subcommands"] = {sub.name: docs_of(sub) for sub in command.subcommands.values()}
    return docs


def words(names: Iterable[str]) -> SetReply:
    return SetReply([Status(name.encode()) for name in names])


def _summary(command: Command) -> str:
    return command.about or f"Holds the {command.name.upper()} subcommands."


def _group(command: Command) -> str:
    members = list(command.subcommands.values()) or [command]
    for category, group in _GROUPS.items():
        if any(category in member.categories for member in members):
            return group
    return "server"


def _fixed_range(specs: list[KeySpec]) -> tuple[int, int, int]:
    """First, last and step of the keys that always stand in the same places."""
    fixed = [spec for spec in specs if isinstance(spec, Keys)]
    if not fixed:
        return 0, 0, 0
    first, last, step = fixed[0].first, fixed[0].last, fixed[0].step
    for spec in fixed[1:]:
        if spec.first == last + 1 and spec.step == step == 1:
            last = spec.last
    return first, last, step


def _key_spec(spec: KeySpec) -> Reply:
    search: Reply = {"type": "unknown", "spec": {}}
    keys = search
    if isinstance(spec, Keys):
        search = {"type": "index", "spec": {"index": spec.first}}
        last = spec.last - spec.first if spec.last > 0 else spec.last
        keys = {"type": "range", "spec": {"lastkey": last, "keystep": spec.step, "limit": 0}}
    elif isinstance(spec, CountedKeys):
        search = {"type": "index", "spec": {"index": spec.index}}
        keys = {"type": "keynum", "spec": {"keynumidx": 0, "firstkey": 1, "keystep": 1}}
    return {"flags": words(spec.access), "begin_search": search, "find_keys": keys}


def _argument(command: Command, argument: Argument) -> Reply:
    is_key = command.key_specs and argument.type == "string" and argument.name in _KEY_NAMES
    docs: dict[str, Reply] = {"name": argument.name, "type": "key" if is_key else argument.type}
    if not argument.parts:
        docs["display_text"] = argument.name
    if argument.token:
        docs["token"] = argument.token
    marks = {
        "optional": argument.optional,
        "multiple": argument.multiple,
        "multiple_token": argument.multiple_token,
    }
    if any(marks.values()):
        docs["flags"] = words(name for name, holds in marks.items() if holds)
    if argument.parts:
        docs["arguments"] = [_argument(command, part) for part in argument.parts]
    return docs
