"""Cluster mode and modules, answered as by a Redis server that has neither."""

from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.protocol.replies import CommandError, Reply

NO_CLUSTER = "ERR This instance has cluster support disabled"
_REFUSED = "Refused: there is no cluster mode."
_CHANGES_CLUSTER = "admin stale no_async_loading"
_CHANGES_MODULES = "admin noscript no_async_loading"

# By traits, each subcommand's arity. ACL rules may name any of them.
_CLUSTER_SUBCOMMANDS = {
    "stale": {
        "info": 2, "links": 2, "myid": 2,
        "myshardid": 2, "nodes": 2, "slot-stats": -4,
    },
    "loading stale": {"help": 2, "shards": 2, "slots": 2},
    "admin stale": {"count-failure-reports": 3, "replicas": 3, "slaves": 3},
    "admin noscript stale": {"reset": -2},
    _CHANGES_CLUSTER: {
        "addslots": -3, "addslotsrange": -4, "bumpepoch": 2, "delslots": -3, "delslotsrange": -4,
        "failover": -2, "flushslots": 2, "forget": 3, "meet": -4, "replicate": 3, "saveconfig": 2,
        "set-config-epoch": 3, "cancelslotmigrations": 2, "flushslot": -3,
        "getslotmigrations": 2, "migrateslots": -4, "migration": -4, "syncslots": -3,
    },
}  # fmt: skip


def no_cluster(call: Call, args: list[bytes]) -> Reply:
    raise CommandError(NO_CLUSTER)


@command("module|list", "", 2, "admin noscript", about="List the modules, of which there are none.")
def module_list(call: Call, args: list[bytes]) -> Reply:
    return []


@command("module|load", "path [arg ...]", -3, _CHANGES_MODULES, about="Refused.")
@command("module|loadex", "path [arg ...]", -3, _CHANGES_MODULES, about="Refused.")
@command("module|unload", "name", 3, _CHANGES_MODULES, about="Refused.")
def no_modules(call: Call, args: list[bytes]) -> Reply:
    raise CommandError("ERR MODULE command not allowed. This server cannot load modules.")


def _declare_cluster() -> None:
    for traits, arities in _CLUSTER_SUBCOMMANDS.items():
        for word, arity in arities.items():
            command(f"cluster|{word}", "", arity, traits, about=_REFUSED)(no_cluster)


_declare_cluster()
