"""Events of the server as a whole."""

import struct
from collections import defaultdict
from functools import partial
from typing import Final

from keydbpy.engine.call import Call
from keydbpy.engine.client import Client
from keydbpy.modules import turns
from keydbpy.modules.api.clients import client_info
from keydbpy.modules.binding import Word, api, invoke
from keydbpy.modules.context import Context
from keydbpy.modules.faults import FaultError
from keydbpy.modules.host import HOST
from keydbpy.modules.roster import Module
from keydbpy.runtime.node import TICK_SECONDS

_FLUSH, _CLIENT, _TICK, _SWAP = 2, 4, 8, 11
# How many kinds each has.
_SUBEVENTS: Final = {_FLUSH: 2, _CLIENT: 2, _TICK: 1, _SWAP: 1}
_BEGINS, _ENDS = 0, 1
_DATA_VERSION: Final = 1
_ALL_DATABASES: Final = -1

_subscribers: Final[defaultdict[int, dict[Module, int]]] = defaultdict(dict)
# Holds one item while a tick waits for the script lock, so that ticks do not pile up.
_waiting_tick: Final[list[None]] = []


@api("SubscribeToServerEvent")
def subscribe(context: Context, event: Word, version: Word, function: Word) -> None:
    """The API passes the event and its version as one structure, which travels as two words."""
    if event not in _SUBEVENTS:
        raise FaultError(f"does not have the event {event} on this server")
    if not function:
        _subscribers[event].pop(context.module, None)
        return
    _subscribers[event][context.module] = function
    hooks = HOST.engine.hooks
    if event == _FLUSH:
        # Not a load: a module has read the new data by then, and would drop what it keeps of that.
        hooks.emptying.listen(_on_flush)
    elif event == _CLIENT:
        hooks.client_opened.listen(_on_opened)
        hooks.client_closed.listen(_on_closed)
    elif event == _SWAP:
        hooks.swapped.listen(_on_swap)
    elif _on_tick not in HOST.node.on_tick:
        HOST.node.on_tick.append(_on_tick)


@api("IsSubEventSupported")
def is_supported(event: Word, version: Word, subevent: int) -> bool:
    return 0 <= subevent < _SUBEVENTS.get(event, 0)


def _tell(event: int, subevent: int, data: bytes, db: int = 0) -> None:
    for module, function in list(_subscribers[event].items()):
        with Context(module, db=db) as context:
            invoke(function, context.number, event, _DATA_VERSION, subevent, data)


def _on_flush(call: Call, databases: list[int], has_ended: bool) -> None:
    db = databases[0] if len(databases) == 1 else _ALL_DATABASES
    # The keys leave the database at once, whenever their memory is freed.
    data = struct.pack("Qii", _DATA_VERSION, True, db)
    with turns.turn(HOST.engine.dispatchers[call]):
        _tell(_FLUSH, _ENDS if has_ended else _BEGINS, data, max(db, 0))


def _on_opened(client: Client) -> None:
    HOST.post(partial(_tell, _CLIENT, _BEGINS, client_info(client)))


def _on_closed(client: Client) -> None:
    HOST.post(partial(_tell, _CLIENT, _ENDS, client_info(client)))


def _on_swap(first: int, second: int) -> None:
    HOST.post(partial(_tell, _SWAP, 0, struct.pack("Qii", _DATA_VERSION, first, second)))


def _on_tick() -> None:
    if not _waiting_tick:
        _waiting_tick.append(None)
        HOST.post(_tell_of_tick)


def _tell_of_tick() -> None:
    _waiting_tick.clear()
    _tell(_TICK, 0, struct.pack("Qi4x", _DATA_VERSION, round(1 / TICK_SECONDS)))
