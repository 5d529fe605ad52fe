"""A command's declaration, from which dispatch, locking, ACLs, `COMMAND` and the docs derive."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, TypeVar

from keydbpy.engine import flags as flag
from keydbpy.engine.keyspec import Keys, KeySpec, Span
from keydbpy.protocol.replies import Reply
from shards.native import item

# These are given what the command `uses`, then the `Call` and the arguments.
Handler = Callable[..., Reply]
Survey = Callable[..., int]
H = TypeVar("H", bound=Handler)


class Command:
    def __init__(self, name: str, arity: int, traits: str, keys: list[KeySpec]) -> None:
        words = traits.split()
        self.name: Final = name
        self.index: Final = len(DECLARED)
        self.arity = arity
        self.flags = sum([flag.BY_NAME[word] for word in words if not word.startswith("@")])
        self.categories = flag.implied_categories(self.flags)
        self.categories.update([word[1:] for word in words if word.startswith("@")])
        if "scripting" in self.categories and "@read" not in words:
            # Being allowed to read is not being allowed to run a script that reads.
            self.categories.discard("read")
        if self.flags & flag.WRITE and not keys and not self.flags & flag.FINDS_KEYS:
            self.flags |= flag.EXCLUSIVE
        self.writes: Final = self.flags & flag.WRITE != 0
        self.exclusive: Final = self.flags & flag.EXCLUSIVE != 0
        self.key_specs: Final = keys
        self.runs_queued: Final = self.flags & flag.RUNS_QUEUED != 0
        # The position of its one key, where that is all there is to lock; otherwise 0.
        self.sole_key = 0 if self.exclusive else _sole_key(keys, arity)
        # Its first keys, if they are at even steps.
        self.span: Final = keys[0] if keys and isinstance(keys[0], Span) else None
        self.syntax = ""
        self.about = ""
        self.handler: Handler | None = None
        self.uses: tuple[type, ...] = ()
        self.flags_of_call: Survey | None = None
        self.locks_of_call: Survey | None = None
        self.parent: Command | None = None
        self.subcommands: Final[dict[bytes, Command]] = {}
        self.has_subcommands = False

    def accepts(self, count: int) -> bool:
        return count == self.arity if self.arity > 0 else count >= -self.arity

    def keys(self, args: list[bytes]) -> list[bytes]:
        keys: list[bytes] = []
        for spec in self.key_specs:
            keys += spec.keys(args)
        return keys

    def locks(self, args: list[bytes]) -> int:
        """Its keys' stripes."""
        locks = 0
        for index in range(len(self.key_specs)):
            spec = item(self.key_specs, index)
            locks |= spec.locks(args)
        return locks


# Every command and subcommand, by name (`get`, `config|get`), in order of `index`.
DECLARED: Final[dict[str, Command]] = {}
BY_INDEX: Final[list[Command]] = []
_reserved = 0


def reserve_room(count: int) -> None:
    """Before an engine is made, for the commands that modules will declare after that."""
    global _reserved
    _reserved = len(BY_INDEX) + count


def capacity() -> int:
    """The size of a table that has a row for each command."""
    return max(len(BY_INDEX), _reserved)


def withdraw(name: str) -> None:
    """Free a name for a module. The command keeps its row, under a name that no one can send."""
    declared = DECLARED[f"withdrawn {name}"] = DECLARED.pop(name)
    declared.categories.clear()


def command(
    name: str,
    syntax: str,
    arity: int,
    traits: str,
    *keys: KeySpec,
    about: str,
    uses: tuple[type, ...] = (),
    flags_of_call: Survey | None = None,
    locks_of_call: Survey | None = None,
) -> Callable[[H], H]:
    """Declare a command. `arity` counts the name, and is a minimum when negative.

    `traits` holds flags and `@categories`. `uses` names the parts of the server that the handler
    gets as its first arguments. For a command that runs others, `flags_of_call` gives the flags
    that one call is admitted by, and `locks_of_call` what it must hold besides its keys' stripes.

    The handler does no I/O, checks its arguments before it changes anything, and reports
    each change with `call.changed`.
    """

    def register(handler: H) -> H:
        declared = _declare(name, arity, traits, list(keys))
        declared.syntax = syntax
        declared.about = about
        declared.handler = handler
        declared.uses = uses
        declared.flags_of_call = flags_of_call
        declared.locks_of_call = locks_of_call
        if locks_of_call is not None:
            declared.sole_key = 0
        return handler

    return register


def _declare(name: str, arity: int, traits: str, keys: list[KeySpec]) -> Command:
    if name in DECLARED:
        raise RuntimeError(f"the command {name} is declared twice")
    parent_name, _, word = name.partition("|")
    if word and parent_name not in DECLARED:
        _declare(parent_name, -2, "", [])
    declared = Command(name, arity, traits, keys)
    DECLARED[name] = declared
    BY_INDEX.append(declared)
    if word:
        parent = DECLARED[parent_name]
        parent.subcommands[word.encode()] = declared
        parent.has_subcommands = True
        declared.parent = parent
    return declared


def _sole_key(keys: list[KeySpec], arity: int) -> int:
    spec = keys[0] if len(keys) == 1 else None
    if isinstance(spec, Keys) and spec.first == spec.last and spec.first < abs(arity):
        return spec.first
    return 0
