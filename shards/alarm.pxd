cimport cython
from shards.clock cimport Clock
from shards.native cimport Lock, i64
from shards.wheel cimport Timer, Wheel

cdef i64 _OFF, _AWAKE, _CHANGES_PER_WAKE, _OVERDUE_US

cdef class Reminder(Timer):
    cdef public i64 wanted

@cython.final
cdef class Alarm:
    cdef Clock _clock
    cdef int _workers
    cdef Wheel _wheel
    cdef Lock _wheel_lock, _mutex
    cdef list _changes
    cdef object _discards, _bell
    cdef i64 _next_turn, _wakes_at
    cdef bint _held, _stopping
    cpdef set(self, Reminder reminder, i64 when)
    cpdef hold(self, bint held)
    @cython.locals(reminder=Reminder, until=i64)
    cdef _plan_next_turn(self, i64 now)
    @cython.locals(reminder=Reminder, batches=list)
    cdef _hand_out(self, list due, deliver)
    @cython.locals(reminder=Reminder, changes=list, when=i64)
    cdef _apply_changes(self)
