"""The subcommands of CLUSTER that take and give up slots, without moving any key."""

from keydbpy.cluster.cluster import Cluster
from keydbpy.commands.cluster.nodes import CHANGES_CLUSTER
from keydbpy.commands.cluster.slots import slot_argument
from keydbpy.engine.call import Call
from keydbpy.engine.catalog import wrong_arity
from keydbpy.engine.command import command
from keydbpy.protocol.replies import OK, CommandError, Reply, to_text

_USES = (Cluster,)
_SLOTS = "slot [slot ...]"
_RANGES = "first last [first last ...]"


@command(
    "cluster|addslotsrange", _RANGES, -4, CHANGES_CLUSTER, about="Take runs of slots.", uses=_USES
)
@command(
    "cluster|addslots", _SLOTS, -3, CHANGES_CLUSTER, about="Take slots with no owner.", uses=_USES
)
def add_slots(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().changing(call) as operator:
        operator.slots.add(_ranges(args))
    return OK


@command(
    "cluster|delslotsrange",
    _RANGES,
    -4,
    CHANGES_CLUSTER,
    about="Forget who owns runs of slots, on this node.",
    uses=_USES,
)
@command(
    "cluster|delslots",
    _SLOTS,
    -3,
    CHANGES_CLUSTER,
    about="Forget who owns slots, on this node.",
    uses=_USES,
)
def delete_slots(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().changing(call) as operator:
        operator.slots.delete(_ranges(args))
    return OK


@command(
    "cluster|flushslots", "", 2, CHANGES_CLUSTER, about="Give up an empty node's slots.", uses=_USES
)
def flush_slots(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    with cluster.node().changing(call) as operator:
        if call.keyspace.size(0):
            raise CommandError("ERR DB must be empty to perform CLUSTER FLUSHSLOTS.")
        operator.slots.flush()
    return OK


def _ranges(args: list[bytes]) -> list[tuple[int, int]]:
    word = to_text(args[1].lower())
    if word.endswith("range") and len(args) % 2:
        raise CommandError(wrong_arity(f"cluster|{word}"))
    slots = [slot_argument(text) for text in args[2:]]
    firsts, lasts = (slots[::2], slots[1::2]) if word.endswith("range") else (slots, slots)
    return list(zip(firsts, lasts, strict=True))
