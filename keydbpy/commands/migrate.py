"""MIGRATE."""

from keydbpy.config.setting import MAX_PORT
from keydbpy.config.settings.cluster import CLUSTER_ENABLED
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import READ_DELETE, FoundKeys
from keydbpy.migration.channels import Target
from keydbpy.migration.migrations import Migrations
from keydbpy.migration.shipment import Order
from keydbpy.protocol.numbers import integer, try_integer
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, Reply, Status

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
    uses=(Migrations,),
)
def migrate(migrations: Migrations, call: Call, args: list[bytes]) -> Reply:
    if call.client.replaying:
        raise CommandError("ERR MIGRATE is not valid in an AOF or a replication stream")
    options = _Options(args)
    timeout_ms = integer(args[5])
    # The target reads the database's number; here it is only checked.
    integer(args[4])
    seconds = (min(timeout_ms, _MAX_TIMEOUT_MS) if timeout_ms > 0 else _DEFAULT_TIMEOUT_MS) / 1000
    port = try_integer(args[2]) or 0
    target = Target(args[1], port, options.credentials)
    in_cluster = call.config[CLUSTER_ENABLED]
    order = Order(target, args[4], seconds, options.copy, options.replace, in_cluster)
    shipment = migrations.pack(call, [args[position] for position in options.key_positions], order)
    if not shipment.parcels:
        return Status(b"NOKEY")
    if not 0 < port <= MAX_PORT:
        raise CommandError("IOERR error or timeout connecting to the client")
    return migrations.start(call, shipment)
