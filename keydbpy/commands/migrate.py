"""MIGRATE.

This is the one handler that does I/O. As in Redis, the keys stay locked until the target has
answered: otherwise a write to one of them could be lost, or a job could run on both servers.
"""

from keydbpy.config.setting import MAX_PORT
from keydbpy.datatypes.value import NO_DEADLINE
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ_DELETE, FoundKeys
from keydbpy.persistence.migration import Channels, Target, raise_first
from keydbpy.persistence.rdb.payload import dump_value
from keydbpy.protocol.numbers import format_integer, integer, try_integer
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply, Status

_FIRST_OPTION = 6
_CREDENTIAL_COUNTS = {b"AUTH": 1, b"AUTH2": 2}
_DEFAULT_TIMEOUT_MS = 1000
_MAX_TIMEOUT_MS = 24 * 3600 * 1000


class _Options:
    def __init__(self, args: list[bytes]) -> None:
        self.copy = False
        self.replace = False
        self.credentials: tuple[bytes, ...] = ()
        self.key_positions = [3]
        position = _FIRST_OPTION
        while position < len(args):
            word = args[position].upper()
            position += 1
            count = _CREDENTIAL_COUNTS.get(word, 0)
            if word == b"COPY":
                self.copy = True
            elif word == b"REPLACE":
                self.replace = True
            elif count and position + count <= len(args):
                self.credentials = tuple(args[position : position + count])
                position += count
            elif word != b"KEYS":
                raise CommandError(SYNTAX_ERROR)
            elif args[3]:
                raise CommandError(
                    "ERR When using MIGRATE KEYS option, the key argument must be set to the "
                    "empty string"
                )
            else:
                self.key_positions = list(range(position, len(args)))
                break


def _key_positions(args: list[bytes]) -> list[int]:
    if len(args) < _FIRST_OPTION:
        return []
    try:
        return _Options(args).key_positions
    except CommandError:
        return [3]


@command(
    "migrate",
    'host port key|"" destination-db timeout [COPY] [REPLACE] '
    "[AUTH password|AUTH2 username password] [KEYS key [key ...]]",
    -6,
    "write @keyspace @dangerous",
    FoundKeys(READ_DELETE, _key_positions),
    about="Move keys to another server.",
)
def migrate(call: Call, args: list[bytes]) -> Reply:
    if call.client.replaying:
        raise CommandError("ERR MIGRATE is not valid in an AOF or a replication stream")
    options = _Options(args)
    timeout_ms = integer(args[5])
    # The target reads the database's number; here it is only checked.
    integer(args[4])
    seconds = (min(timeout_ms, _MAX_TIMEOUT_MS) if timeout_ms > 0 else _DEFAULT_TIMEOUT_MS) / 1000
    restores = _restores(call, [args[position] for position in options.key_positions], options)
    if not restores:
        return Status(b"NOKEY")
    port = try_integer(args[2])
    if port is None or not 0 < port <= MAX_PORT:
        raise CommandError("IOERR error or timeout connecting to the client")
    if not call.engine.journal.commit():
        raise CommandError("MISCONF Errors writing to the AOF file: the keys may not be stored")
    target, channels = Target(args[1], port, options.credentials), call.service(Channels)
    channel = channels.borrow(target, args[4], seconds)
    errors: list[bytes | None] = []
    try:
        channel.exchange(restores, seconds, errors)
    except CommandError:
        channel.close()
        raise
    finally:
        if not options.copy:
            _delete_moved(call, restores, errors)
    channels.give_back(target, channel)
    raise_first(errors)
    return OK


def _restores(call: Call, keys: list[bytes], options: _Options) -> list[list[bytes]]:
    restores = []
    for key in dict.fromkeys(keys):
        value = call.get(key)
        if value is not None:
            deadline = call.deadline(key)
            ttl = 0 if deadline == NO_DEADLINE else max(deadline - call.now(), 1)
            restore = [b"RESTORE", key, format_integer(ttl), dump_value(value)]
            restores.append([*restore, b"REPLACE"] if options.replace else restore)
    return restores


def _delete_moved(call: Call, restores: list[list[bytes]], errors: list[bytes | None]) -> None:
    moved = [restores[index][1] for index, error in enumerate(errors) if error is None]
    for key in moved:
        call.remove(key)
        call.changed(key, events.GENERIC, b"del")
    if moved:
        call.record([b"DEL", *moved])
