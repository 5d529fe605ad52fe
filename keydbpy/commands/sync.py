"""The commands that a replica sends to its primary."""

from keydbpy.config.setting import MAX_PORT
from keydbpy.config.settings.replication import is_host
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.journal import Journal
from keydbpy.protocol.numbers import integer, integer_between, try_integer
from keydbpy.protocol.replies import NO_REPLY, OK, SYNTAX_ERROR, CommandError, Reply, to_text
from keydbpy.replication.replica import Introduction
from keydbpy.replication.replication import Replication

_SYNC = "admin noscript no_async_loading no_multi exclusive"


@command(
    "sync",
    "",
    1,
    _SYNC,
    about="Ask for a snapshot and then the stream of writes.",
    uses=(Replication, Journal),
)
def sync(replication: Replication, journal: Journal, call: Call, args: list[bytes]) -> Reply:
    if call.client.kind == "normal":
        _serve(replication, journal, call, b"?", -1)
    return NO_REPLY


@command(
    "psync",
    "replicationid offset [FAILOVER]",
    -3,
    _SYNC,
    about="Ask for the stream of writes from an offset, or else for a snapshot first.",
    uses=(Replication, Journal),
)
def psync(replication: Replication, journal: Journal, call: Call, args: list[bytes]) -> Reply:
    if call.client.kind == "normal":
        next_byte = integer(args[2])
        if len(args) > 3 and args[3].upper() == b"FAILOVER":
            _take_over(replication, call, args[1])
        call.client.extension(Introduction).acknowledges = True
        _serve(replication, journal, call, args[1], next_byte - 1)
    return NO_REPLY


@command(
    "replconf",
    "[option value ...]",
    -1,
    "admin noscript loading stale allow_busy",
    about="Describe a replica to its primary, or report how far it has got.",
    uses=(Replication,),
)
def replconf(replication: Replication, call: Call, args: list[bytes]) -> Reply:
    if len(args) % 2 == 0:
        raise CommandError(SYNTAX_ERROR)
    for position in range(1, len(args), 2):
        option = args[position].lower()
        if option == b"ack":
            _acknowledge(replication, call, args[position + 1 :])
        if option in (b"ack", b"getack"):
            return NO_REPLY
        if call.client.kind != "replica":
            _introduce(call.client.extension(Introduction), args[position], args[position + 1])
    return OK


def _serve(
    replication: Replication, journal: Journal, call: Call, history: bytes, offset: int
) -> None:
    upstream = replication.role.upstream
    if replication.failover.plan is not None:
        raise CommandError("NOMASTERLINK Can't SYNC while failing over")
    if upstream is not None and not upstream.is_up:
        raise CommandError("NOMASTERLINK Can't SYNC while not connected with my master")
    if upstream is not None and journal.position() is None:
        raise CommandError("NOMASTERLINK Can't SYNC while following a KeyDB; promote me first")
    replication.downstream.serve(call, history, offset)


def _take_over(replication: Replication, call: Call, history: bytes) -> None:
    if replication.role.upstream is None:
        raise CommandError("ERR PSYNC FAILOVER can't be sent to a master.")
    if history != replication.feed.history.id:
        raise CommandError("ERR PSYNC FAILOVER replid must match my replid.")
    replication.downstream.check_fit(call.client)
    replication.role.change(call, None)


def _acknowledge(replication: Replication, call: Call, words: list[bytes]) -> None:
    replica = replication.feed.find(call.client.id)
    offset = try_integer(words[0])
    durable = try_integer(words[2]) if len(words) > 2 and words[1].upper() == b"FACK" else -1
    if replica is not None and offset is not None and durable is not None:
        replication.feed.acknowledge(replica, offset, durable)
        replication.waits.review()


def _introduce(traits: Introduction, option: bytes, value: bytes) -> None:
    match option.lower():
        case b"listening-port":
            traits.port = integer_between(value, 0, MAX_PORT)
        case b"ip-address":
            if not is_host(to_text(value)):
                raise CommandError("ERR REPLCONF ip-address is not a host name or an IP address")
            traits.host = to_text(value)
        case b"capa":
            capability = value.lower()
            traits.takes_end_mark |= capability == b"eof"
            traits.takes_new_id |= capability == b"psync2"
            traits.is_keydbpy |= capability == b"keydbpy"
            traits.is_keydb |= capability == b"activeexpire"
        case b"rdb-only":
            traits.wants_snapshot_only = integer_between(value, 0, 1) == 1
        case b"rdb-filter-only":
            parts = value.lower().split()
            if set(parts) - {b"functions"}:
                raise CommandError(
                    f"ERR Unsupported rdb-filter-only option: {to_text(value[:128])}"
                )
            traits.wants_keys, traits.wants_functions = False, bool(parts)
        case b"version":
            # Valkey's, so that its primary can choose a format. All replicas get the same here.
            pass
        case _:
            raise CommandError("ERR Unrecognized REPLCONF option: " + to_text(option[:128]))
