cimport cython
from keydbpy.cron.registry cimport Hint
from keydbpy.cron.visitor cimport Visitor
from keydbpy.engine.dispatcher cimport Dispatcher
from keydbpy.runtime.worker cimport Worker
from shards.native cimport i64

@cython.final
cdef class Shift:
    cdef readonly bint held
    cdef object _scheduler, _backlog
    cdef Worker _worker
    cdef Visitor _visitor
    cdef list _shifts
    cdef dict _refused
    cdef bint _turn_asked, _awaits_seat
    @cython.locals(shift=Shift)
    cpdef while_busy(self)
    @cython.locals(stop_at=i64)
    cpdef _take_turn(self)
    @cython.locals(dispatcher=Dispatcher, hint=Hint, outcome=int)
    cdef _visit_next(self)
