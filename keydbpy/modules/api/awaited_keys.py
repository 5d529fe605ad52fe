"""Clients that a module has blocked until keys are ready."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from typing import Final

from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import DECLARED
from keydbpy.engine.routes import Request
from keydbpy.modules.api.blocking import Blocked, Purpose
from keydbpy.modules.binding import OK, Int, String, Word, api, content_of, words_at
from keydbpy.modules.context import Context, reach
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.host import HOST
from keydbpy.protocol.replies import ErrorReply, Reply
from shards.routing import key_slot, lock_of, stripe_of

_ALSO_ON_REMOVAL: Final = 1
# These may put a value in the place of another, and then no key is new.
_ARRIVALS: Final = frozenset([b"xadd", b"rename_to", b"copy_to", b"restore"])
_REMOVALS: Final = frozenset([b"del", b"expired", b"evicted", b"rename_from", b"move_from"])


class KeyWaiter(Blocked):
    """It ends with its client's wait."""

    keys: list[bytes]
    wakes_on_removal = False

    def ask_to_unblock(self, private: int) -> None:
        if not self.on_timeout:
            raise RefusedError
        HOST.post(self.time_out)

    def offer(self, key: bytes) -> None:
        self.send_away_if_misplaced(key)
        if self._is_waiting():
            status, reply = self._reply_from(self.on_reply, Purpose.REPLY, key)
            if status == OK:
                self._answer(reply)

    def send_away_if_misplaced(self, key: bytes) -> None:
        """The key's slot may have gone to another node."""
        if self._is_waiting() and (error := self._redirect(key)) is not None:
            self._answer(error)

    def _redirect(self, key: bytes) -> ErrorReply | None:
        routes = HOST.engine.routes
        if routes is None or self.client is None:
            return None
        call = reach(lock_of(key), []).call
        # With no key and after ASKING, so that a slot on its way is still this node's.
        request = Request(key_slot(key), [], DECLARED[self.command.decode()].writes, asking=True)
        origin, call.origin = call.origin, self.client
        try:
            return routes.judge(call, request)
        finally:
            call.origin = origin

    def _answer(self, reply: Reply) -> None:
        self._leave_lines()
        super()._answer(reply)

    def _after_wait(self) -> None:
        super()._after_wait()
        self._leave_lines()
        self._end()

    def _leave_lines(self) -> None:
        for key in self.keys:
            line = _lines.get((self.db, key), {})
            line.pop(self, None)
            if not line:
                _lines.pop((self.db, key), None)
        _listen()


# By database and key, those who wait for it, oldest first. Changed with the script lock held.
_lines: Final[defaultdict[tuple[int, bytes], dict[KeyWaiter, None]]] = defaultdict(dict)


@api("BlockClientOnKeysWithFlags")
def block_client_on_keys_with_flags(
    context: Context, on_reply: Word, on_timeout: Word, free: Word, timeout_ms: int,
    keys: Word, count: Int, private: Word, flags: Int,
) -> Blocked:  # fmt: skip
    names = [content_of(word) for word in words_at(keys, count)]
    waiter = KeyWaiter(context, on_reply, on_timeout, free)
    waiter.keys, waiter.private = names, private
    waiter.wakes_on_removal = flags & _ALSO_ON_REMOVAL != 0
    if not waiter.suspend(context, timeout_ms):
        HOST.post(waiter.unblock)
        return waiter
    for name in names:
        _lines[context.db, name][waiter] = None
    _listen()
    if _on_tick not in HOST.node.on_tick:
        HOST.node.on_tick.append(_on_tick)
    return waiter


@api("BlockClientOnKeys")
def block_client_on_keys(
    context: Context, on_reply: Word, on_timeout: Word, free: Word, timeout_ms: int,
    keys: Word, count: Int, private: Word,
) -> Blocked:  # fmt: skip
    given = (on_reply, on_timeout, free, timeout_ms, keys, count, private)
    return block_client_on_keys_with_flags(context, *given, 0)


@api("SignalKeyAsReady")
def signal_key_as_ready(context: Context, key: String) -> None:
    signal_ready(context.db, key)


def signal_ready(db: int, key: bytes) -> None:
    if (db, key) in _lines:
        HOST.post(partial(_serve, db, key, False))


def _listen() -> None:
    hooks, wanted = HOST.engine.hooks, len(_lines) > 0
    hooks.key_event.listen(_on_event, wanted)
    hooks.flushed.listen(_on_flush, wanted)
    hooks.swapped.listen(_on_swap, wanted)


def _on_flush(call: Call, databases: list[int]) -> None:
    _offer_all(databases)


def _on_swap(first: int, second: int) -> None:
    _offer_all([first, second])


def _offer_all(databases: list[int]) -> None:
    for db, key in _lines:
        if db in databases:
            is_there = HOST.engine.keyspace.stripes[stripe_of(key)].tables[db].has(key)
            HOST.post(partial(_serve, db, key, not is_there))


def _on_event(call: Call, event_class: int, event: bytes, key: bytes) -> None:
    is_ready = event_class == events.NEW_KEY or event in _ARRIVALS
    if (is_ready or event in _REMOVALS) and (call.db, key) in _lines:
        HOST.post(partial(_serve, call.db, key, not is_ready))


def _serve(db: int, key: bytes, is_removal: bool) -> None:
    for waiter in list(_lines.get((db, key), ())):
        if waiter.wakes_on_removal or not is_removal:
            waiter.offer(key)


def _on_tick() -> None:
    routes = HOST.engine.routes
    if routes is None:
        return
    doubtful = [at for at in list(_lines) if not routes.settled.has(key_slot(at[1]))]
    if doubtful and not HOST.is_held():
        HOST.post(partial(_review, doubtful))


def _review(places: list[tuple[int, bytes]]) -> None:
    for db, key in places:
        for waiter in list(_lines.get((db, key), ())):
            waiter.send_away_if_misplaced(key)
