"""Timers, and the server's lock for a module's own threads."""

import threading
from ctypes import pythonapi
from errno import EBUSY
from typing import Final

from keydbpy.modules import turns
from keydbpy.modules.binding import Word, WordOut, api, invoke
from keydbpy.modules.context import Context
from keydbpy.modules.faults import FaultError, RefusedError
from keydbpy.modules.host import HOST
from keydbpy.modules.roster import Module

_WAS_ATTACHED: Final = 0


class _Timer:
    def __init__(self, context: Context, due: float, function: int, private: int) -> None:
        self.module: Final[Module] = context.module
        self.db: Final = context.db
        self.due: Final = due
        self.function: Final = function
        self.private: Final = private
        self.id: Final[int] = HOST.timers.add(due, self._fire)

    def _fire(self) -> None:
        with Context(self.module, db=self.db) as context:
            invoke(self.function, context.number, self.private)
        # Until now the callback could ask for its own timer, or stop it.
        _timers.pop(self.id, None)


_timers: Final[dict[int, _Timer]] = {}
# By thread. A timer may let go of the lock too, which it has not taken in that way.
_is_kept: Final[dict[int, bool]] = {}


@api("CreateTimer")
def create_timer(context: Context, milliseconds: int, function: Word, private: Word) -> int:
    with turns.turn():
        due = HOST.engine.clock.monotonic() + milliseconds / 1000
        timer = _Timer(context, due, function, private)
        _timers[timer.id] = timer
    HOST.wake()
    return timer.id


@api("GetTimerInfo")
def get_timer_info(context: Context, timer_id: Word, left: WordOut, private: WordOut) -> None:
    timer = _own_timer(context, timer_id)
    left.put(max(int((timer.due - HOST.engine.clock.monotonic()) * 1000), 0))
    private.put(timer.private)


@api("StopTimer")
def stop_timer(context: Context, timer_id: Word, private: WordOut) -> None:
    with turns.turn():
        private.put(_own_timer(context, timer_id).private)
        del _timers[timer_id]
        HOST.timers.cancel(timer_id)


def _own_timer(context: Context, timer_id: int) -> _Timer:
    timer = _timers.get(timer_id)
    if timer is None or timer.module is not context.module:
        raise RefusedError
    return timer


@api("ThreadSafeContextLock")
def lock(context: Context | None) -> None:
    if turns.current() is not None:
        raise FaultError("was called by a thread that has the lock")
    HOST.lock_unless_held(wait=True)
    _keep_thread_state()


@api("ThreadSafeContextTryLock")
def try_lock(context: Context | None) -> None:
    if turns.current() is not None or not HOST.lock_unless_held(wait=False):
        raise RefusedError(EBUSY)
    _keep_thread_state()


@api("ThreadSafeContextUnlock")
def unlock(context: Context | None) -> None:
    if not HOST.is_locked_here():
        raise FaultError("was called by a thread that has not taken the lock")
    if _is_kept.pop(threading.get_ident(), False):
        pythonapi.PyGILState_Release(_WAS_ATTACHED)
    HOST.unlock()


def _keep_thread_state() -> None:
    """Until the unlock. Python would make one for each API call, which costs far more than it."""
    pythonapi.PyGILState_Ensure()
    _is_kept[threading.get_ident()] = True


@api("GetDetachedThreadSafeContext")
def get_detached_context(context: Context) -> Context:
    return Context(context.module)


@api("FreeThreadSafeContext")
def free_context(context: Context) -> None:
    context.release()
