"""A worker's event loop: ready descriptors, posted tasks and timers, in turns."""

import logging
from collections import deque
from collections.abc import Callable
from typing import Final

from shards.clock import Clock
from shards.mailbox import Mailbox
from shards.poller import READABLE, best_poller
from shards.timers import NEVER, Timers

log: Final = logging.getLogger("shards")

# A pass through trio's scheduler costs as much as several requests, so a loop that has work
# waits this long for more by itself, and goes back to trio this often.
LINGER_SECONDS: Final = 0.01
TURNS_PER_BURST: Final = 256


class Endpoint:
    """Something with a descriptor that the loop watches."""

    def __init__(self, fd: int) -> None:
        self.fd: Final = fd
        self.interest = 0

    def on_ready(self, events: int) -> None:
        raise NotImplementedError

    def on_turn_end(self) -> None:
        """Called once after `Loop.visit_at_turn_end`."""
        raise NotImplementedError

    def on_fault(self) -> None:
        """One of the other two methods raised. The loop has logged it and goes on."""
        raise NotImplementedError


class Loop:
    """Only `post` and `stop` may be called from other threads."""

    def __init__(self, clock: Clock) -> None:
        self.clock: Final = clock
        self.poller: Final = best_poller()
        self.timers: Final = Timers()
        self.stopping = False
        self.turn_started = clock.monotonic()
        self._mailbox: Final = Mailbox()
        self._endpoints: Final[dict[int, Endpoint]] = {}
        # Shared with the turns inside a task, so that nothing waits behind a long one.
        self._tasks: Final[deque[Callable[[], None]]] = deque()
        self._to_visit: list[Endpoint] = []
        self.poller.change(self._mailbox.fd, 0, READABLE)

    def post(self, task: Callable[[], None]) -> None:
        self._mailbox.post(task)

    def defer(self, task: Callable[[], None]) -> None:
        """From the loop's own thread: run a task later in this turn."""
        self._tasks.append(task)

    def call_later(self, seconds: float, task: Callable[[], None]) -> int:
        return self.timers.add(self.clock.monotonic() + seconds, task)

    def stop(self) -> None:
        self.post(self._note_stop)

    def watch(self, endpoint: Endpoint, interest: int) -> None:
        """Set what `endpoint` waits for; 0 is nothing."""
        if interest == endpoint.interest:
            return
        self.poller.change(endpoint.fd, endpoint.interest, interest)
        endpoint.interest = interest
        if interest:
            self._endpoints[endpoint.fd] = endpoint
        else:
            del self._endpoints[endpoint.fd]

    def visit_at_turn_end(self, endpoint: Endpoint) -> None:
        self._to_visit.append(endpoint)

    def burst(self) -> bool:
        """Take turns while there is work. Returns whether there may be more."""
        timeout = 0.0
        for _ in range(TURNS_PER_BURST):
            if not self.turn(timeout) or self.stopping:
                return False
            timeout = min(LINGER_SECONDS, self.seconds_to_next_timer())
        return True

    def turn(self, timeout: float) -> bool:
        """Serve all that is ready, then write. It may be entered again from inside a task."""
        ready = self.poller.poll(timeout if timeout > 0 and self.may_sleep() else 0.0)
        posted = self._mailbox.take()
        if posted:
            self._tasks.extend(posted)
        self.turn_started = self.clock.monotonic()
        for fd, events in ready:
            endpoint = self._endpoints.get(fd)
            if endpoint is not None:
                try:
                    endpoint.on_ready(events)
                except Exception:
                    _report(endpoint)
        if self.timers.soonest <= self.turn_started:
            self._run_timers()
        while self._tasks:
            run_guarded(self._tasks.popleft())
        self.after_work()
        self._visit()
        return len(ready) > 0 or len(posted) > 0

    def may_sleep(self) -> bool:
        """Ask right before waiting for the poller. False while there are posted tasks."""
        return self._mailbox.doze()

    def after_work(self) -> None:
        """For subclasses: runs between a turn's work and its writes."""

    def seconds_to_next_timer(self) -> float:
        if self.timers.soonest == NEVER:
            return float("inf")
        return max(0.0, self.timers.soonest - self.clock.monotonic())

    def close(self) -> None:
        self._mailbox.close()
        self.poller.close()

    def _run_timers(self) -> None:
        now = self.turn_started
        while (task := self.timers.take_due(now)) is not None:
            run_guarded(task)

    def _visit(self) -> None:
        endpoints = self._to_visit
        self._to_visit = []
        for endpoint in endpoints:
            try:
                endpoint.on_turn_end()
            except Exception:
                _report(endpoint)

    def _note_stop(self) -> None:
        self.stopping = True


def run_guarded(task: Callable[[], None]) -> None:
    try:
        task()
    except Exception:
        log.exception("a task failed")


def _report(endpoint: Endpoint) -> None:
    log.exception("closing a connection after an internal error")
    endpoint.on_fault()
