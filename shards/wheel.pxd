cimport cython
from shards.native cimport i64

cdef i64 LAP_BITS, _LAP, _RING
cdef short _NOWHERE, _OVERDUE, _NEAR, _FAR

cdef class Timer:
    cdef public i64 when
    cdef public unsigned int position
    cdef public short place
    cdef readonly short worker

@cython.final
cdef class Wheel:
    cdef readonly i64 count
    cdef i64 _cursor
    cdef list _ring, _overdue
    cdef dict _laps
    cpdef add(self, Timer timer, i64 when)
    @cython.locals(slot=list, last=Timer)
    cpdef cancel(self, Timer timer)
    @cython.locals(due=list, slot=list, timer=Timer)
    cpdef list take_due(self, i64 now)
    @cython.locals(lap=i64, end=i64, tick=i64)
    cpdef i64 next_turn(self, i64 latest) except? -1
    @cython.locals(slot=list, lap=i64)
    cdef _file(self, Timer timer)
    cdef list _slot_of(self, Timer timer)
    @cython.locals(waiting=list)
    cdef _bring_near(self, i64 lap, i64 limit)
