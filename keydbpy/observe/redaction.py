"""Takes passwords out of a command before anyone else sees it."""

from collections.abc import Iterable

from keydbpy.config.setting import DECLARED
from keydbpy.engine.command import Command

_REDACTED = b"(redacted)"
# By command: where its options start, and how many secret words follow each of them.
_SECRET_OPTIONS = {"hello": (1, {b"AUTH": 2}), "migrate": (6, {b"AUTH": 1, b"AUTH2": 2})}


def redacted(command: Command, args: list[bytes]) -> list[bytes]:
    hidden = set(_secret_positions(command.name, args))
    if not hidden:
        return args
    return [_REDACTED if position in hidden else arg for position, arg in enumerate(args)]


def _secret_positions(name: str, args: list[bytes]) -> Iterable[int]:
    if name == "auth":
        return range(1, len(args))
    if name == "acl|setuser":
        return range(2, len(args))
    if name == "acl|dryrun":
        return range(4, len(args))
    if name == "config|set":
        return _secret_settings(args)
    if name in _SECRET_OPTIONS:
        start, options = _SECRET_OPTIONS[name]
        return [
            position + offset
            for position in range(start, len(args))
            for offset in range(1, options.get(args[position].upper(), 0) + 1)
        ]
    return ()


def _secret_settings(args: list[bytes]) -> Iterable[int]:
    """After a misspelt name or a missing word, anything may be a password."""
    for position in range(2, len(args), 2):
        setting = DECLARED.get(args[position].decode("latin-1").lower())
        if setting is None or len(args) % 2:
            yield from range(position + 1, len(args))
            return
        if setting.secret:
            yield position + 1
