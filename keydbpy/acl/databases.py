"""The rules that keep a user to some databases, and the databases that one call needs."""

from typing import Final

from keydbpy.engine import flags as flag
from keydbpy.engine.client import Client
from keydbpy.engine.command import BY_INDEX, Command
from keydbpy.protocol.numbers import try_integer

# Which arguments are databases.
_NAMED: Final = {"select": slice(1, 2), "swapdb": slice(1, 3), "move": slice(2, 3)}
_IN_EVERY_DATABASE: Final = ("flushall", "job|rewind")


class _Queued:
    """A client's extension: where the SELECTs in its transaction will have led."""

    def __init__(self) -> None:
        self.db: int | None = None


def forbidden_database(
    allowed: frozenset[int], command: Command, args: list[bytes], db: int | None
) -> bytes | None:
    """The argument that names one, or the command's name if it is `db` or all of them."""
    for word in _named(command, args):
        number = try_integer(word)
        if number is not None and number not in allowed:
            return word
    needs_own = db is not None and command.name != "swapdb" and _touches_data(command)
    if command.name in _IN_EVERY_DATABASE or (needs_own and db not in allowed):
        return command.name.encode()
    return None


def database_for(client: Client) -> int:
    """Where the client's next command will run."""
    transaction = client.transaction
    if transaction is None or BY_INDEX[client.last_command].runs_queued:
        return client.db
    queued = client.extension(_Queued)
    if not transaction.queued or queued.db is None:
        queued.db = client.db
    elif transaction.queued[-1][0].name == "select":
        selected = try_integer(transaction.queued[-1][1][1])
        queued.db = queued.db if selected is None else selected
    return queued.db


def _named(command: Command, args: list[bytes]) -> list[bytes]:
    if command.name == "copy":
        return [args[at + 1] for at in range(3, len(args) - 1) if args[at].upper() == b"DB"]
    return args[_NAMED[command.name]] if command.name in _NAMED else []


def _touches_data(command: Command) -> bool:
    has_keys = any("not_key" not in spec.access for spec in command.key_specs)
    uses_data = command.flags & (flag.READONLY | flag.WRITE) or "keyspace" in command.categories
    return has_keys or bool(uses_data)
