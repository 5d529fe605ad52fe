"""Roles, and waiting for replicas."""

from functools import partial

from keydbpy.commands.arguments import whole_timeout
from keydbpy.config.setting import MAX_PORT
from keydbpy.config.settings.cluster import CLUSTER_ENABLED
from keydbpy.config.settings.replication import REPLICAOF, Address, is_host
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.persistence.persistence import Persistence
from keydbpy.protocol.numbers import integer, integer_between, non_negative
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply, Status, to_text
from keydbpy.replication.failover import Plan
from keydbpy.replication.replication import Replication
from keydbpy.replication.report import role_reply
from keydbpy.replication.waits import Goal

_ROLE_CHANGE = "admin noscript stale no_async_loading exclusive"


@command(
    "slaveof",
    "host port | NO ONE",
    3,
    _ROLE_CHANGE,
    about="The older name of `REPLICAOF`.",
    uses=(Replication,),
)
@command(
    "replicaof",
    "host port | NO ONE",
    3,
    _ROLE_CHANGE,
    about="Follow a primary, or stop following and become one.",
    uses=(Replication,),
)
def replicaof(replication: Replication, call: Call, args: list[bytes]) -> Reply:
    _refuse_in_cluster(call, "REPLICAOF not allowed in cluster mode.")
    if replication.failover.plan is not None:
        raise CommandError("ERR REPLICAOF not allowed while failing over.")
    if call.client.kind in ("replica", "master"):
        raise CommandError("ERR Command is not valid when client is a replica.")
    primary = None
    if (args[1].upper(), args[2].upper()) != (b"NO", b"ONE"):
        port = integer_between(args[2], 0, MAX_PORT, "ERR Invalid master port")
        primary = Address(to_text(args[1]), port)
        if not is_host(primary.host):
            raise CommandError("ERR Invalid master host")
    if str(primary).lower() == str(call.config[REPLICAOF]).lower():
        return OK if primary is None else Status(b"OK Already connected to specified master")
    # At once, for a CONFIG REWRITE in the same transaction. The role changes when that ends.
    call.config.set(REPLICAOF, primary)
    call.after_commit(partial(replication.role.change, call, primary))
    return OK


@command(
    "role",
    "",
    1,
    "noscript loading stale fast @admin @dangerous",
    about="Say whether this is a primary or a replica, and how far the stream has got.",
    uses=(Replication,),
)
def role(replication: Replication, call: Call, args: list[bytes]) -> Reply:
    return role_reply(replication)


@command(
    "wait",
    "numreplicas timeout",
    3,
    "@connection",
    about="Wait until this connection's writes have reached enough replicas.",
    uses=(Replication,),
)
def wait(replication: Replication, call: Call, args: list[bytes]) -> Reply:
    if replication.role.upstream is not None:
        raise CommandError(
            "ERR WAIT cannot be used with replica instances. Please also note that since Redis "
            "4.0 if a replica is configured to be writable (which is not the default) writes to "
            "replicas are just local and are not propagated."
        )
    goal = Goal(call.origin.write_offset, integer(args[1]))
    return replication.waits.wait(call, goal, whole_timeout(call, args[2]))


@command(
    "waitaof",
    "numlocal numreplicas timeout",
    4,
    "noscript @connection",
    about="Wait until this connection's writes are synced to enough AOFs.",
    uses=(Replication, Persistence),
)
def waitaof(
    replication: Replication, persistence: Persistence, call: Call, args: list[bytes]
) -> Reply:
    local, replicas = integer_between(args[1], 0, 1), non_negative(args[2])
    timeout = whole_timeout(call, args[3])
    if replication.role.upstream is not None:
        raise CommandError(
            "ERR WAITAOF cannot be used with replica instances. Please also note that writes to "
            "replicas are just local and are not propagated."
        )
    if local and not persistence.aof_enabled():
        raise CommandError(
            "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."
        )
    goal = Goal(call.origin.write_offset, replicas, durable=True, local=local)
    return replication.waits.wait(call, goal, timeout)


@command(
    "failover",
    "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
    -1,
    "admin noscript stale exclusive",
    about="Pause writes, let a replica catch up, and swap roles with it.",
    uses=(Replication,),
)
def failover(replication: Replication, call: Call, args: list[bytes]) -> Reply:
    _refuse_in_cluster(
        call, "FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead."
    )
    if len(args) == 2 and args[1].upper() == b"ABORT":
        if replication.failover.plan is None:
            raise CommandError("ERR No failover in progress.")
        call.after_commit(partial(replication.failover.abort, call, "FAILOVER ABORT was sent"))
        return OK
    plan = _failover_plan(call, args[1:])
    _check_plan(replication, plan)
    call.after_commit(partial(replication.failover.start, call, plan))
    return OK


def _refuse_in_cluster(call: Call, message: str) -> None:
    if call.config[CLUSTER_ENABLED]:
        raise CommandError(f"ERR {message}")


def _failover_plan(call: Call, words: list[bytes]) -> Plan:
    target, timeout, force = None, 0, False
    while words:
        option = words[0].upper()
        if option == b"TIMEOUT" and len(words) > 1 and not timeout:
            timeout, words = integer(words[1]), words[2:]
            if timeout <= 0:
                raise CommandError("ERR FAILOVER timeout must be greater than 0")
        elif option == b"TO" and len(words) > 2 and target is None:
            target, words = Address(to_text(words[1]), integer(words[2])), words[3:]
        elif option == b"FORCE" and not force:
            force, words = True, words[1:]
        else:
            raise CommandError(SYNTAX_ERROR)
    deadline = call.clock.monotonic() + timeout / 1000 if timeout else float("inf")
    return Plan(target, deadline, force)


def _check_plan(replication: Replication, plan: Plan) -> None:
    replicas = {one.address: one for one in replication.feed.replicas}
    if replication.failover.plan is not None:
        raise CommandError("ERR FAILOVER already in progress.")
    if replication.role.upstream is not None:
        raise CommandError("ERR FAILOVER is not valid when server is a replica.")
    if not replicas:
        raise CommandError("ERR FAILOVER requires connected replicas.")
    if plan.force and (plan.target is None or plan.deadline == float("inf")):
        raise CommandError(
            "ERR FAILOVER with force option requires both a timeout and target HOST and IP."
        )
    if plan.target is not None:
        if plan.target not in replicas:
            raise CommandError("ERR FAILOVER target HOST and PORT is not a replica.")
        if not replicas[plan.target].online:
            raise CommandError("ERR FAILOVER target replica is not online.")
