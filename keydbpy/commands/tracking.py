"""CLIENT TRACKING and its kin, for client-side caches."""

from itertools import combinations

from keydbpy.commands.arguments import switch
from keydbpy.commands.client import OWN
from keydbpy.engine.call import Call
from keydbpy.engine.clients import Clients
from keydbpy.engine.command import command
from keydbpy.observe.tracking import Tracker, Tracking
from keydbpy.protocol.numbers import integer
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply, SetReply, to_text

# For one client. Each is compared with all the others.
MAX_PREFIXES = 256
_REENABLE = (
    "before disabling tracking for this client, and then re-enabling it with a different mode."
)


@command(
    "client|tracking",
    "<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] "
    "[OPTOUT] [NOLOOP]",
    -3,
    OWN,
    about="Be told when keys that the connection has read are changed.",
    uses=(Tracking, Clients),
)
def client_tracking(tracking: Tracking, clients: Clients, call: Call, args: list[bytes]) -> Reply:
    tracker = _parse_options(clients, call, args[3:])
    if not switch(args[2]):
        tracking.stop(call.client)
        return OK
    current = tracking.tracker_of(call.client)
    _check_modes(tracker, current)
    if tracker.broadcast:
        tracker.prefixes = _merged_prefixes(current.prefixes if current else [], tracker.prefixes)
    tracking.start(tracker)
    return OK


@command(
    "client|caching",
    "<YES | NO>",
    3,
    OWN,
    about="Say whether to track the next command's keys.",
    uses=(Tracking,),
)
def client_caching(tracking: Tracking, call: Call, args: list[bytes]) -> Reply:
    tracker = tracking.tracker_of(call.client)
    if tracker is None:
        raise CommandError(
            "ERR CLIENT CACHING can be called only when the client is in tracking mode with "
            "OPTIN or OPTOUT mode enabled"
        )
    wanted = switch(args[2], b"YES", b"NO")
    if not (tracker.opt_in if wanted else tracker.opt_out):
        word, mode = ("YES", "OPTIN") if wanted else ("NO", "OPTOUT")
        raise CommandError(
            f"ERR CLIENT CACHING {word} is only valid when tracking is enabled in {mode} mode."
        )
    tracker.default_reversed = True
    return OK


@command(
    "client|getredir",
    "",
    2,
    OWN,
    about="Return the id that invalidations are sent to.",
    uses=(Tracking,),
)
def client_getredir(tracking: Tracking, call: Call, args: list[bytes]) -> Reply:
    tracker = tracking.tracker_of(call.client)
    return tracker.redirect if tracker else -1


@command(
    "client|trackinginfo", "", 2, OWN, about="Describe the connection's tracking.", uses=(Tracking,)
)
def client_trackinginfo(tracking: Tracking, call: Call, args: list[bytes]) -> Reply:
    tracker = tracking.tracker_of(call.client)
    if tracker is None:
        return {"flags": SetReply(["off"]), "redirect": -1, "prefixes": []}
    states = {
        "on": True,
        "bcast": tracker.broadcast,
        "optin": tracker.opt_in,
        "caching-yes": tracker.opt_in and tracker.default_reversed,
        "optout": tracker.opt_out,
        "caching-no": tracker.opt_out and tracker.default_reversed,
        "noloop": tracker.no_loop,
        "broken_redirect": tracker.redirect_broken,
    }
    return {
        "flags": SetReply([name for name, holds in states.items() if holds]),
        "redirect": tracker.redirect,
        "prefixes": sorted(tracker.prefixes),
    }


def _parse_options(clients: Clients, call: Call, options: list[bytes]) -> Tracker:
    tracker = Tracker(call.client)
    words = iter(options)
    for word in words:
        option = word.upper()
        if option == b"BCAST":
            tracker.broadcast = True
        elif option == b"OPTIN":
            tracker.opt_in = True
        elif option == b"OPTOUT":
            tracker.opt_out = True
        elif option == b"NOLOOP":
            tracker.no_loop = True
        elif option not in (b"PREFIX", b"REDIRECT") or (value := next(words, None)) is None:
            raise CommandError(SYNTAX_ERROR)
        elif option == b"PREFIX":
            tracker.prefixes.append(value)
        elif tracker.redirect:
            raise CommandError("ERR A client can only redirect to a single other client")
        else:
            tracker.redirect = integer(value)
            if clients.find(tracker.redirect) is None:
                raise CommandError("ERR The client ID you want redirect to does not exist")
    return tracker


def _check_modes(tracker: Tracker, current: Tracker | None) -> None:
    if tracker.prefixes and not tracker.broadcast:
        raise CommandError("ERR PREFIX option requires BCAST mode to be enabled")
    if current and current.broadcast != tracker.broadcast:
        raise CommandError(f"ERR You can't switch BCAST mode on/off {_REENABLE}")
    if tracker.broadcast and (tracker.opt_in or tracker.opt_out):
        raise CommandError("ERR OPTIN and OPTOUT are not compatible with BCAST")
    if tracker.opt_in and tracker.opt_out:
        raise CommandError("ERR You can't specify both OPTIN mode and OPTOUT mode")
    if current and ((tracker.opt_in and current.opt_out) or (tracker.opt_out and current.opt_in)):
        raise CommandError(f"ERR You can't switch OPTIN/OPTOUT mode {_REENABLE}")


def _merged_prefixes(old: list[bytes], new: list[bytes]) -> list[bytes]:
    if len(old) + len(new) > MAX_PREFIXES:
        raise CommandError(f"ERR a client can track {MAX_PREFIXES} prefixes at most")
    for prefix in new:
        for other in old:
            _refuse_overlap(prefix, other, "an existing")
    for prefix, other in combinations(new, 2):
        _refuse_overlap(prefix, other, "another provided")
    return list(dict.fromkeys(old + (new or [b""])))


def _refuse_overlap(prefix: bytes, other: bytes, which: str) -> None:
    if prefix.startswith(other) or other.startswith(prefix):
        raise CommandError(
            f"ERR Prefix '{to_text(prefix)}' overlaps with {which} prefix '{to_text(other)}'. "
            "Prefixes for a single client must not overlap."
        )
