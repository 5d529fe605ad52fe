"""Keyspace events, to and from modules.

Once a module subscribes, every write takes the script lock, and the module hears of it at the end
of that command. What happens without the lock, such as an expiry, it hears of a moment later.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Final

from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import DECLARED, Command
from keydbpy.modules import turns
from keydbpy.modules.binding import Int, String, Word, api, invoke
from keydbpy.modules.context import Context, locked
from keydbpy.modules.faults import FaultError
from keydbpy.modules.host import HOST
from keydbpy.modules.roster import Module
from keydbpy.modules.running import serialize
from keydbpy.protocol.replies import Reply
from shards.locks import SCRIPT_LOCK

# The API's bit for each class of event.
_BITS: Final = {
    events.GENERIC: 1 << 2, events.STRING: 1 << 3, events.LIST: 1 << 4, events.SET: 1 << 5,
    events.HASH: 1 << 6, events.ZSET: 1 << 7, events.EXPIRED: 1 << 8, events.EVICTED: 1 << 9,
    events.STREAM: 1 << 10, events.KEY_MISS: 1 << 11, events.MODULE: 1 << 13,
    events.NEW_KEY: 1 << 14,
}  # fmt: skip
_LOADED: Final = 1 << 12
_ALL_BITS: Final = (1 << 15) - 1
_WITHOUT_A_COMMAND: Final = _BITS[events.EXPIRED] | _BITS[events.EVICTED] | _LOADED
_HEARS_ITS_OWN: Final = 1 << 3


@dataclass
class _Subscription:
    module: Module
    bits: int
    function: int
    is_running: bool = False


_subscriptions: Final[list[_Subscription]] = []
# What the running command has caused. Guarded by the script lock.
_due: Final[deque[Callable[[], None]]] = deque()


@api("SubscribeToKeyspaceEvents")
def subscribe(context: Context, bits: Int, function: Word) -> None:
    if not context.module.is_loading:
        raise FaultError("can be called only while the module loads")
    _subscriptions.append(_Subscription(context.module, bits, function))
    hooks = HOST.engine.hooks
    hooks.key_event.listen(_on_event)
    hooks.after_command.listen(_after_command)
    if bits & _LOADED:
        hooks.flushed.listen(_on_new_keys)
    for command in DECLARED.values():
        may_miss = bits & _BITS[events.KEY_MISS] and command.key_specs
        if may_miss or (command.writes and bits & ~_WITHOUT_A_COMMAND):
            serialize(command)


@api("NotifyKeyspaceEvent")
def notify(context: Context, bits: Int, event: bytes, key: String) -> None:
    call = locked().call
    call.db = context.db
    for event_class, bit in _BITS.items():
        if bits & bit:
            call.notify(key, event_class, event)
            break
    _run_due()


@api("AddPostNotificationJob")
def add_post_notification_job(context: Context, job: Word, private: Word, free: Word) -> None:
    locked()
    _due.append(partial(_run_job, context.module, context.db, job, private, free))


@api("GetKeyspaceNotificationFlagsAll")
def get_all_flags() -> int:
    return _ALL_BITS


def _on_event(call: Call, event_class: int, event: bytes, key: bytes) -> None:
    bit = _BITS.get(event_class, 0)
    has_lock = call.depth > 0 and call.unit.holder.held & SCRIPT_LOCK != 0
    for subscription in _subscriptions:
        if not subscription.bits & bit:
            continue
        deliver = partial(_deliver, subscription, call.db, bit, event, key)
        if not has_lock:
            HOST.post(partial(_and_what_follows, deliver))
        elif not subscription.is_running or subscription.module.options & _HEARS_ITS_OWN:
            _due.append(deliver)


def _after_command(call: Call, command: Command, args: list[bytes], reply: Reply) -> None:
    if _due and call.unit.holder.held & SCRIPT_LOCK:
        with turns.turn(HOST.engine.dispatchers[call]):
            _run_due()


def _on_new_keys(call: Call, databases: list[int]) -> None:
    with turns.turn(HOST.engine.dispatchers[call]):
        for db in databases:
            for table in call.keyspace.tables_of(db):
                for key in table.keys_in():
                    for subscription in _subscriptions:
                        if subscription.bits & _LOADED:
                            _deliver(subscription, db, _LOADED, b"loaded", key)


def _and_what_follows(deliver: Callable[[], None]) -> None:
    deliver()
    _run_due()


def _run_due() -> None:
    while _due:
        _due.popleft()()


def _deliver(subscription: _Subscription, db: int, bit: int, event: bytes, key: bytes) -> None:
    was_running, subscription.is_running = subscription.is_running, True
    with Context(subscription.module, db=db) as context:
        invoke(subscription.function, context.number, bit, event, context.text(key).number)
    subscription.is_running = was_running


def _run_job(module: Module, db: int, job: int, private: int, free: int) -> None:
    with Context(module, db=db) as context:
        invoke(job, context.number, private)
    if free:
        invoke(free, private)
