"""COMMAND: what the server says about its commands."""

from keydbpy.acl.needs import READ, WRITE, needed_keys
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import Catalog
from keydbpy.engine.command import Command, command
from keydbpy.engine.keyspec import KeySpec
from keydbpy.modules.roster import LOADED
from keydbpy.observe.descriptions import docs_of, info_of, words
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Reply, to_text

_TRAITS = "loading stale @connection"
_NAMES = "[command-name [command-name ...]]"
_READ_AND_WRITE = ["RW", "access", "update"]
_REQUEST = "command [arg [arg ...]]"


@command("command", "", -1, _TRAITS, about="Describe every command.", uses=(Catalog,))
def command_(catalog: Catalog, call: Call, args: list[bytes]) -> Reply:
    return [info_of(found) for found in _top_level(catalog)]


@command("command|count", "", 2, _TRAITS, about="Count the commands.", uses=(Catalog,))
def command_count(catalog: Catalog, call: Call, args: list[bytes]) -> Reply:
    return len(_top_level(catalog))


@command(
    "command|info",
    _NAMES,
    -2,
    _TRAITS,
    about="Give commands' arity, flags and keys.",
    uses=(Catalog,),
)
def command_info(catalog: Catalog, call: Call, args: list[bytes]) -> Reply:
    chosen = _chosen(catalog, args[2:])
    # A name may be sent any number of times, and is described once.
    described = {found: info_of(found) for found in set(chosen) if found is not None}
    return [None if found is None else described[found] for found in chosen]


@command(
    "command|docs",
    _NAMES,
    -2,
    _TRAITS,
    about="Give commands' summaries and arguments.",
    uses=(Catalog,),
)
def command_docs(catalog: Catalog, call: Call, args: list[bytes]) -> Reply:
    chosen = dict.fromkeys(_chosen(catalog, args[2:]))
    return {found.name: docs_of(found) for found in chosen if found is not None}


@command(
    "command|list",
    "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]",
    -2,
    _TRAITS,
    about="List the names of commands and subcommands.",
    uses=(Catalog,),
)
def command_list(catalog: Catalog, call: Call, args: list[bytes]) -> Reply:
    every = [found for top in _top_level(catalog) for found in (top, *top.subcommands.values())]
    if len(args) == 2:
        return [found.name for found in every]
    by = args[3].upper() if len(args) == 5 and args[2].upper() == b"FILTERBY" else b""
    if by == b"MODULE":
        return [name for one in LOADED if one.name == to_text(args[4]) for name in one.commands]
    if by == b"ACLCAT":
        return [found.name for found in every if to_text(args[4].lower()) in found.categories]
    if by == b"PATTERN":
        matches = matcher(args[4], ignore_case=True)
        return [found.name for found in every if matches(found.name.encode())]
    raise CommandError(SYNTAX_ERROR)


@command(
    "command|getkeys",
    _REQUEST,
    -3,
    _TRAITS,
    about="Pick the keys out of a request.",
    uses=(Catalog,),
)
def command_getkeys(catalog: Catalog, call: Call, args: list[bytes]) -> Reply:
    return [key for key, _ in _keys_of(catalog, args[2:])]


@command(
    "command|getkeysandflags",
    _REQUEST,
    -3,
    _TRAITS,
    about="Pick the keys out of a request, with what it does to each.",
    uses=(Catalog,),
)
def command_getkeysandflags(catalog: Catalog, call: Call, args: list[bytes]) -> Reply:
    return [[key, words(access)] for key, access in _keys_of(catalog, args[2:])]


def _top_level(catalog: Catalog) -> list[Command]:
    return list(catalog.commands().values())


def _chosen(catalog: Catalog, names: list[bytes]) -> list[Command | None]:
    """A subcommand is named as in `config|get`. No names means every command."""
    chosen: list[Command | None] = []
    for name in names:
        top, bar, word = name.partition(b"|")
        found = catalog.named(top)
        chosen.append(found.subcommands.get(word.lower()) if found and bar else found)
    return chosen or [*_top_level(catalog)]


def _keys_of(catalog: Catalog, request: list[bytes]) -> list[tuple[bytes, list[str]]]:
    found = catalog.find(request)
    if found is None:
        raise CommandError("ERR Invalid command specified")
    specs = [spec for spec in found.key_specs if "not_key" not in spec.access]
    if not specs:
        raise CommandError("ERR The command has no key arguments")
    if not found.accepts(len(request)):
        raise CommandError("ERR Invalid number of arguments specified for command")
    keys = [
        (request[position], _access(found, spec, request))
        for spec in specs
        for position in spec.positions(request)
    ]
    if not keys and not found.flags & flag.NO_MANDATORY_KEYS:
        raise CommandError("ERR Invalid arguments specified for command")
    return keys


def _access(found: Command, spec: KeySpec, request: list[bytes]) -> list[str]:
    """SET and BITFIELD do less than they declare, unless their options ask for more."""
    if found.name in ("set", "bitfield"):
        ((_, needed),) = needed_keys(found, request)
        return {READ: ["RO", "access"], WRITE: ["OW", "update"]}.get(needed, _READ_AND_WRITE)
    return spec.access
