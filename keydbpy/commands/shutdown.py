"""SHUTDOWN."""

from keydbpy.cluster.cluster import Cluster
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.protocol.replies import SYNTAX_ERROR, CommandError, ErrorReply, Reply
from keydbpy.runtime.shutdown import Shutdown

_OPTIONS = {b"NOSAVE", b"SAVE", b"NOW", b"FORCE", b"SAFE", b"FAILOVER"}
_FAILED = ErrorReply("ERR Errors trying to SHUTDOWN. Check logs.")


def _flags_of_shutdown(ending: Shutdown, cluster: Cluster, call: Call, args: list[bytes]) -> int:
    """Saving needs the locks, which a busy script will not give up."""
    no_save = any(word.upper() == b"NOSAVE" for word in args[1:])
    return flag.ADMIN | flag.LOADING | flag.STALE | (flag.ALLOW_BUSY if no_save else 0)


@command(
    "shutdown",
    "[NOSAVE|SAVE] [NOW] [FORCE] [SAFE] [ABORT]",
    -1,
    "admin noscript loading stale no_multi allow_busy",
    about="Flush the AOF, save if so configured, and exit.",
    uses=(Shutdown, Cluster),
    flags_of_call=_flags_of_shutdown,
)
def shutdown(ending: Shutdown, cluster: Cluster, call: Call, args: list[bytes]) -> Reply:
    words = {word.upper() for word in args[1:]}
    if words == {b"ABORT"}:
        raise CommandError("ERR No shutdown in progress.")
    if not words <= _OPTIONS or {b"NOSAVE", b"SAVE"} <= words:
        raise CommandError(SYNTAX_ERROR)
    if b"FAILOVER" in words and cluster.enabled:
        raise CommandError("ERR SHUTDOWN FAILOVER is refused: send CLUSTER FAILOVER to a replica")
    if b"FAILOVER" in words:
        raise CommandError("ERR SHUTDOWN FAILOVER is only supported in cluster mode.")
    if b"SAFE" in words and b"FORCE" not in words and cluster.view.own_slots:
        raise CommandError("ERR Not shutting down: this node is the primary of slots")
    pending = call.suspend(0, lambda: _FAILED)
    ending.request(words, pending.time_out)
    return pending
