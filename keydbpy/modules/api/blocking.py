"""Clients that wait until a module unblocks them."""

from __future__ import annotations

from enum import Enum
from functools import partial
from typing import Final

from keydbpy.engine.pending import Pending
from keydbpy.modules import turns
from keydbpy.modules.api.replying import give
from keydbpy.modules.binding import OK, Word, api, invoke
from keydbpy.modules.context import Context, locked
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Handle, Text
from keydbpy.modules.host import HOST, current_dispatcher
from keydbpy.modules.replies import Replies
from keydbpy.modules.roster import Module
from keydbpy.modules.running import answer, call_with_request
from keydbpy.protocol.replies import ErrorReply, Reply
from shards.locks import SCRIPT_LOCK

_NO_ONE: Final = Module("", [], name="(a thread)", is_loading=False)


class Purpose(Enum):
    REPLY = 1
    TIMEOUT = 2
    OTHER = 3


class BlockedContext(Context):
    def __init__(self, blocked: Blocked, purpose: Purpose, ready: bytes | None = None) -> None:
        super().__init__(blocked.module, blocked.client, blocked.db)
        self.command, self.request = blocked.command, blocked.request
        self.blocked: Final = blocked
        self.purpose: Final = purpose
        self.ready: Final = ready
        self.replies = blocked.replies if purpose is Purpose.OTHER else Replies()


class Blocked(Handle):
    """But for `private` and `replies`, which are the module's thread's, it changes only in a turn.

    It outlives its client's wait: it ends when the module unblocks it.
    """

    def __init__(self, context: Context, on_reply: int, on_timeout: int, free: int) -> None:
        super().__init__()
        self.module: Final = context.module
        self.client: Final = context.client
        self.db: Final = context.db
        self.command: Final = context.command
        self.request: Final = list(context.request)
        self.on_reply = on_reply
        self.on_timeout: Final = on_timeout
        self.on_disconnect = 0
        self.private = 0
        # The command, the module's thread and the callback may each add to them.
        self.replies = context.replies or Replies()
        self.has_left = False
        self._free: Final = free
        self._pending: Pending | None = None
        self._timer = 0

    def suspend(self, context: Context, timeout_ms: int) -> bool:
        call, client = locked().call, self.client
        is_blocked = isinstance(context, BlockedContext) or context.pending is not None
        if client is None or is_blocked or not call.may_block():
            place = "Lua script" if client and client.kind == "script" else "transaction"
            place = "a client that is blocked already" if is_blocked else place
            give(context, ErrorReply(f"ERR Blocking module command called from {place}"))
            self.replies = Replies()
            return False
        ended = partial(HOST.post, self._after_wait)
        self._pending = context.pending = call.blocking.suspend(client, 0, self._cut_short, ended)
        if timeout_ms > 0:
            self._timer = HOST.timers.add(call.clock.monotonic() + timeout_ms / 1000, self.time_out)
            HOST.wake()
        return True

    def ask_to_unblock(self, private: int) -> None:
        """From any thread."""
        self.private = private
        HOST.post(self.unblock)

    def unblock(self) -> None:
        if self._is_waiting():
            self._answer(self._reply_from(self.on_reply, Purpose.REPLY)[1])
        self._end()

    def time_out(self) -> None:
        if self._is_waiting():
            self._answer(self._reply_from(self.on_timeout, Purpose.TIMEOUT)[1])

    def _cut_short(self) -> Reply:
        """By CLIENT UNBLOCK, whose unit has the script lock."""
        dispatchers = list(HOST.engine.dispatchers.values())
        with turns.turn(next(one for one in dispatchers if one.unit.holder.held & SCRIPT_LOCK)):
            self._pending = None
            return self._reply_from(self.on_timeout, Purpose.TIMEOUT)[1]

    def _is_waiting(self) -> bool:
        return self._pending is not None and not self._pending.done

    def _reply_from(
        self, function: int, purpose: Purpose, key: bytes | None = None
    ) -> tuple[int, Reply]:
        with (
            turns.turn(current_dispatcher()) as turn,
            BlockedContext(self, purpose, key) as context,
        ):
            if purpose is Purpose.REPLY and key is None:
                context.replies = self.replies
            status = call_with_request(function, context) if function else OK
        assert context.replies is not None
        if purpose is Purpose.TIMEOUT and not function:
            context.replies.add(None)
        return status, answer(context, context.replies, turn.fault)

    def _answer(self, reply: Reply) -> None:
        pending, self._pending = self._pending, None
        assert pending is not None
        locked().call.after_commit(partial(_resolve, pending, reply))

    def _after_wait(self) -> None:
        HOST.timers.cancel(self._timer)
        was_answered, self._pending = self._pending is None, None
        assert self.client is not None
        self.has_left = not was_answered and HOST.engine.clients.find(self.client.id) is None
        if self.has_left and self.on_disconnect:
            with BlockedContext(self, Purpose.OTHER) as context:
                invoke(self.on_disconnect, context.number, self.number)

    def _end(self) -> None:
        self.on_disconnect = 0
        private, self.private = self.private, 0
        if private and self._free:
            with BlockedContext(self, Purpose.OTHER) as context:
                invoke(self._free, context.number, private)
        self.release()


def _resolve(pending: Pending, reply: Reply) -> None:
    pending.resolve(reply)


@api("BlockClient")
def block_client(
    context: Context, on_reply: Word, on_timeout: Word, free: Word, timeout_ms: int
) -> Blocked:
    blocked = Blocked(context, on_reply, on_timeout, free)
    blocked.suspend(context, timeout_ms)
    return blocked


@api("UnblockClient")
def unblock_client(blocked: Blocked, private: Word) -> None:
    blocked.ask_to_unblock(private)


@api("AbortBlock")
def abort_block(blocked: Blocked) -> None:
    """The client gets what the command itself replies."""
    blocked.on_reply = blocked.on_disconnect = 0
    unblock_client(blocked, 0)


@api("SetDisconnectCallback")
def set_disconnect_callback(blocked: Blocked, function: Word) -> None:
    blocked.on_disconnect = function


@api("BlockClientGetPrivateData")
def get_private_data(blocked: Blocked) -> int:
    return blocked.private


@api("BlockClientSetPrivateData")
def set_private_data(blocked: Blocked, private: Word) -> None:
    blocked.private = private


@api("GetThreadSafeContext")
def get_thread_safe_context(blocked: Blocked | None) -> Context:
    return Context(_NO_ONE) if blocked is None else BlockedContext(blocked, Purpose.OTHER)


@api("IsBlockedReplyRequest")
def is_blocked_reply_request(context: Context) -> bool:
    return isinstance(context, BlockedContext) and context.purpose is Purpose.REPLY


@api("IsBlockedTimeoutRequest")
def is_blocked_timeout_request(context: Context) -> bool:
    return isinstance(context, BlockedContext) and context.purpose is Purpose.TIMEOUT


@api("GetBlockedClientHandle")
def get_blocked_client_handle(context: Context) -> Blocked | None:
    return context.blocked if isinstance(context, BlockedContext) else None


@api("GetBlockedClientPrivateData")
def get_blocked_client_private_data(context: Context) -> int:
    return context.blocked.private if isinstance(context, BlockedContext) else 0


@api("GetBlockedClientReadyKey")
def get_blocked_client_ready_key(context: Context) -> Text | None:
    ready = context.ready if isinstance(context, BlockedContext) else None
    return None if ready is None else context.text(ready)


@api("BlockedClientDisconnected")
def blocked_client_disconnected(context: Context) -> bool:
    return isinstance(context, BlockedContext) and context.blocked.has_left


@api("BlockedClientMeasureTimeStart", "BlockedClientMeasureTimeEnd")
def measure_time(blocked: Blocked) -> None:
    """A command's time in the statistics is its worker's alone, so the module is told no."""
    raise RefusedError
