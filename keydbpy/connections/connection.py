"""One client's connection: read, run every complete request, write once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from keydbpy.connections.limits import Limits
from keydbpy.connections.link import ConnectionLink
from keydbpy.connections.outbox import Outbox
from keydbpy.connections.transport import Transport
from keydbpy.engine.client import Client
from keydbpy.engine.command import BY_INDEX
from keydbpy.engine.gates import PARKED, NotYet
from keydbpy.engine.pending import Pending
from keydbpy.engine.prefetching import prefetch_keys
from keydbpy.protocol.encoder import write_reply
from keydbpy.protocol.parser import ProtocolError, RequestParser
from keydbpy.protocol.replies import ErrorReply, Push, Reply, Several
from keydbpy.protocol.wire import OverLimitError
from keydbpy.runtime.worker import Worker
from shards.loop import Endpoint
from shards.poller import READABLE, WRITABLE

# No less than a TLS record, so that a read leaves nothing hidden from the poller.
_READ_SIZE: Final = 16 * 1024
_MAX_READ_SIZE: Final = 1024 * 1024
# One connection's share of a turn.
_REQUESTS_PER_TURN: Final = 1024
# With this much unsent, a client's further requests wait until it has read some.
_OUTPUT_PAUSE: Final = 16 * 1024 * 1024
# Unserved input before authentication. It is also the lowest client-query-buffer-limit.
_GUEST_MAX_INPUT: Final = 1024 * 1024

_UNSTORED: Final = ErrorReply(
    "MISCONF Errors writing to the AOF file: the latest writes are not stored"
)


class Connection(Endpoint):
    """Used by its worker alone. Other threads reach it through its `ConnectionLink`."""

    def __init__(self, worker: Worker, transport: Transport, client: Client, limits: Limits):
        super().__init__(transport.fd)
        self.worker: Final = worker
        self.transport: Final = transport
        self.client: Final = client
        self.parser: Final = RequestParser()
        self.outbox: Final = Outbox()
        # No more requests run; the connection closes once its output is sent.
        self.hanging_up = False
        # Its output gets one chance to leave.
        self.dropped = False
        self.closed = False
        self._limits: Final = limits
        self._journal: Final = worker.engine.journal
        self._held_request: list[bytes] | None = None
        # A bound on the size of the requests that have arrived whole and have yet to end.
        self._longest_request = 0
        # Inside a command, or waiting for a lock, a gate, a late reply or the next turn.
        self._suspended = False
        self._postponed = False
        self._output_full = False
        self._input_ended = False
        self._will_write = False
        # Mail or a late reply is unsent: another client's unit, of any age, made it.
        self._has_news = False
        # From a command's `Pending` until its reply is written.
        self._pending: Pending | None = None
        self._timer = 0
        self._soft_limit_timer = 0
        self._on_drained: Callable[[], None] | None = None
        client.link = ConnectionLink(self)

    def open(self) -> None:
        self.worker.watch(self, READABLE)
        for listener in self.worker.engine.hooks.client_opened.listeners:
            refusal = listener(self.client)
            if refusal is not None:
                self._reply(refusal)
                self.hang_up()
                return

    def on_ready(self, events: int) -> None:
        self.client.last_active = self.worker.turn_started
        if events != WRITABLE and not self._input_ended:
            self._read()
        self._write_at_turn_end()

    def _read(self) -> None:
        parser = self.parser
        try:
            data = self.transport.read(min(max(parser.wanted(), _READ_SIZE), _MAX_READ_SIZE))
        except OSError:
            data = b""
        if data is None:
            return
        if not data:
            self._input_ended = True
            return
        stats = self.worker.dispatcher.stats
        stats.reads += 1
        stats.bytes_in += len(data)
        if self.hanging_up:
            return
        parser.max_bulk = self._limits.max_bulk
        parser.feed(data)
        self._longest_request = max(self._longest_request, parser.buffered())
        if not self._suspended:
            self._serve()
        unserved = parser.buffered()
        if self.client.in_transaction and self.client.transaction is not None:
            unserved += self.client.transaction.size
        stats.largest_input = max(stats.largest_input, unserved)
        if unserved > _GUEST_MAX_INPUT:
            self._limit_input(unserved)

    def _limit_input(self, size: int) -> None:
        if size > self._limits.max_input or not self.client.authenticated:
            self._limits.report(self.client, "query")
            self._fail("ERR Protocol error: unserved input is over client-query-buffer-limit")

    def _serve(self) -> None:
        """Run requests until they run out or one has to wait."""
        client = self.client
        outbox = self.outbox
        dispatcher = self.worker.dispatcher
        gates = dispatcher.gates
        limits = self._limits
        self._suspended = True
        for _ in range(_REQUESTS_PER_TURN):
            if (
                outbox.fresh.size() + outbox.backlog_bytes > _OUTPUT_PAUSE
                and client.kind != "replica"
            ):
                self._output_full = True
                return
            args = None if self.hanging_up else self._next_request()
            if args is None:
                self._suspended, self._longest_request = False, 0
                return
            upcoming = self.parser.upcoming()
            if upcoming is not None:
                prefetch_keys(dispatcher, client, upcoming)
            if outbox.has_mail:
                outbox.collect_mail()
                self._has_news = True
            gates_version = gates.version
            earlier = outbox.fresh.size()
            reply = dispatcher.dispatch(client, args)
            if isinstance(reply, NotYet):
                self._hold(args, reply, gates_version)
                return
            if isinstance(reply, Pending):
                self._await(reply)
                return
            self._reply(reply)
            may_be_large = self._longest_request > limits.large_request
            if may_be_large or outbox.fresh.size() - earlier > limits.large_reply:
                for listener in self.worker.engine.hooks.maybe_large.listeners:
                    listener(client, args, outbox.fresh.size() - earlier)
        self.worker.post(self.go_on)

    def _next_request(self) -> list[bytes] | None:
        args = self._held_request
        if args is not None:
            self._held_request = None
            return args
        self.parser.guest = not self.client.authenticated
        try:
            return self.parser.next()
        except ProtocolError as error:
            self._fail(f"ERR Protocol error: {error}")
            return None

    def _reply(self, reply: Reply) -> None:
        client = self.client
        if client.replies_skipped:
            if client.replies_skipped > 0:
                client.replies_skipped -= 1
            if not isinstance(reply, (Push, Several)):
                return
        fresh, limits = self.outbox.fresh, self._limits
        fresh.limit = limits.max_subscriber_reply if client.subscriptions else limits.max_reply
        try:
            write_reply(fresh, reply, client.protocol)
        except OverLimitError:
            self.outbox.drop_fresh()
            limits.report(client, "output")
            client.link.hang_up()

    def _hold(self, args: list[bytes], reason: NotYet, gates_version: int) -> None:
        self._held_request = args
        if reason is PARKED:
            self.worker.park(self.go_on)
        else:
            self._postponed = True
            self.worker.engine.clients.postponed.add(self.client)
            self.worker.engine.gates.hold(self, gates_version, self.client.link.retry)

    def _await(self, pending: Pending) -> None:
        self._pending = pending
        if pending.timeout_ms:
            self._timer = self.worker.call_later(pending.timeout_ms / 1000, self._time_out)

    def _time_out(self) -> None:
        self._timer = 0
        if self._pending is not None:
            self._pending.time_out()

    def _fail(self, message: str) -> None:
        error = ErrorReply(message)
        self.worker.dispatcher.stats.count_error(error)
        self._reply(error)
        self.hang_up()

    def go_on(self) -> None:
        if not self.closed:
            if self._postponed:
                self._postponed = False
                self.worker.engine.clients.postponed.discard(self.client)
            self.client.last_active = self.worker.turn_started
            try:
                self._serve()
            except Exception:
                self.close()
                raise
            self._write_at_turn_end()

    def resume(self, reply: Reply) -> None:
        if not self.closed:
            self._pending = None
            self._cancel_timer()
            self._has_news = True
            self._reply(reply)
            self.go_on()

    def deliver_mail(self) -> None:
        if not self.closed:
            self._write_at_turn_end()

    def when_drained(self, task: Callable[[], None]) -> None:
        if not self.closed:
            self._on_drained = task
            self._write_at_turn_end()

    def hang_up(self) -> None:
        self.hanging_up = True
        self.deliver_mail()

    def _write_at_turn_end(self) -> None:
        if not self._will_write:
            self._will_write = True
            self.worker.visit_at_turn_end(self)

    def on_turn_end(self) -> None:
        """Write. The worker has just committed all that this turn's replies could reveal."""
        self._will_write = False
        if self.closed or self.worker.is_inside_command_of(self.client):
            self._pause_input_while_inside_command()
            return
        outbox = self.outbox
        if outbox.has_mail:
            self._collect_mail()
        if self._would_reveal_unstored():
            outbox.drop_fresh()
            write_reply(outbox.fresh, _UNSTORED, self.client.protocol)
            self.client.write_offset = 0
            self.hanging_up = True
        try:
            sent = outbox.send(self.transport)
        except OSError:
            self.close()
            return
        if sent:
            stats = self.worker.dispatcher.stats
            stats.writes += 1
            stats.bytes_out += sent
        self._after_write()

    def _would_reveal_unstored(self) -> bool:
        revealed = self.client.write_offset
        if self._has_news and self.client.kind != "replica":
            revealed = max(revealed, self._journal.news_through)
        self._has_news = False
        if revealed > self._journal.committed and not self._journal.commit():
            return True
        fresh = self.outbox.fresh.size()
        return self.worker.may_reveal_unstored and fresh > 0 and self.client.kind != "replica"

    def _collect_mail(self) -> None:
        pending = self._pending
        if pending is None:
            self.outbox.collect_mail()
        else:
            # Mail that a late reply caused, such as an invalidation, must follow that reply.
            with pending.lock:
                if not pending.done:
                    self.outbox.collect_mail()
        self._has_news = True
        self._journal.commit()

    def _pause_input_while_inside_command(self) -> None:
        if self._input_ended and not self.closed:
            self.worker.watch(self, 0)

    def _after_write(self) -> None:
        unsent = self.outbox.backlog_bytes
        finished = self.hanging_up or (self._input_ended and self._has_nothing_left_to_run())
        # Another thread may have left its last mail, and hung up, since this turn collected any.
        if finished and (self.dropped or not (unsent or self._has_last_mail())):
            self.close()
            return
        stats = self.worker.dispatcher.stats
        stats.largest_output = max(stats.largest_output, unsent)
        if (unsent or self._soft_limit_timer) and self._limit_output(unsent):
            return
        interest = 0 if self._input_ended else READABLE
        self.worker.watch(self, interest | WRITABLE if unsent else interest)
        if self._output_full and unsent < _OUTPUT_PAUSE // 2:
            self._output_full = False
            self.worker.post(self.go_on)
        task = self._on_drained
        if task is not None and not unsent:
            self._on_drained = None
            self.worker.post(task)

    def _has_last_mail(self) -> bool:
        return self.hanging_up and self.outbox.has_mail

    def _has_nothing_left_to_run(self) -> bool:
        """A client that has stopped sending is not kept waiting for a key or a gate.

        It is for a `MIGRATE`, its own or another's, which Redis would have run in one step.
        """
        if self._postponed:
            return self.worker.engine.gates.any_closed
        if self._suspended and self.client.pending is not None:
            return BY_INDEX[self.client.last_command].name != "migrate"
        return not self._suspended

    def _limit_output(self, unsent: int) -> bool:
        """Returns whether the connection was closed."""
        limit = self._limits.output_limit(self.client)
        if 0 < limit.hard <= unsent:
            self._drop_for_output()
            return True
        if not 0 < limit.soft <= unsent:
            self._cancel_soft_limit_timer()
        elif not self._soft_limit_timer:
            self._soft_limit_timer = self.worker.call_later(limit.seconds, self._soft_limit_passed)
        return False

    def _soft_limit_passed(self) -> None:
        self._soft_limit_timer = 0
        if 0 < self._limits.output_limit(self.client).soft <= self.outbox.size():
            self._drop_for_output()

    def _drop_for_output(self) -> None:
        self._limits.report(self.client, "output")
        self.client.link.hang_up()
        if not self.worker.is_inside_command_of(self.client):
            self.close()

    def _cancel_soft_limit_timer(self) -> None:
        if self._soft_limit_timer:
            self.worker.timers.cancel(self._soft_limit_timer)
            self._soft_limit_timer = 0

    def close_if_idle(self, since: float) -> None:
        """Waiting for the server is not idling, but waiting to be read is."""
        if self._suspended and not self._output_full:
            self.client.last_active = self.worker.turn_started
        elif self.client.last_active < since:
            self.close()

    def on_fault(self) -> None:
        self.close()

    def close(self) -> None:
        if self.closed:
            return
        self.closed = self.hanging_up = True
        self._on_drained = self._pending = None
        self._cancel_timer()
        self._cancel_soft_limit_timer()
        self.worker.watch(self, 0)
        self.worker.engine.gates.forget(self)
        self.worker.engine.retire(self.client)
        self.transport.close()

    def _cancel_timer(self) -> None:
        if self._timer:
            self.worker.timers.cancel(self._timer)
            self._timer = 0
