"""Runs a `Loop` under trio, on a thread of its own."""

import threading

import trio

from shards.loop import Loop


async def drive(loop: Loop) -> None:
    """Run the loop until it is stopped, and sleep in trio whenever it has nothing to do."""
    while not loop.stopping:
        if loop.burst() or loop.stopping or not loop.may_sleep():
            await trio.lowlevel.checkpoint()
            continue
        with trio.move_on_after(loop.seconds_to_next_timer()):
            await trio.lowlevel.wait_readable(loop.poller.fileno())


def start_thread(loop: Loop, name: str) -> threading.Thread:
    # A daemon, so that a task that never returns cannot keep the process from exiting.
    thread = threading.Thread(target=trio.run, args=(drive, loop), name=name, daemon=True)
    thread.start()
    return thread
