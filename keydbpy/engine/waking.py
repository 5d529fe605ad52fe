"""Serves the clients that a unit has unblocked, before it lets go of its locks."""

from collections.abc import Callable

from keydbpy.engine.blocking import LineName, Waiter
from keydbpy.engine.call import STILL_BLOCKED, Call
from keydbpy.engine.client import Client
from keydbpy.engine.command import Command
from keydbpy.engine.entrance import Entrance
from keydbpy.engine.pending import Pending
from keydbpy.protocol.replies import Reply

Run = Callable[[Client, Command, list[bytes]], Reply]


def serve_waiters(call: Call, entrance: Entrance, run: Run) -> None:
    """The unit has been committed. This costs as much as the clients served, not those waiting."""
    unit = call.unit
    while (ready := unit.ready) is not None:
        unit.ready = None
        for db, key in ready:
            for name in call.blocking.lines_at(db, key):
                _serve_line(call, entrance, run, key, name)
            call.commit()


def _serve_line(call: Call, entrance: Entrance, run: Run, key: bytes, name: LineName) -> None:
    db, kind, _ = name
    while (first := call.blocking.first_in(key, name)) is not None:
        waiter, pending = first
        call.as_server(db)
        if not (isinstance(call.find(key), kind) or waiter.wake_on_removal):
            return
        if not entrance.can_reach(waiter.needs, waiter.keys):
            # To wait here, for a lock or for a key in transit, could close a circle of waits.
            call.blocking.defer(db, key)
            return
        if not _serve(call, run, waiter, pending):
            return
        call.blocking.remove(waiter)


def _serve(call: Call, run: Run, waiter: Waiter, pending: Pending) -> bool:
    """Run a blocked command again, as a record of its own. False if it is still blocked."""
    client = waiter.client
    # A timeout waits for the outcome.
    with pending.lock:
        if pending.done or client.link.has_left():
            return True
        reply: Reply = client.user.refusal(client, waiter.command, waiter.args)
        if reply is None:
            call.origin = client
            call.retrying = True
            try:
                reply = run(client, waiter.command, waiter.args)
            finally:
                call.retrying = False
            call.commit()
        if reply is STILL_BLOCKED:
            return False
        pending.done = True
    pending.deliver(reply)
    return True
