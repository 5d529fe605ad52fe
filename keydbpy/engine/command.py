"""A command's declaration, from which dispatch, locking, ACLs, `COMMAND` and the docs derive."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from keydbpy.engine import flags as flag
from keydbpy.engine.keyspec import Keys, KeySpec
from keydbpy.protocol.replies import Reply

if TYPE_CHECKING:
    from keydbpy.engine.call import Call

Handler = Callable[["Call", list[bytes]], Reply]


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
        if self.flags & flag.WRITE and not keys:
            self.flags |= flag.EXCLUSIVE
        self.writes: Final = self.flags & flag.WRITE != 0
        self.exclusive: Final = self.flags & flag.EXCLUSIVE != 0
        self.key_specs: Final = keys
        # The position of its one key, where that is all there is to lock; otherwise 0.
        self.sole_key: Final = 0 if self.exclusive else _sole_key(keys, arity)
        self.syntax = ""
        self.about = ""
        self.handler: Handler | None = None
        self.flags_of_call: Callable[[Call, list[bytes]], int] | None = None
        self.parent: Command | None = None
        self.subcommands: Final[dict[bytes, Command]] = {}
        self.has_subcommands = False

    def accepts(self, count: int) -> bool:
        return count == self.arity if self.arity > 0 else count >= -self.arity

    def keys(self, args: list[bytes]) -> list[bytes]:
        keys = []
        for spec in self.key_specs:
            for position in spec.positions(args):
                keys.append(args[position])
        return keys


# Every command and subcommand, by name (`get`, `config|get`), in order of `index`.
DECLARED: Final[dict[str, Command]] = {}


def command(
    name: str,
    syntax: str,
    arity: int,
    traits: str,
    *keys: KeySpec,
    about: str,
    flags_of_call: Callable[[Call, list[bytes]], int] | None = None,
) -> Callable[[Handler], Handler]:
    """Declare a command. `arity` counts the name, and is a minimum when negative.

    `traits` holds flags and `@categories`. `flags_of_call` gives the flags that one call is
    admitted by, for a command that runs others.

    The handler does no I/O, checks its arguments before it changes anything, and reports
    each change with `call.changed`.
    """

    def register(handler: Handler) -> Handler:
        declared = _declare(name, arity, traits, list(keys))
        declared.syntax = syntax
        declared.about = about
        declared.handler = handler
        declared.flags_of_call = flags_of_call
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
