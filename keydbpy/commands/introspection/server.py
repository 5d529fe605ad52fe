"""INFO, TIME, MONITOR and LOLWUT."""

from keydbpy import __version__
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.observe.monitor import Monitors
from keydbpy.observe.report import report
from keydbpy.protocol.numbers import format_integer, integer
from keydbpy.protocol.replies import NO_REPLY, OK, CommandError, Reply, Verbatim, to_text
from keydbpy.runtime.info import Info


@command(
    "info",
    "[section [section ...]]",
    -1,
    "loading stale @dangerous",
    about="Return the server's state and statistics.",
    uses=(Info,),
)
def info(sections: Info, call: Call, args: list[bytes]) -> Reply:
    asked = {to_text(arg.lower()) for arg in args[1:]}
    return Verbatim(report(sections, asked or {"default"}))


@command("time", "", 1, "loading stale fast", about="Return Unix seconds and microseconds.")
def time(call: Call, args: list[bytes]) -> Reply:
    return [format_integer(part) for part in divmod(call.clock.now_us(), 1_000_000)]


@command(
    "monitor",
    "",
    1,
    "admin noscript loading stale",
    about="Watch every command that runs.",
    uses=(Monitors,),
)
def monitor(monitors: Monitors, call: Call, args: list[bytes]) -> Reply:
    if call.depth > 1:
        raise CommandError("ERR MONITOR isn't allowed for DENY BLOCKING client")
    if call.client in monitors or call.client.kind != "normal":
        return NO_REPLY
    monitors.add(call.client)
    return OK


@command("lolwut", "[VERSION version]", -1, "readonly fast", about="Return the server's version.")
def lolwut(call: Call, args: list[bytes]) -> Reply:
    if len(args) > 2 and args[1].upper() == b"VERSION":
        integer(args[2])
    return Verbatim(f"keydbpy ver. {__version__}\n".encode())
