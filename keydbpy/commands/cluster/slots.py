"""ASKING, and the subcommands of CLUSTER about one slot: its keys and its move."""

from keydbpy.cluster.cluster import Cluster
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.keyspace.slot_holds import SlotHolds
from keydbpy.protocol.numbers import integer, integer_between, try_integer
from keydbpy.protocol.replies import OK, CommandError, Reply
from keydbpy.slots.slots import Slots
from shards.routing import SLOTS, STRIPES, key_slot


def slot_argument(text: bytes) -> int:
    return integer_between(text, 0, SLOTS - 1, "ERR Invalid or out of range slot")


def lock_of_slot(text: bytes) -> int:
    return 1 << (try_integer(text) or 0) % STRIPES


@command(
    "asking", "", 1, "fast @connection",
    about="Have a node serve the next command from a slot that it is importing.", uses=(Cluster,),
)  # fmt: skip
def asking(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    cluster.require()
    # Inside a transaction it is queued, and by then the transaction has been routed.
    call.client.asking = call.depth == 1
    return OK


@command("cluster|keyslot", "name", 3, "stale", about="Give a key's hash slot.", uses=(Cluster,))
def cluster_keyslot(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    cluster.require()
    return key_slot(args[2])


@command(
    "cluster|countkeysinslot",
    "slot",
    3,
    "stale",
    about="Count this node's keys and dead letters in a slot.",
    uses=(Slots,),
    locks_of_call=lambda slots, call, args: lock_of_slot(args[2]),
)
def cluster_countkeysinslot(slots: Slots, call: Call, args: list[bytes]) -> Reply:
    contents, slot = slots.keeper().contents, integer(args[2])
    if not 0 <= slot < SLOTS:
        raise CommandError("ERR Invalid slot")
    return contents.count(call, slot)


@command(
    "cluster|getkeysinslot",
    "slot count",
    4,
    "stale",
    about="Name some of this node's keys and dead letters in a slot.",
    uses=(Slots,),
    locks_of_call=lambda slots, call, args: lock_of_slot(args[2]),
)
def cluster_getkeysinslot(slots: Slots, call: Call, args: list[bytes]) -> Reply:
    contents, slot, count = slots.keeper().contents, integer(args[2]), integer(args[3])
    if not 0 <= slot < SLOTS or count < 0:
        raise CommandError("ERR Invalid slot or number of keys")
    return contents.names(call, slot, count)


@command(
    "cluster|setslot",
    "slot <IMPORTING node-id | MIGRATING node-id | NODE node-id | STABLE>",
    -4,
    "admin stale no_async_loading may_replicate exclusive",
    about="Open a slot for a move, close it, or give it to a node.",
    uses=(Slots, SlotHolds),
)
def cluster_setslot(slots: Slots, holds: SlotHolds, call: Call, args: list[bytes]) -> Reply:
    keeper = slots.keeper()
    cluster = keeper.cluster
    if cluster.view.primary is not None:
        raise CommandError("ERR Please use SETSLOT only with masters.")
    slot, action = slot_argument(args[2]), (args[3].upper(), len(args))
    if action == (b"STABLE", 4):
        cluster.close_slot(call, slot)
    elif action == (b"NODE", 5):
        cluster.assign_slot(call, slot, args[4])
    elif action in ((b"IMPORTING", 5), (b"MIGRATING", 5)):
        open_slot = cluster.import_slot if action[0] == b"IMPORTING" else cluster.migrate_slot
        open_slot(call, slot, args[4])
        if holds.of(slot) is not None:
            return keeper.safeguard.reply_when_safe(call)
    else:
        raise CommandError(
            "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP"
        )
    return OK
