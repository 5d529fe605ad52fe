"""Snapshots and AOF rewrites, on request."""

from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.persistence.persistence import Persistence
from keydbpy.persistence.saver import Saver
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, ErrorReply, Reply, Status

_BACKGROUND = "admin noscript no_async_loading exclusive"
_ALREADY_SAVING = "ERR Background save already in progress"


@command(
    "save",
    "",
    1,
    f"{_BACKGROUND} no_multi",
    about="Save a snapshot, and wait for it.",
    uses=(Persistence,),
)
def save(persistence: Persistence, call: Call, args: list[bytes]) -> Reply:
    saver = persistence.saver
    if saver.busy:
        raise CommandError(_ALREADY_SAVING)
    pending = call.suspend(0, lambda: ErrorReply("ERR the save goes on in the background"))

    def answer(problem: str | None) -> None:
        pending.resolve(OK if problem is None else ErrorReply(f"ERR saving failed: {problem}"))

    saver.request(call, answer)
    return pending


@command(
    "bgsave",
    "[SCHEDULE|CANCEL]",
    -1,
    _BACKGROUND,
    about="Save a snapshot in the background, or stop doing so.",
    uses=(Persistence,),
)
def bgsave(persistence: Persistence, call: Call, args: list[bytes]) -> Reply:
    options = [word.upper() for word in args[1:]]
    if options == [b"CANCEL"]:
        return _cancel(persistence.saver)
    if options not in ([], [b"SCHEDULE"]):
        raise CommandError(SYNTAX_ERROR)
    if not persistence.saver.request(call):
        raise CommandError(_ALREADY_SAVING)
    return Status(b"Background saving " + _outcome(call))


@command(
    "bgrewriteaof",
    "",
    1,
    _BACKGROUND,
    about="Rewrite the AOF in the background.",
    uses=(Persistence,),
)
def bgrewriteaof(persistence: Persistence, call: Call, args: list[bytes]) -> Reply:
    rewriter = persistence.rewriter
    if rewriter.is_busy():
        raise CommandError("ERR Background append only file rewriting already in progress")
    rewriter.request()
    return Status(b"Background append only file rewriting " + _outcome(call))


@command(
    "lastsave",
    "",
    1,
    "loading stale fast @admin @dangerous",
    about="Give the Unix time of the last snapshot, or else of the server's start.",
    uses=(Persistence,),
)
def lastsave(persistence: Persistence, call: Call, args: list[bytes]) -> Reply:
    return persistence.saver.last_save


def _cancel(saver: Saver) -> Reply:
    if saver.unschedule():
        return Status(b"Scheduled background saving cancelled")
    if not saver.withdraw():
        raise CommandError("ERR Background saving is currently not in progress or scheduled")
    return Status(b"Background saving cancelled")


def _outcome(call: Call) -> bytes:
    return b"scheduled" if call.depth > 1 else b"started"
