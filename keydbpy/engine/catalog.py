"""Finds the command that a request names."""

from typing import Final

from keydbpy.engine.absent import why_absent
from keydbpy.engine.command import DECLARED, Command
from keydbpy.protocol.replies import ErrorReply

_MAX_NAME: Final = 128


class Catalog:
    """Changed only before the server starts."""

    def __init__(self) -> None:
        self.has_renames = False
        self._by_name: Final[dict[bytes, Command]] = {}
        self.read_declarations()

    def read_declarations(self) -> None:
        """Before any is renamed."""
        self._by_name.clear()
        for name, declared in DECLARED.items():
            if declared.parent is None and declared.name == name:
                self._add(name.encode(), declared)

    def find(self, args: list[bytes]) -> Command | None:
        """The command or subcommand, whether or not the number of arguments is right."""
        found = self._by_name.get(args[0])
        if found is None:
            found = self.named(args[0])
        if found is not None and found.has_subcommands and len(args) > 1:
            return found.subcommands.get(args[1][:_MAX_NAME].lower())
        return found

    def named(self, name: bytes) -> Command | None:
        """A top-level command."""
        return self._by_name.get(name[:_MAX_NAME].lower())

    def commands(self) -> dict[bytes, Command]:
        return {name: found for name, found in self._by_name.items() if name == name.lower()}

    def rename(self, old: bytes, new: bytes) -> None:
        """An empty new name removes the command."""
        self.has_renames = True
        renamed = self._by_name.pop(old.lower())
        self._by_name.pop(old.upper(), None)
        if new:
            self._add(new, renamed)

    def unknown(self, args: list[bytes]) -> ErrorReply:
        name = args[0][:_MAX_NAME]
        if self.named(name) is not None:
            word = args[1][:_MAX_NAME]
            return ErrorReply(b"ERR unknown subcommand '%b'. Try %b HELP." % (word, name.upper()))
        reason = why_absent(name.lower().decode("latin-1"))
        if reason is not None:
            return ErrorReply(
                b"ERR unknown command '%b', left out on purpose: %b" % (name, reason.encode())
            )
        start = b""
        for arg in args[1:_MAX_NAME]:
            if len(start) < _MAX_NAME:
                start += b"'" + arg[: _MAX_NAME - len(start)] + b"' "
        return ErrorReply(b"ERR unknown command '%b', with args beginning with: %b" % (name, start))

    def _add(self, name: bytes, declared: Command) -> None:
        # Both usual spellings, so that most requests need no change of case.
        self._by_name[name.lower()] = declared
        self._by_name[name.upper()] = declared


def wrong_arity(name: str) -> str:
    return f"ERR wrong number of arguments for '{name}' command"
