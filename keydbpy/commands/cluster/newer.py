"""The subcommands of CLUSTER that came after Redis 7.2. ACL rules may name them."""

from keydbpy.cluster.cluster import Cluster
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.protocol.replies import CommandError, Reply

_ATOMIC = "atomic slot migration is not supported: move slots with CLUSTER SETSLOT and MIGRATE"
_ADMIN = "admin stale no_async_loading"
# Each with its traits and the reason.
_REFUSED = {
    "cancelslotmigrations": (_ADMIN, _ATOMIC),
    "getslotmigrations": (_ADMIN, _ATOMIC),
    "migrateslots": (_ADMIN, _ATOMIC),
    "migration": (_ADMIN, _ATOMIC),
    "syncslots": (_ADMIN, _ATOMIC),
    "flushslot": (_ADMIN, "use CLUSTER GETKEYSINSLOT and DEL"),
    "slot-stats": ("stale", "only a slot's keys are counted: use CLUSTER COUNTKEYSINSLOT"),
}


def refuse(cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    cluster.require()
    word = args[1].lower().decode()
    raise CommandError(f"ERR CLUSTER {word.upper()} is refused: {_REFUSED[word][1]}")


def _declare() -> None:
    for word, (traits, _) in _REFUSED.items():
        command(f"cluster|{word}", "", -2, traits, about="Refused.", uses=(Cluster,))(refuse)


_declare()
